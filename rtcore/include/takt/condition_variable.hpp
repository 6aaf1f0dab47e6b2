#pragma once

#include <condition_variable>

#include <takt/mutex.hpp>

namespace takt {

/// As `std::condition_variable`, for a `Mutex`, also between processes. It has no lock inside, so notifying
/// never waits and is safe on a lane, and the waiter with the highest priority is woken first. A job that
/// waits sleeps, so its task needs `waits`.
class ConditionVariable {
 public:
  void notify_one() noexcept { notify(1); }
  void notify_all() noexcept { notify(INT32_MAX); }

  void wait(std::unique_lock<Mutex>& lock) { wait_until(lock, TimePoint{kNever}); }
  std::cv_status wait_until(std::unique_lock<Mutex>& lock, TimePoint limit);
  std::cv_status wait_for(std::unique_lock<Mutex>& lock, Duration time) {
    return wait_until(lock, after(time));
  }

  template <class Predicate>
  void wait(std::unique_lock<Mutex>& lock, Predicate holds) {
    wait_until(lock, TimePoint{kNever}, std::move(holds));
  }

  template <class Predicate>
  bool wait_until(std::unique_lock<Mutex>& lock, TimePoint limit, Predicate holds) {
    while (!holds()) {
      if (wait_until(lock, limit) == std::cv_status::timeout) return holds();
    }
    return true;
  }

  template <class Predicate>
  bool wait_for(std::unique_lock<Mutex>& lock, Duration time, Predicate holds) {
    return wait_until(lock, after(time), std::move(holds));
  }

 private:
  static TimePoint after(Duration time) { return Clock::now() + std::min(time, kNever); }
  void notify(int count) noexcept;

  std::atomic<std::uint32_t> notices_{0};
  std::atomic<std::uint32_t> waiters_{0};
};

}  // namespace takt
