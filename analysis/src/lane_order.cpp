#include <set>

#include <takt/detail/lane_order.hpp>

#include "arithmetic.hpp"

namespace takt::detail {
namespace {

/// Under `lanes: per-core` the planner chooses the lanes, so any two tasks that can share a core count.
bool may_share_lane_and_period(const TaskSet& set, const Task& a, const Task& b) {
  if (a.is_event() || b.is_event() || a.get_exact_period() != b.get_exact_period()) return false;
  if (!a.lane.empty() || !b.lane.empty()) return a.lane == b.lane;
  return set.platform.lanes == Lanes::per_core && !a.is_measured() && !b.is_measured() &&
         (!a.core || !b.core || a.core == b.core);
}

/// For each task, the tasks that have to run after it.
std::vector<std::vector<std::size_t>> find_lane_successors(const TaskSet& set) {
  std::vector<std::vector<std::size_t>> successors(set.tasks.size());
  for (const std::vector<std::size_t>& chain : chain_tasks(set)) {
    for (auto later = chain.begin(); later != chain.end(); ++later) {
      // A chain that returns to a task reaches that task's next job.
      if (std::find(chain.begin(), later, *later) != later) continue;
      for (auto earlier = chain.begin(); earlier != later; ++earlier) {
        if (may_share_lane_and_period(set, set.tasks[*earlier], set.tasks[*later]))
          successors[*earlier].push_back(*later);
      }
    }
  }
  return successors;
}

/// Kahn's algorithm, which takes the lowest index where it has a choice, and also to break a cycle.
std::vector<std::size_t> sort_topologically(const std::vector<std::vector<std::size_t>>& successors) {
  std::vector<std::size_t> predecessor_counts(successors.size());
  for (const std::vector<std::size_t>& tasks : successors) {
    for (const std::size_t task : tasks) ++predecessor_counts[task];
  }
  std::set<std::pair<bool, std::size_t>> remaining;  // Whether it has a predecessor left, and the task.
  for (std::size_t task = 0; task < successors.size(); ++task)
    remaining.emplace(predecessor_counts[task] > 0, task);
  std::vector<std::size_t> order;
  while (!remaining.empty()) {
    order.push_back(remaining.extract(remaining.begin()).value().second);
    for (const std::size_t task : successors[order.back()]) {
      if (--predecessor_counts[task] == 0 && remaining.erase({true, task}) > 0)
        remaining.emplace(false, task);
    }
  }
  return order;
}

/// From a release of `from` to the first release of `to` that is not before it. They have the same period.
Duration get_phase_difference(const Task& from, const Task& to) {
  const auto [span, count] = from.get_exact_period();
  const Wide remainder = Wide{(to.offset - from.offset).count()} * count % span.count();
  return saturate((remainder + span.count()) % span.count() / count);
}

}  // namespace

std::vector<LaneOrderKey> get_lane_order_keys(const TaskSet& set) {
  std::vector<LaneOrderKey> keys;
  keys.reserve(set.tasks.size());
  for (const Task& task : set.tasks) keys.push_back({task.relative_deadline(), keys.size()});
  if (set.chains.empty()) return keys;

  const auto successors = find_lane_successors(set);
  const std::vector<std::size_t> order = sort_topologically(successors);
  for (std::size_t rank = 0; rank < order.size(); ++rank) keys[order[rank]].rank = rank;
  for (auto task = order.rbegin(); task != order.rend(); ++task) {
    LaneOrderKey& key = keys[*task];
    for (const std::size_t next : successors[*task]) {
      if (keys[next].rank < key.rank) continue;
      key.deadline = std::min(key.deadline,
                              get_phase_difference(set.tasks[*task], set.tasks[next]) + keys[next].deadline);
    }
  }
  return keys;
}

}  // namespace takt::detail
