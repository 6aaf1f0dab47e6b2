#include <map>

#include <takt/advice.hpp>
#include <takt/edf.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

/// At every deadline up to the horizon, or on an even grid where those are too many to draw.
DemandCurve trace(const Workload& workload, Duration horizon) {
  constexpr std::int64_t kMostPoints = 400;
  std::vector<Duration> intervals{horizon};
  for (const Load& load : workload.loads) {
    for (Duration at = load.deadline; at < horizon && std::ssize(intervals) <= kMostPoints;
         at += load.period) {
      intervals.push_back(at);
    }
  }
  if (std::ssize(intervals) > kMostPoints) {
    intervals.clear();
    for (std::int64_t step = 1; step <= kMostPoints; ++step)
      intervals.push_back(scale(horizon, step, kMostPoints));
  }
  std::ranges::sort(intervals);
  DemandCurve curve;
  for (const Duration interval : intervals) curve.points.emplace_back(interval, demand(workload, interval));
  return curve;
}

}  // namespace

std::vector<DemandCurve> demand_curves(const TaskSet& set, const Plan& plan) {
  std::map<std::optional<int>, Workload> workloads;
  for (std::size_t index = 0; index < set.tasks.size(); ++index) {
    const Task& task = set.tasks[index];
    const Duration work = task.is_measured() ? 0ns : std::min(task.wcet, 100 * task.period);
    workloads[plan.lanes[plan.tasks[index].lane].core].loads.push_back(
        {work, task.relative_deadline(), task.least_gap()});
  }
  for (std::size_t index = 0; index < set.servers.size(); ++index) {
    const ServerSpec& server = set.servers[index];
    workloads[plan.lanes[plan.servers[index].lane].core].loads.push_back(
        {server.budget, server.period, server.period, 0ns, true});
  }
  std::vector<DemandCurve> curves;
  for (auto& [core, workload] : workloads) {
    // Far enough to show most of the tasks, and an overload if there is one.
    std::ranges::sort(workload.loads, {}, &Load::deadline);
    Duration horizon = 2 * workload.loads[workload.loads.size() * 3 / 4].deadline;
    const auto overload = std::ranges::find(plan.overloads, core, &Overload::core);
    if (overload != plan.overloads.end() && overload->kind == Overload::Kind::demand)
      horizon = 3 * overload->interval;
    curves.push_back(trace(workload, std::min(horizon, kLongestDuration)));
    curves.back().core = core;
    curves.back().cores = core ? 1 : static_cast<int>(plan.cores.size());
  }
  return curves;
}

}  // namespace takt
