#pragma once

#include <compare>

#include <takt/edf.hpp>

#include "arithmetic.hpp"

namespace takt {

/// A straight line above a workload's demand, and with it how far a search has to look.
class Envelope {
 public:
  explicit Envelope(const Workload& workload);

  /// Utilization against 1, exactly.
  [[nodiscard]] std::strong_ordering fullness() const { return fullness_; }
  [[nodiscard]] Share rate() const { return rate_; }

  /// From here on, demand + `margin` ≤ interval; `kNever` if the line can't tell. Needs utilization ≤ 1.
  [[nodiscard]] Duration crossing(Duration margin) const;

  /// Past this, intervals repeat shorter ones with no less slack; `kNever` if that can't be found.
  [[nodiscard]] Duration repetition(Effort& effort) const;

  /// Whether `horizon` is so far that `repetition` is worth its cost.
  [[nodiscard]] bool is_far(Duration horizon) const { return horizon / 4096 > longest_period_; }

  [[nodiscard]] Duration first_deadline() const { return first_deadline_; }
  [[nodiscard]] Duration last_deadline() const { return last_deadline_; }

 private:
  [[nodiscard]] Duration busy_period(Duration limit, Effort& effort) const;

  const Workload& workload_;
  Share rate_ = 0;
  Duration burst_{};
  Duration first_deadline_ = kNever;
  Duration last_deadline_{};
  Duration longest_period_{};
  std::strong_ordering fullness_ = std::strong_ordering::less;
};

/// How long the jobs due within `interval` can be kept from starting: by the wake-up, a lock, or one job with
/// a later deadline that is not preempted (George, Rivierre and Spuri, 1996).
Duration blocking(const Workload& workload, Duration interval);

Duration interference(const Workload& workload, Duration interval);

/// The steps that one pass over the workload costs.
inline std::size_t pass_cost(const Workload& workload) {
  return workload.loads.size() + workload.above.size() + workload.sections.size() + 2;
}

}  // namespace takt
