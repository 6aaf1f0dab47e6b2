#include <thread>

#include "linux/file.hpp"
#include "linux/futex.hpp"
#include "locks/detector.hpp"
#include "locks/mutex_access.hpp"
#include "locks/named_lock.hpp"
#include "locks/order.hpp"
#include "locks/warnings.hpp"

namespace takt {

using namespace std::chrono_literals;

// NOLINTNEXTLINE(bugprone-exception-escape): the format is checked when it is compiled.
MutexAccess::Label MutexAccess::label(const Mutex& mutex) noexcept {
  Label label{};
  const std::string_view name =
      mutex.named_ != nullptr ? std::string_view{mutex.named_->name} : mutex.label_.data();
  if (name.empty()) {
    fmt::format_to_n(label.data(), label.size() - 1, "the mutex at {}", fmt::ptr(&mutex));
  } else {
    name.copy(label.data(), label.size() - 1);
  }
  return label;
}

bool Mutex::lock_slowly(TimePoint limit) {
  const detail::Locker& me = detail::introduce();
  if (MutexAccess::holder(*this) == me.id) {
    if (limit < kNoTimeout) return false;
    Waiter{*this}.fail("A thread can't take a takt::Mutex twice.");
  }
  if (limit == kNoTimeout && !me.list->is_empty()) order::check(*this);
  return named_ != nullptr ? named_->lock(limit) : acquire(limit);
}

bool Mutex::acquire(TimePoint limit) {
  // Most sections end sooner than a system call would. Nobody spins past a thread that sleeps for it.
  constexpr int kLooks = 32;
  const detail::Locker& me = detail::this_locker;
  for (int look = 0; look < kLooks; ++look) {
    const std::uint32_t word = word_.load(std::memory_order_relaxed);
    if (word == 0 && take_if_free(me)) return true;
    if ((word & ~std::uint32_t{FUTEX_TID_MASK}) != 0) break;
    if (limit == TimePoint{}) return false;
    for (int pause = 0; pause < 4; ++pause) relax();
  }
  if (!sleep_for_it(limit)) return false;
  if (owner_died())
    warnings::add("The last holder of {} died, so what it guards may be half changed.",
                  MutexAccess::label(*this).data());
  return true;
}

bool Mutex::sleep_for_it(TimePoint limit) {
  constexpr Duration kUnexplained = 100ms;
  detail::RobustList& list = *detail::this_locker.list;
  // A thread that holds nothing is no part of any deadlock.
  const bool is_watchful = limit == kNoTimeout && (!list.is_empty() || detail::this_locker.has_leased);
  const TimePoint began = Clock::now();
  std::optional<Waiter> waiter;
  const TracedWait traced{*this, false};
  for (TimePoint now = began, cycle_from = kNoTimeout;;) {
    list.set_pending(&link_);
    const int error = now >= limit
                          ? futex_try_lock(word_)
                          : futex_lock(word_, is_watchful ? Waiter::end_of_slice(began, now) : limit);
    if (error == 0) {
      waiter.reset();  // The detector reads the list of a thread that waits.
      list.add(link_);
    }
    list.set_pending(nullptr);
    if (error == 0) return true;
    if (error != ETIMEDOUT && error != EDEADLK && error != EAGAIN && error != EINTR)
      require({error, std::generic_category()}, fmt::format("lock {}", MutexAccess::label(*this).data()));

    now = Clock::now();
    if (now >= limit) return false;
    cycle_from = error == EDEADLK ? std::min(cycle_from, now) : kNoTimeout;
    if (limit == kNoTimeout) {
      if (!waiter) waiter.emplace(*this);
      waiter->check();
      if (now - cycle_from > kUnexplained)
        waiter->fail("The rest of the cycle is in another process, or waits in another way.");
    }
    // The kernel will not let it wait in a cycle, and another thread is to end this one.
    if (error == EDEADLK) std::this_thread::sleep_for(500us);
  }
}

void Mutex::unlock_slowly() {
  const detail::Locker& me = detail::introduce();
  if (MutexAccess::holder(*this) != me.id) {
    throw Error{Error::Kind::input, fmt::format("{} unlocked {}, which it does not hold", Caller{}.name(),
                                                MutexAccess::label(*this).data())};
  }
  if (named_ != nullptr) return named_->unlock();
  give_up(me);
}

void Mutex::hand_over() noexcept { futex_unlock(word_); }

bool Mutex::owner_died() const noexcept {
  return (word_.load(std::memory_order_relaxed) & FUTEX_OWNER_DIED) != 0;
}

void Mutex::leave_order() noexcept { order::forget(*this); }

}  // namespace takt
