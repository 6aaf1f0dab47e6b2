#include "run/gate.hpp"

#include <algorithm>
#include <bit>
#include <set>

#include <takt/detail/locker.hpp>

namespace takt {
namespace {

using namespace std::chrono_literals;

bool take(std::atomic<std::uint32_t>& word, TimePoint limit) {
  std::uint32_t free = 0;
  return word.compare_exchange_strong(free, detail::this_locker.id) || futex_lock(word, limit) == 0;
}

void give(std::atomic<std::uint32_t>& word) {
  std::uint32_t mine = detail::this_locker.id;
  if (!word.compare_exchange_strong(mine, 0)) futex_unlock(word);
}

}  // namespace

Duration patience_with(const LockPlan& lock) {
  Duration longest{};
  for (const LockPlan::Holder& holder : lock.holders)
    longest = std::max({longest, holder.hold, holder.section});
  return 2 * longest + 20ms;
}

Gate::Gate(const Plan& plan) : inherits_{plan.scheduler == Scheduler::fifo}, doors_(plan.locks.size()) {
  for (std::size_t lock = 0; lock < doors_.size(); ++lock)
    doors_[lock].patience = patience_with(plan.locks[lock]);
}

/// Of nested sections the outer one ends last, and waiting for that spares a wake-up.
std::optional<std::size_t> Gate::find_closed(std::uint64_t locks, TimePoint now) const noexcept {
  std::optional<std::size_t> found;
  TimePoint oldest = kNoTimeout;
  for (std::uint64_t left = closed_ & locks; left != 0; left &= left - 1) {
    const auto lock = static_cast<std::size_t>(std::countr_zero(left));
    const TimePoint closed_at = doors_[lock].closed_at;
    if (now >= closed_at + doors_[lock].patience || closed_at >= oldest) continue;
    found = lock;
    oldest = closed_at;
  }
  return found;
}

void Gate::wait(std::size_t lock, TimePoint limit) noexcept {
  Door& door = doors_[lock];
  limit = std::min(limit, door.closed_at.load() + door.patience);
  if (inherits_ && take(door.turnstile, limit)) return give(door.turnstile);
  const std::uint32_t seen = door.openings.load();
  ++door.sleepers;
  if (is_closed_to(lock_bit(lock))) futex_wait(door.openings, seen, limit);
  --door.sleepers;
  wake_sleepers(lock);
}

/// One call for all would not do: under PREEMPT_RT the first to wake can preempt the caller, and the rest,
/// more urgent or not, are then neither awake nor still in the futex's queue. So whoever runs goes on with
/// this.
void Gate::wake_sleepers(std::size_t lock) noexcept {
  Door& door = doors_[lock];
  while (door.sleepers > 0 && !is_closed_to(lock_bit(lock)) &&
         futex_wake(door.openings, Reach::process, 1) > 0) {
  }
}

bool Gate::close(std::size_t lock) noexcept {
  Door& door = doors_[lock];
  const TimePoint now = Clock::now();
  if (is_closed_to(lock_bit(lock)) || (inherits_ && !take(door.turnstile, now + door.patience))) return false;
  door.closed_at = now;
  return (closed_.fetch_or(lock_bit(lock)) & lock_bit(lock)) == 0;
}

void Gate::open(std::size_t lock) noexcept {
  Door& door = doors_[lock];
  closed_ &= ~lock_bit(lock);
  if (inherits_) give(door.turnstile);
  ++door.openings;
  wake_sleepers(lock);
}

Turns::Turns(const Plan& plan, const LockPlan& lock) {
  std::set<int> cores;
  for (const LockPlan::Holder& holder : lock.holders) cores.insert(plan.lanes[holder.lane].core.value_or(0));
  places_ = std::vector<Place>(cores.size());
  for (std::size_t next = 0; const int core : cores) places_[next++].core = core;
}

std::atomic<std::uint64_t>& Turns::ticket_of(int core) const noexcept {
  return std::ranges::find(places_, core, &Place::core)->ticket;
}

void Turns::ask(int core) noexcept {
  ticket_of(core) = 1;  // Ahead of all, until it is known.
  ticket_of(core) = next_++;
}

bool Turns::is_first(int core) const noexcept {
  return std::ranges::none_of(places_, [own = ticket_of(core).load()](const Place& place) {
    const std::uint64_t ticket = place.ticket;
    return ticket != 0 && ticket < own;
  });
}

}  // namespace takt
