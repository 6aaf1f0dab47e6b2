#pragma once

#include "planner/core_tests.hpp"

namespace takt {

/// Whether some units can share a core, and with what setting.
struct Fit {
  Setting setting{};
  Failure failure{};  ///< Of the setting that came nearest.

  [[nodiscard]] bool passes() const { return !failure; }
};

/// Looks for a setting that passes, near the watchdog period `hint` unless that is zero.
Fit fit(const Rules& rules, const UnitList& units, Effort& effort, Duration hint = {});

/// Tests a model at one setting.
Failure test(CoreModel& core, const Setting& setting, Effort& effort);

/// From a setting that passes, the one to run with: what the core has left over becomes headroom.
/// Where there is room for it, `core` is replaced by the model in which its event tasks catch up.
Setting with_headroom(CoreModel& core, Setting setting, Effort& effort);

/// The units under the textbook model.
Workload ideal_workload(const UnitList& units);

}  // namespace takt
