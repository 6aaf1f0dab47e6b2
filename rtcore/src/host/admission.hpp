#pragma once

#include <memory>

#include "host/claim.hpp"

namespace takt {

/// A plan that this machine has agreed to run.
struct Admission {
  TaskSet set;  ///< With the choices made that the file left open.
  Plan plan;
  bool has_monitor_task = false;  ///< The last task is takt's own.
  std::vector<std::string> notes{};
  std::unique_ptr<Claim> claim{};
};

struct AdmissionNeeds {
  bool force = false;  ///< A scheduler whose test fails will do.
  /// With no core to spare, the plan gets a task that looks for misses, where one fits.
  bool watch_misses = false;
  bool shares_gpu = false;  ///< The plan leaves room for other processes' GPU tasks, where it can.
};

/// Takes the first scheduler that the set allows, whose test passes and that the machine grants.
Admission admit(const TaskSet& set, const AdmissionNeeds& needs = {});

}  // namespace takt
