// CPU time per job for many empty tasks at 1 kHz, and jobs a second through `step`.

#include <utility>  // Boost 1.74's Asio needs this first.
//
#include <deque>
#include <thread>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include "bench.hpp"
#include "linux/futex.hpp"
#include "linux/scheduling.hpp"

namespace bench {
namespace {

constexpr int kReleases = 1000;

takt::TaskSet empty_tasks(int count) {
  takt::TaskSet set;
  set.platform.lanes = takt::Lanes::per_core;
  for (int i = 0; i < count; ++i)
    set.tasks.push_back({.name = std::to_string(i), .period = 1ms, .wcet = 100ns});
  return set;
}

Duration process_cpu() { return takt::cpu_time(CLOCK_PROCESS_CPUTIME_ID); }

Duration with_takt(int count) {
  takt::Executor executor{empty_tasks(count)};
  for (const takt::Task& task : executor.tasks().tasks) executor.on(task.name, [] {});
  const takt::Report report = executor.run_for(kReleases * 1ms);
  std::int64_t jobs = 0;
  for (const takt::TaskReport& task : report.tasks) jobs += static_cast<std::int64_t>(task.completed);
  return report.cpu.value_or(0ns) / jobs;
}

/// Starting and joining the threads is left out of the time.
Duration with_threads(int count) {
  const auto start = Clock::now() + 200ms;
  std::vector<Duration> used(static_cast<std::size_t>(count));
  {
    std::vector<std::jthread> threads;
    threads.reserve(used.size());
    for (Duration& cpu : used) {
      threads.emplace_back([&] {
        std::ignore = takt::set_fifo(50);
        const Duration before = takt::cpu_time();
        for (int job = 0; job < kReleases; ++job) {
          const timespec until = takt::to_timespec(start + job * 1ms);
          ::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
        }
        cpu = takt::cpu_time() - before;
      });
    }
  }
  Duration total{};
  for (const Duration cpu : used) total += cpu;
  return total / (count * kReleases);
}

Duration with_asio(int count) {
  struct Periodic {
    boost::asio::steady_timer timer;
    int left = kReleases;

    void arm(takt::TimePoint release) {
      timer.expires_at(release);
      timer.async_wait([this](const boost::system::error_code& /*error*/) {
        if (--left > 0) arm(timer.expiry() + 1ms);
      });
    }
  };
  boost::asio::io_context context{1};
  std::deque<Periodic> tasks;
  const auto start = Clock::now() + 10ms;
  for (int i = 0; i < count; ++i) tasks.emplace_back(Periodic{boost::asio::steady_timer{context}}).arm(start);
  const Duration before = process_cpu();
  context.run();
  return (process_cpu() - before) / (count * kReleases);
}

double steps_a_second(int count) {
  takt::Executor executor{empty_tasks(count)};
  for (const takt::Task& task : executor.tasks().tasks) executor.on(task.name, [] {});
  executor.step(1ms);
  return count * 1000 / ratio(time_of([&] { executor.step(1s); }, 300ms), 1s);
}

void compare() {
  takt::Table table{1,
                    {{"tasks", "takt", "a thread each", "Asio timers", "against threads", "against Asio"}}};
  for (const int count : {10, 200, 1000}) {
    std::array<std::vector<Duration>, 3> times;
    for (int round = 0; round < 5; ++round) {
      times[0].push_back(with_takt(count));
      // A thousand threads at 1 kHz would need more than the whole machine.
      if (count <= 200) times[1].push_back(with_threads(count));
      times[2].push_back(with_asio(count));
    }
    const Duration own = quantile(times[0], 0.5);
    const Duration asio = quantile(times[2], 0.5);
    const auto threads = times[1].empty() ? std::nullopt : std::optional{quantile(times[1], 0.5)};
    table.rows.push_back({std::to_string(count), show(own), threads ? show(*threads) : "-", show(asio),
                          threads ? fmt::format("{:.3f}", ratio(own, *threads)) : "-",
                          fmt::format("{:.2f}", ratio(own, asio))});
  }
  std::cout << table << "goals: 0.1 of threads at 200 tasks, and 0.5 of Asio at 1000\n\n";
  for (const int count : {3, 200, 10'000}) {
    std::cout << fmt::format("step, {} tasks: {:.1f} million jobs a second (goal: 5)\n", count,
                             steps_a_second(count) / 1e6);
  }
}

}  // namespace
}  // namespace bench

int main() { return bench::guarded(bench::compare); }
