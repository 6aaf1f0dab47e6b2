// Mutex against a pthread mutex with inheritance, SpinLock against pthread_spinlock_t and plain test-and-set,
// and what the gate costs a job while no lock is held.

#include <thread>

#include "inheriting_mutex.hpp"
#include "soft.hpp"

namespace bench {
namespace {

class PthreadSpinLock {
 public:
  PthreadSpinLock() { pthread_spin_init(&lock_, PTHREAD_PROCESS_PRIVATE); }
  void lock() { pthread_spin_lock(&lock_); }
  void unlock() { pthread_spin_unlock(&lock_); }

 private:
  pthread_spinlock_t lock_{};
};

/// Like `Mutex`, it survives its holder, for which the kernel has to look up its page at each call.
struct RobustMutex : InheritingMutex {
  RobustMutex() : InheritingMutex{PTHREAD_MUTEX_ROBUST} {}
};

class TestAndSet {
 public:
  void lock() {
    while (flag_.test_and_set(std::memory_order_acquire)) {
    }
  }
  void unlock() { flag_.clear(std::memory_order_release); }

 private:
  std::atomic_flag flag_;
};

/// The least that a lock which the kernel can wait on has to do.
class TwoSwaps {
 public:
  void lock() { swap(0, 1); }
  void unlock() { swap(1, 0); }

 private:
  void swap(int from, int to) { word_.compare_exchange_strong(from, to); }
  std::atomic<int> word_{0};
};

void work(int steps) {
  for (int step = 0; step < steps; ++step) asm volatile("nop");
}

/// Nanoseconds for each section, with `inside` and `outside` steps of work, on one or two cores.
template <class Lock>
double per_section(int cores, int inside, int outside) {
  struct alignas(64) Guarded {
    Lock lock;
    std::int64_t count = 0;
  } guarded;
  const auto run = [&, end = Clock::now() + 50ms](int core) {
    const Pinned here{core};
    while (Clock::now() < end) {
      for (int round = 0; round < 200; ++round) {
        work(outside);
        const std::scoped_lock guard{guarded.lock};
        ++guarded.count;
        work(inside);
      }
    }
  };
  const auto start = Clock::now();
  {
    const std::jthread first{run, first_core()};
    const std::jthread second = cores > 1 ? std::jthread{run, last_core()} : std::jthread{};
  }
  return ratio(Clock::now() - start, 1ns) / static_cast<double>(guarded.count);
}

/// From the unlock to the return of a lock call on the other core that has been waiting for 200us.
template <class Lock>
double hand_over() {
  Lock lock;
  std::atomic<int> round = 0;
  takt::TimePoint unlocked;
  std::vector<Duration> delays;
  constexpr int kRounds = 200;
  const std::jthread waiter{[&] {
    const Pinned here{last_core()};
    for (int n = 0; n < kRounds; ++n, ++round) {
      while (round % 2 == 0) {
      }
      const std::scoped_lock guard{lock};
      delays.push_back(Clock::now() - unlocked);
    }
  }};
  const Pinned here{first_core()};
  for (int n = 0; n < kRounds; ++n) {
    lock.lock();
    ++round;
    for (const auto end = Clock::now() + 200us; (unlocked = Clock::now()) < end;) {
    }
    lock.unlock();
    while (round % 2 == 1) {
    }
  }
  return ratio(quantile(delays, 0.5), 1ns);
}

/// CPU time for each of 1,000 empty jobs on one lane, beside a lane that declares a lock with it or not.
double per_job(bool gated) {
  takt::TaskSet set = takt::parse(
      "platform: {lanes: per-core, scheduler: fifo, overhead: 1us}\ntasks: [{name: other, period: 1s, "
      "deadline: 1ms, wcet: 5us, lane: other}]");
  while (set.tasks.size() <= 1000)
    set.tasks.push_back({.name = std::to_string(set.tasks.size()), .period = 2ms, .wcet = 100ns});
  if (gated) set.tasks[0].locks = set.tasks[1].locks = {{"state", 100ns}};
  takt::Executor executor{set, {.force = true}};
  takt::TimePoint first;
  std::vector<Duration> rounds;
  rounds.reserve(1000);
  executor.on("1", [&] { first = Clock::now(); });
  executor.on("1000", [&] { rounds.push_back(Clock::now() - first); });
  for (const takt::Task& task : set.tasks) {
    if (task.name != "1" && task.name != "1000") executor.on(task.name, [] {});
  }
  executor.run_for(200ms);
  return ratio(quantile(rounds, 0.5), 1ns) / 999;
}

/// The first is takt's.
template <class... Measure>
void add_row(takt::Table& table, const char* name, Measure... measure) {
  std::array<std::vector<double>, sizeof...(measure)> times;
  for (int round = 0; round < 9; ++round) {
    std::size_t next = 0;
    (times.at(next++).push_back(measure()), ...);
  }
  table.rows.push_back({name});
  for (const auto& each : times) {
    const double time = quantile(each, 0.5);
    table.rows.back().push_back(fmt::format("{:.1f}ns ({:.2f}x)", time, time / quantile(times[0], 0.5)));
  }
}

template <class... Locks>
void add_contended(takt::Table& table) {
  add_row(table, "two cores, empty sections", [] { return per_section<Locks>(2, 0, 0); }...);
  add_row(table, "two cores, 200 steps in and out", [] { return per_section<Locks>(2, 200, 200); }...);
  add_row(table, "two cores, 200 in and 2,000 out", [] { return per_section<Locks>(2, 200, 2000); }...);
  add_row(table, "uncontended", [] { return per_section<Locks>(1, 0, 0); }...);
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return guarded([] {
    takt::Table mutexes{1, {{"", "Mutex", "pthread PI"}}};
    add_contended<takt::Mutex, InheritingMutex>(mutexes);
    add_row(mutexes, "hand-over to a waiter", hand_over<takt::Mutex>, hand_over<InheritingMutex>);
    add_row(mutexes, "the same, against a robust one", hand_over<takt::Mutex>, hand_over<RobustMutex>);
    add_row(
        mutexes, "uncontended, likewise", [] { return per_section<takt::Mutex>(1, 0, 0); },
        [] { return per_section<RobustMutex>(1, 0, 0); });
    add_row(
        mutexes, "two bare compare-and-swaps", [] { return per_section<TwoSwaps>(1, 0, 0); },
        [] { return per_section<InheritingMutex>(1, 0, 0); });
    takt::Table spins{1, {{"", "SpinLock", "pthread_spinlock_t", "test-and-set"}}};
    add_contended<takt::SpinLock, PthreadSpinLock, TestAndSet>(spins);
    takt::Table gate{1, {{"", "behind a gate", "with none"}}};
    add_row(gate, "a job", [] { return per_job(true); }, [] { return per_job(false); });
    std::cout << mutexes << "goals: 2x uncontended, and 1x to hand over\n\n"
              << spins << "goal: ahead when contended\n\n"
              << gate << "goal: under 10ns more\n";
  });
}
