#pragma once

#include <takt/plan.hpp>

#include "arithmetic.hpp"

namespace takt {

/// The CPU time that a core has for lanes, when its watchdog takes the start of every period. This keeps
/// the beats, which outnumber the jobs, out of the event queue.
class Supply {
 public:
  Supply(const Reservation& watchdog, Duration origin)
      : cost_{watchdog.runtime}, period_{watchdog.period}, origin_{origin} {}

  [[nodiscard]] bool has_watchdog() const { return period_ > 0ns; }
  [[nodiscard]] Duration cost() const { return cost_; }
  [[nodiscard]] Duration period() const { return period_; }

  /// The supply from the origin up to `time`.
  [[nodiscard]] Duration until(Duration time) const {
    time -= origin_;
    if (!has_watchdog()) return time;
    return (period_ - cost_) * (time / period_) + std::max(time % period_ - cost_, 0ns);
  }

  /// The first time at which the supply reaches `amount`.
  [[nodiscard]] Duration time_of(Duration amount) const {
    if (!has_watchdog()) return origin_ + amount;
    return origin_ + amount + cost_ * ceil_div(amount, period_ - cost_);
  }

  /// The first multiple of `step` from the origin that is not before `time`.
  [[nodiscard]] Duration next_multiple(Duration step, Duration time) const {
    return origin_ + step * ceil_div(time - origin_, step);
  }

 private:
  Duration cost_;
  Duration period_;
  Duration origin_;
};

}  // namespace takt
