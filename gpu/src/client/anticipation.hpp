#pragma once

#include <algorithm>

#include <takt/time.hpp>

namespace takt::gpu {

/// Anticipatory scheduling (Iyer and Druschel, 2001): a client that waits for its results leaves gaps, and
/// would never get its share if others took them. So it keeps the device for a time after its work, and is
/// charged for that: 100us, and a credit that it earns at an eighth of the time for which it works or waits.
class Anticipation {
 public:
  static constexpr Duration kMaxTime = std::chrono::milliseconds{2};

  /// Nothing is kept for a client whose gaps have lately been too long for it.
  [[nodiscard]] Duration get_time() const {
    return score_ >= 0 ? kBaseTime + credit_ : score_ == -1 ? kBaseTime : Duration{};
  }

  /// From the end of its work to its next launch.
  void record_gap(Duration gap) {
    if (gap > kBaseTime) {
      score_ = std::clamp(score_ + (gap <= kBaseTime + credit_ ? 1 : -1), -2, 3);
      credit_ -= std::min(gap - kBaseTime, credit_);
    } else if (gap > Duration{}) {
      score_ = std::max(score_, -1);
    }
  }

  void record_demand(Duration time) { credit_ = std::min(credit_ + time / 8, kMaxTime - kBaseTime); }

 private:
  static constexpr Duration kBaseTime = std::chrono::microseconds{100};

  Duration credit_{};
  int score_ = 0;
};

}  // namespace takt::gpu
