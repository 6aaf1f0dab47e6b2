#pragma once

#include <takt/time.hpp>

#include "linux/file.hpp"

namespace takt {

/// How long the calling thread waited for its core after waking, from the kernel's scheduler statistics
/// (Documentation/scheduler/sched-stats.rst). Every call but `open` is safe on a lane.
class RunDelay {
 public:
  /// Until this has succeeded, the delay reads as zero.
  void open() noexcept;

  /// `may_be_preempted` is whether a long job can take the core between this call and the sleep.
  void before_sleep(bool may_be_preempted) noexcept {
    before_ = read();
    may_be_preempted_ = may_be_preempted;
  }

  /// With any preemption since. Zero if that may have come before the sleep, since the kernel reports one
  /// sum.
  [[nodiscard]] Duration since_waking() const noexcept;

 private:
  struct Totals {
    std::int64_t waited = 0;
    std::int64_t turns = 0;
  };
  [[nodiscard]] Totals read() const noexcept;

  Descriptor file_;
  Totals before_;
  bool may_be_preempted_ = true;
};

}  // namespace takt
