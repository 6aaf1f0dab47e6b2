#pragma once

#include <vector>

#include <takt/task_set.hpp>

namespace takt::detail {

/// A lane runs its ready jobs by release + `deadline`, and breaks ties by `rank`.
struct LaneOrderKey {
  Duration deadline{};  ///< Relative. At most the task's own, against which its misses are still counted.
  std::size_t rank = 0;
};

/// One key for each task. They are the tasks' deadlines and the file's order, except that periodic tasks with
/// the same lane and period run in the order of their chains: the earlier one inherits the deadline of the
/// later (Chetto, Silly and Bouchentouf, 1990). Where chains contradict each other, the file's order decides.
std::vector<LaneOrderKey> get_lane_order_keys(const TaskSet& set);

}  // namespace takt::detail
