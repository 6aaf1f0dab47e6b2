#pragma once

#include <takt/plan.hpp>

namespace takt::detail {

/// The budget of a SCHED_FIFO lane, which the kernel does not keep: a token bucket that is filled only when
/// the lane wakes from idle. A lane that has used it up runs as an ordinary thread until it is idle again.
class FifoBudget {
 public:
  /// `overshoot` is the watchdog's period. What a lane uses beyond that, it uses after its demotion.
  FifoBudget(const Reservation& reservation, Duration overshoot)
      : reservation_{reservation}, overshoot_{overshoot}, credit_{reservation.runtime} {}

  /// The CPU time that the lane may use at its priority from `wake` on, given what it has `used` since the
  /// last grant. Zero or less while it is in debt.
  Duration grant(Duration used, Duration wake) noexcept;

 private:
  Reservation reservation_;
  Duration overshoot_;
  Duration credit_;
  Duration last_wake_ = -kLongestDuration;
};

}  // namespace takt::detail
