#pragma once

#include <takt/place.hpp>

namespace takt::placement {

/// The executors that run these jobs' task sets on a host with that many cores, each on the fewest cores of
/// its own that the analysis admits. Empty if they don't fit.
std::optional<std::vector<Program>> plan_programs(const Cluster& cluster,
                                                  const std::vector<std::size_t>& jobs, int cores);

/// The cores that its tasks and servers would fill with no overhead.
double utilization_of(const TaskSet& set);

}  // namespace takt::placement
