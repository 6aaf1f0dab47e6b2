#include <takt/detail/fifo_budget.hpp>

#include "arithmetic.hpp"

namespace takt::detail {

Duration FifoBudget::grant(Duration used, Duration wake) noexcept {
  const Duration elapsed = std::max(wake - last_wake_, 0ns);
  last_wake_ += elapsed;
  const Duration earned = scale(reservation_.runtime, elapsed.count(), reservation_.period.count());
  // A lane in debt has run as an ordinary thread, which costs it nothing.
  if (credit_ > 0ns) credit_ = std::max(credit_ - used, -overshoot_);
  credit_ = std::min(credit_ + earned, reservation_.runtime);
  return credit_;
}

}  // namespace takt::detail
