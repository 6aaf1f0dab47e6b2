#pragma once

#include <takt/plan.hpp>

#include "arithmetic.hpp"

namespace takt {

/// SCHED_DEADLINE's rules for one thread, as Linux 6.1 and 6.12 have them in kernel/sched/deadline.c.
class KernelReservation {
 public:
  explicit KernelReservation(const Reservation& reservation) : reserved_{reservation} {}

  [[nodiscard]] Duration deadline() const { return deadline_; }
  [[nodiscard]] Duration runtime() const { return runtime_; }
  [[nodiscard]] Duration next_period() const { return deadline_ - reserved_.deadline + reserved_.period; }

  void charge(Duration used) { runtime_ -= used; }

  /// False if the thread is throttled until `next_period`.
  bool wake(Duration now) {
    if (runtime_ <= 0ns) {
      if (now < next_period()) return false;
      replenish(next_period());
    }
    const bool constrained = reserved_.deadline < reserved_.period;
    if (deadline_ < now) {
      if (constrained && now < next_period()) {
        runtime_ = 0ns;
        return false;
      }
      start_period(now);
      return true;
    }
    const Wide earned = Wide{reserved_.runtime.count()} * (deadline_ - now).count();
    if (Wide{runtime_.count()} * reserved_.deadline.count() <= earned) return true;
    if (constrained) {
      runtime_ = saturate(earned / reserved_.deadline.count());
    } else {
      start_period(now);
    }
    return true;
  }

  /// An overshoot is paid off first, a period at a time.
  void replenish(Duration now) {
    const std::int64_t periods = -runtime_ / reserved_.runtime + 1;
    deadline_ += reserved_.period * periods;
    runtime_ += reserved_.runtime * periods;
    if (deadline_ < now) start_period(now);
  }

 private:
  void start_period(Duration now) {
    deadline_ = now + reserved_.deadline;
    runtime_ = reserved_.runtime;
  }

  Reservation reserved_;
  Duration deadline_ = -kNever;
  Duration runtime_ = 1ns;
};

}  // namespace takt
