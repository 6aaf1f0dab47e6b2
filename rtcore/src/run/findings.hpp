#pragma once

#include <set>

#include "run/lane_runner.hpp"

namespace takt {

/// What was done to a run from outside.
struct Disturbances {
  std::vector<std::string> host_changes;  ///< `HostMonitor`'s notes.
  std::uint64_t stop_count = 0;           ///< `StopDetector`'s count.
};

/// Says which of the plan's assumptions a run broke, whose fault that was, and what to do.
void add_findings(const Stage& stage, const LaneRunners& lanes, const Disturbances& disturbances,
                  Report& report);

/// Finds threads that jobs have started. Those inherit a lane's name and core, and are outside the plan.
class StrayThreads {
 public:
  /// Call before the first release.
  StrayThreads();

  /// Returns a note for each lane that is found to have started one for the first time.
  std::vector<std::string> look(const LaneRunners& lanes);

 private:
  std::set<pid_t> known_;
  std::set<std::string> reported_;
};

}  // namespace takt
