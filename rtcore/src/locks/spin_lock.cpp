#include <linux/futex.h>

#include <takt/spin_lock.hpp>

#include "linux/file.hpp"
#include "linux/futex.hpp"

namespace takt {

void SpinLock::lock_slowly() {
  constexpr Duration kLongestSpin = std::chrono::microseconds{50};
  constexpr int kMostPauses = 64;
  TimePoint limit{};
  for (int pauses = 8;; pauses = std::min(2 * pauses, kMostPauses)) {
    for (int pause = 0; pause < pauses; ++pause) relax();
    if (word_.load(std::memory_order_relaxed) == 0 && try_lock()) return;
    // The first looks may still see where the holder before took it.
    if (pauses < kMostPauses) continue;
    const TimePoint now = Clock::now();
    if (limit == TimePoint{}) limit = now + kLongestSpin;
    if (core_.load(std::memory_order_relaxed) == ::sched_getcpu() || now > limit) break;
  }
  for (int error = EAGAIN; error != 0;) {
    error = futex_lock(word_, kNoTimeout);
    if (error != 0 && error != EAGAIN && error != EINTR)
      require({error, std::generic_category()}, "take a SpinLock");
  }
  core_.store(::sched_getcpu(), std::memory_order_relaxed);
}

void SpinLock::unlock_slowly() {
  if ((word_.load(std::memory_order_relaxed) & FUTEX_TID_MASK) != detail::this_locker.id)
    throw Error{Error::Kind::input, "a thread unlocked a SpinLock that it does not hold"};
  futex_unlock(word_);
}

}  // namespace takt
