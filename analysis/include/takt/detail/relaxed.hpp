#pragma once

#include <atomic>

namespace takt::detail {

/// A value that one thread writes and any may read. It costs the writer no more than a plain one.
template <class T>
class Relaxed {
 public:
  Relaxed() = default;
  explicit Relaxed(T value) : value_{value} {}

  [[nodiscard]] T get() const noexcept { return value_.load(std::memory_order_relaxed); }
  void set(T value) noexcept { value_.store(value, std::memory_order_relaxed); }
  void add(T amount) noexcept { set(get() + amount); }
  void raise(T value) noexcept {
    if (value > get()) set(value);
  }
  /// For one reader of a value that is only raised: the most since it last took it.
  T take() noexcept { return value_.exchange(T{}, std::memory_order_relaxed); }

 private:
  static_assert(std::atomic<T>::is_always_lock_free);
  std::atomic<T> value_{};
};

}  // namespace takt::detail
