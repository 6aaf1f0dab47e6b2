#include "locks/detector.hpp"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "locks/snapshot.hpp"
#include "locks/warnings.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

SpinLock guard_all;  ///< Guards the rest, and comes before any pool's lock.
Waiter* all_waiters = nullptr;
std::array<std::byte, std::size_t{256} << 10> scratch;  ///< Enough for a few hundred waiters.

std::vector<Resources*>* all_pools = nullptr;  ///< Never destroyed, since a pool may be a static object.

/// The other threads are not in the child.
[[maybe_unused]] const int kForkHandled = ::pthread_atfork(nullptr, nullptr, [] {
  std::construct_at(&guard_all);
  all_waiters = nullptr;
});

/// While this lives, no waiter comes or goes.
struct Inspection {
  std::scoped_lock<SpinLock> guard{guard_all};
  std::pmr::monotonic_buffer_resource memory{scratch.data(), scratch.size()};
  Snapshot snapshot{all_waiters, all_pools != nullptr ? std::span{*all_pools} : std::span<Resources*>{},
                    &memory};
};

[[noreturn]] void raise(LockWarning warning) {
  warnings::add(warning);
  throw Deadlock{warning.text, std::move(warning.graph)};
}

}  // namespace

TimePoint Waiter::end_of_slice(TimePoint began, TimePoint now) {
  return now + std::clamp<Duration>((now - began) / 2, 5ms, 20ms);
}

Waiter::Waiter(Mutex* mutex, Resources::Lease* lease) : mutex_{mutex}, lease_{lease} {
  const std::scoped_lock guard{guard_all};
  next_ = std::exchange(all_waiters, this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the spin lock throws only if it is misused.
Waiter::~Waiter() {
  const std::scoped_lock guard{guard_all};
  withdraw();
}

void Waiter::withdraw() noexcept {
  for (Waiter** link = &all_waiters; *link != nullptr; link = &(*link)->next_) {
    if (*link != this) continue;
    *link = next_;
    return;
  }
}

void Waiter::check() {
  LockWarning warning;
  {
    Inspection all;
    Snapshot& snapshot = all.snapshot;
    if (!snapshot.holds_anything(*this)) return;
    const Flags stuck = find_stuck(snapshot.graph);
    if (choose_victim(snapshot.graph, stuck) != snapshot.index_of(*this)) return;
    warning = snapshot.describe(stuck, fmt::format("The request of {} fails.", caller_.name()));
    withdraw();  // At once, so that nobody else is chosen.
  }
  raise(std::move(warning));
}

bool Waiter::must_overtake() {
  Inspection all;
  Snapshot& snapshot = all.snapshot;
  snapshot.keep_turns();
  if (!snapshot.graph.threads[snapshot.index_of(*this)].stays || !snapshot.holds_anything(*this))
    return false;
  const Flags stuck = find_stuck(snapshot.graph);
  return std::ranges::count(stuck, true) >
         std::ranges::count(snapshot.graph.threads, true, &WaitGraph::Thread::stays);
}

void Waiter::fail(std::string_view cause) {
  LockWarning warning;
  {
    Inspection all;
    Flags members(all.snapshot.graph.threads.size(), false, &all.memory);
    members[all.snapshot.index_of(*this)] = true;
    warning = all.snapshot.describe(members, cause);
    withdraw();
  }
  raise(std::move(warning));
}

void Waiter::add_pool(Resources& pool) {
  const std::scoped_lock guard{guard_all};
  if (all_pools == nullptr) all_pools = new std::vector<Resources*>;
  all_pools->push_back(&pool);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the spin lock throws only if it is misused.
void Waiter::remove_pool(Resources& pool) noexcept {
  const std::scoped_lock guard{guard_all};
  std::erase(*all_pools, &pool);
}

}  // namespace takt
