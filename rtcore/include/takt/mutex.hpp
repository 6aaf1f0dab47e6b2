#pragma once

#include <array>
#include <mutex>
#include <string_view>

#include <takt/deadlock.hpp>
#include <takt/detail/locker.hpp>
#include <takt/time.hpp>

namespace takt {

class NamedLock;

/// A mutex whose holder inherits the priority of those who wait, through chains of locks. It works on any
/// thread, and between processes if it is made in shared memory. Take it on a lane, with `std::scoped_lock`;
/// given several, that takes all or none.
///
/// Between SCHED_DEADLINE lanes the kernel's inheritance is not enough. There, use a lock that the task file
/// names, from `Executor::mutex`: only those have the ceiling gate and are part of the verdict.
class Mutex {
 public:
  constexpr Mutex() noexcept = default;

  /// Warnings call it by the first 23 bytes of `label`.
  constexpr explicit Mutex(std::string_view label) noexcept { label.copy(label_.data(), label_.size() - 1); }

  Mutex(const Mutex&) = delete;
  Mutex& operator=(const Mutex&) = delete;
  ~Mutex() {
    if (place_in_order_ != 0) leave_order();
  }

  /// Throws `Deadlock` if the thread has it already, or is chosen to end a deadlock.
  void lock() {
    const detail::Locker& me = detail::this_locker;
    if (me.list == nullptr || named_ != nullptr || !me.list->is_empty() || !take_if_free(me)) [[unlikely]] {
      lock_slowly(TimePoint{kNever});
    }
  }

  /// These three are false if the thread has it already, and are never part of a deadlock.
  bool try_lock() { return try_lock_until(TimePoint{}); }
  bool try_lock_for(Duration time) { return try_lock_until(Clock::now() + std::min(time, kNever / 4)); }
  bool try_lock_until(TimePoint limit) {
    const detail::Locker& me = detail::this_locker;
    return (me.list != nullptr && named_ == nullptr && take_if_free(me)) ||
           lock_slowly(std::min(limit, TimePoint{kNever / 2}));
  }

  /// Throws `Error`, and leaves it as it is, unless the calling thread holds it.
  void unlock() {
    const detail::Locker& me = detail::this_locker;
    if (word_.load(std::memory_order_relaxed) != me.id || named_ != nullptr) [[unlikely]] {
      return unlock_slowly();
    }
    give_up(me);
  }

  /// For its holder: whether the last one died or ended without unlocking, so that what it guards may be half
  /// changed. Only this holder is told.
  [[nodiscard]] bool owner_died() const noexcept;

 private:
  friend class NamedLock;
  friend struct MutexAccess;
  static constexpr std::uint64_t kSignature = 0x74616b746c6f636b;  ///< Where glibc's mutexes have their kind.

  bool take_if_free(const detail::Locker& me) noexcept {
    std::uint32_t free = 0;
    me.list->set_pending(&link_);
    const bool taken =
        word_.compare_exchange_strong(free, me.id, std::memory_order_acquire, std::memory_order_relaxed);
    if (taken) me.list->add(link_);
    me.list->set_pending(nullptr);
    return taken;
  }

  void give_up(const detail::Locker& me) noexcept {
    std::uint32_t mine = me.id;
    me.list->set_pending(&link_);
    me.list->remove(link_);
    if (!word_.compare_exchange_strong(mine, 0, std::memory_order_release, std::memory_order_relaxed))
        [[unlikely]] {
      hand_over();
    }
    me.list->set_pending(nullptr);
  }

  bool lock_slowly(TimePoint limit);
  bool acquire(TimePoint limit);
  bool sleep_for_it(TimePoint limit);
  void unlock_slowly();
  void hand_over() noexcept;
  void leave_order() noexcept;

  std::atomic<std::uint32_t> word_{0};
  std::atomic<std::uint32_t> place_in_order_{0};
  NamedLock* named_ = nullptr;
  std::uint64_t signature_ = kSignature;
  detail::RobustLink link_;
  std::array<char, 24> label_{};
};

}  // namespace takt
