#pragma once

#include <takt/print.hpp>

namespace takt {

std::string name_of(const Analysis& analysis, const LockPlan::Holder& holder);

/// The lanes that a holder can keep waiting: at the gate on its core, or for the lock itself elsewhere. At
/// most a hundred; `more` says how many others there are.
struct Blocked {
  std::vector<std::string> lanes;
  std::size_t more = 0;
};
Blocked blocked_by(const Plan& plan, std::size_t lock, const LockPlan::Holder& holder);

}  // namespace takt
