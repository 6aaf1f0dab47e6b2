#pragma once

#include <takt/locks.hpp>

#include "arithmetic.hpp"

namespace takt {

/// The set with every job's CPU time multiplied by `numerator` / `denominator`.
inline TaskSet scaled(TaskSet set, Wide numerator, Wide denominator) {
  const auto apply = [&](Duration& time) {
    time = std::min(scale(time, numerator, denominator), kLongestDuration);
  };
  for (Task& task : set.tasks) {
    if (!task.is_measured()) {
      apply(task.wcet);
      cap_sections(task.locks, task.wcet);
    }
    if (!task.work) continue;
    apply(task.work->least);
    apply(task.work->most);
  }
  return set;
}

/// Leaves every core to the planner.
inline void unpin(TaskSet& set) {
  for (Task& task : set.tasks) task.core.reset();
  for (ServerSpec& server : set.servers) server.core.reset();
}

/// The wcet's share of the set's cores.
inline Share mean_utilization(const TaskSet& set) {
  Share total = 0;
  for (const Task& task : set.tasks) {
    if (!task.is_measured()) total += std::min(share(task.wcet, task.period), 1024 * kWhole);
  }
  return total / std::ssize(cores_of(set));
}

}  // namespace takt
