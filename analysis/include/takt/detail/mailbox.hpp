#pragma once

#include <atomic>
#include <cstdint>

#include <takt/time.hpp>

namespace takt::detail {

/// The events that an event task's next job will stand for. Any thread may post, and none waits for another.
class alignas(64) Mailbox {
 public:
  /// Returns whether the lane still has to be told. So a flood wakes it once for each job.
  bool post(TimePoint time) noexcept {
    if (count_.fetch_add(1) == 0) first_.store(time);
    return !noticed_.load();
  }

  [[nodiscard]] bool has_mail() const noexcept { return count_.load() > 0; }

  /// For the lane, if there is mail: when the first came, or `now` if its poster has not said yet.
  TimePoint notice(TimePoint now) noexcept {
    noticed_.store(true);
    const TimePoint first = first_.load();
    return first == kUnknown ? now : first;
  }

  /// For the lane. Returns how many there were.
  std::uint64_t collect() noexcept {
    first_.store(kUnknown);
    noticed_.store(false);
    return count_.exchange(0);
  }

 private:
  static constexpr TimePoint kUnknown{kNever};

  std::atomic<std::uint64_t> count_{0};
  std::atomic<TimePoint> first_{kUnknown};
  std::atomic<bool> noticed_{false};
};

}  // namespace takt::detail
