#pragma once

#include <fmt/format.h>
#include <linux/futex.h>
#include <pthread.h>

#include <takt/mutex.hpp>

namespace takt {

/// What the order and the deadlock detector see of a mutex.
struct MutexAccess {
  using Label = std::array<char, 64>;

  static Label label(const Mutex& mutex) noexcept;
  static std::uint32_t holder(const Mutex& mutex) noexcept {
    return mutex.word_.load(std::memory_order_relaxed) & FUTEX_TID_MASK;
  }
  static std::atomic<std::uint32_t>& place_in_order(Mutex& mutex) noexcept { return mutex.place_in_order_; }

  /// The thread must be the caller, or blocked.
  template <class Visit>
  static void for_each_held(const detail::Locker& thread, Visit visit) {
    static_assert(offsetof(Mutex, link_) == offsetof(pthread_mutex_t, __data.__list) &&
                  offsetof(Mutex, word_) == 0);
    thread.list->for_each([&](detail::RobustLink& link) {
      Mutex& mutex = *reinterpret_cast<Mutex*>(reinterpret_cast<char*>(&link) - offsetof(Mutex, link_));
      if (mutex.signature_ == Mutex::kSignature) visit(mutex);
    });
  }
};

}  // namespace takt
