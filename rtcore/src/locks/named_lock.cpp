#include "locks/named_lock.hpp"

#include "locks/lock_user.hpp"
#include "observe/tracepoints.hpp"

namespace takt {
namespace {

LockUser* user_of(const NamedLock& lock) {
  LockUser* const user = detail::this_locker.user;
  return user != nullptr && user->knows(lock) ? user : nullptr;
}

std::int64_t lane_of(const LockUser* user) { return user != nullptr ? field(user->lane) : -1; }

}  // namespace

bool NamedLock::lock(TimePoint limit) {
  LockUser* const user = user_of(*this);
  const TimePoint asked = Clock::now();
  if (user != nullptr && !user->approach(*this, limit)) return false;
  bool taken = false;
  try {
    taken = mutex.acquire(limit);
  } catch (...) {
    if (user != nullptr) user->leave(*this);
    throw;
  }
  if (!taken) {
    if (user != nullptr) user->leave(*this);
    return false;
  }
  taken_at.set(Clock::now());
  taken_.add(1);
  const std::uint64_t undeclared = undeclared_.get();
  note_wait(taken_at.get() - asked);
  if (user != nullptr) {
    user->begin(*this);
  } else {
    holder.set(kOutsider);
    note_undeclared();
  }
  TAKT_TRACE(lock_hold, run.get(), lane_of(user), index, taken_at.get() - asked,
             undeclared == undeclared_.get());
  return true;
}

void NamedLock::unlock() noexcept {
  LockUser* const user = user_of(*this);
  const Duration held = section_cpu = Clock::now() - taken_at.get();
  const std::uint64_t before = overlong.get();
  longest_hold_.raise(held);
  if (user != nullptr) user->end(*this);
  TAKT_TRACE(lock_release, run.get(), lane_of(user), index, held, std::min(section_cpu, held),
             before != overlong.get());
  taken_at.set(kNoTimeout);
  mutex.give_up(detail::this_locker);
  if (user != nullptr) user->leave(*this);
}

void NamedLock::note_wait(Duration wait) noexcept {
  for (Duration longest = longest_wait_;
       wait > longest && !longest_wait_.compare_exchange_weak(longest, wait);) {
  }
}

void NamedLock::note_undeclared() noexcept {
  undeclared_.add(1);
  last_undeclared.set(holder.get());
}

void NamedLock::reset() noexcept {
  for (auto* count : {&taken_, &undeclared_, &overlong}) count->set(0);
  for (auto* time : {&longest_hold_, &worst_cpu}) time->set({});
  longest_wait_ = Duration{};
}

LockReport NamedLock::read() const {
  return {name, taken_.get(), overlong.get(), undeclared_.get(), longest_hold_.get(), longest_wait_};
}

}  // namespace takt
