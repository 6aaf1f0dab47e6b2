#pragma once

#include <sched.h>

#include <takt/detail/locker.hpp>

namespace takt {

/// For sections of well under a microsecond between cores. A waiter spins with back-off only while the holder
/// is on another core, and for 50us at most. Then it sleeps, and the holder inherits its priority, so no
/// budget is spun away on a holder that was preempted. It is not part of the verdict or of deadlock
/// detection.
class SpinLock {
 public:
  constexpr SpinLock() noexcept = default;
  SpinLock(const SpinLock&) = delete;
  SpinLock& operator=(const SpinLock&) = delete;
  ~SpinLock() = default;

  /// Throws `Error` if the thread has it already, or its holder has ended.
  void lock() {
    if (!try_lock()) [[unlikely]] {
      lock_slowly();
    }
  }

  bool try_lock() noexcept {
    const detail::Locker& me =
        detail::this_locker.list != nullptr ? detail::this_locker : detail::introduce();
    std::uint32_t free = 0;
    if (!word_.compare_exchange_strong(free, me.id, std::memory_order_acquire, std::memory_order_relaxed))
      return false;
    core_.store(::sched_getcpu(), std::memory_order_relaxed);
    return true;
  }

  /// Throws `Error`, and leaves it as it is, unless the calling thread holds it.
  void unlock() {
    std::uint32_t mine = detail::this_locker.id;
    if (!word_.compare_exchange_strong(mine, 0, std::memory_order_release, std::memory_order_relaxed))
        [[unlikely]] {
      unlock_slowly();
    }
  }

 private:
  void lock_slowly();
  void unlock_slowly();

  std::atomic<std::uint32_t> word_{0};
  std::atomic<int> core_{-1};  ///< Where it was last taken.
};

}  // namespace takt
