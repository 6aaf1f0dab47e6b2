#include "planner/gpu_plan.hpp"

#include <fmt/format.h>

#include <takt/edf.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

/// Beyond this the planner would take long, only to find that the wake-ups do not fit.
constexpr std::int64_t kMostSleeps = 20'000;

Duration without_gpu(const Task& task) { return (task.is_measured() ? 0ns : task.wcet) + task.waits; }

/// Names the longest request of another task, if that alone is more than `victim` has to spare.
std::string blame_request(const TaskSet& set, const std::vector<std::size_t>& tasks, std::size_t victim) {
  const Task& task = set.tasks[victim];
  const auto piece = [&](std::size_t index) {
    return index == victim ? 0ns : GpuClaim::of(set.tasks[index]).piece;
  };
  const std::size_t culprit = std::ranges::max(tasks, {}, piece);
  if (piece(culprit) <=
      std::max(task.relative_deadline() - without_gpu(task) - GpuClaim::of(task).budget, 0ns))
    return "";
  return fmt::format("a request of {} takes {} and can't be preempted, which is more than {} can wait",
                     set.tasks[culprit].name, to_string(piece(culprit)), task.name);
}

/// Even a device that could be preempted anywhere, at no cost, would need this test to pass.
std::optional<Overload> test_gpu_demand(const TaskSet& set, const std::vector<std::size_t>& tasks) {
  Workload workload;
  for (const std::size_t index : tasks) {
    const GpuClaim claim = GpuClaim::of(set.tasks[index]);
    workload.loads.push_back({claim.budget, claim.deadline, set.tasks[index].period});
  }
  Effort effort{Effort::kDefault / 1000};
  const DemandResult result = demand_test(workload, effort);
  if (result.verdict != Verdict::unschedulable) return std::nullopt;
  Overload overload{
      .interval = result.interval, .demand = result.demand, .supply = result.interval, .is_on_gpu = true};
  overload.reason = fmt::format("the budgets add up to {:.0f}% of the device", 100 * utilization(workload));
  const std::size_t shortest =
      std::ranges::min(tasks, {}, [&](std::size_t index) { return set.tasks[index].relative_deadline(); });
  if (const std::string blame = blame_request(set, tasks, shortest); !blame.empty())
    overload.reason += "; and " + blame;
  for (const std::size_t index : tasks) {
    if (set.tasks[index].relative_deadline() <= result.interval) overload.tasks.push_back(index);
  }
  return overload;
}

}  // namespace

GpuPlan plan_gpu(const TaskSet& set, const AnalysisOptions& options) {
  const std::vector<std::size_t> tasks = gpu_tasks(set);
  GpuPlatform platform = set.platform.gpu;
  if (options.ideal) platform.overhead = platform.preemption = 0ns;
  std::vector<GpuClaim> claims;
  claims.reserve(tasks.size());
  for (const std::size_t index : tasks) claims.push_back(GpuClaim::of(set.tasks[index]));

  GpuPlan plan{.waits = std::vector<GpuWait>(set.tasks.size())};
  if (const auto overload = test_gpu_demand(set, tasks)) plan.overloads.push_back(*overload);
  const bool is_overloaded = plan.is_hopeless = !plan.overloads.empty();
  for (std::size_t place = 0; place < tasks.size() && !is_overloaded; ++place) {
    const Task& task = set.tasks[tasks[place]];
    const Duration deadline = task.relative_deadline();
    GpuWait& wait = plan.waits[tasks[place]] = gpu_wait(claims, place, platform);
    const Duration spare = deadline - without_gpu(task) - wait.time;
    if (spare < 0ns || wait.sleeps > kMostSleeps) {
      plan.overloads.push_back({.kind = spare < 0ns ? Overload::Kind::gpu_wait : Overload::Kind::undecided,
                                .interval = deadline,
                                .demand = deadline - spare,
                                .supply = deadline,
                                .tasks = {tasks[place]},
                                .is_on_gpu = true});
      plan.overloads.back().reason = spare < 0ns
                                         ? blame_request(set, tasks, tasks[place])
                                         : "it may have to wait for too many GPU requests of faster tasks";
      plan.is_hopeless = plan.is_hopeless || without_gpu(task) - task.waits + claims[place].budget > deadline;
    }
    constexpr std::int64_t kSleepsAQuarter = 8;
    wait = {wait.time + spare / 4 * options.gpu_room, wait.sleeps + kSleepsAQuarter * options.gpu_room};
  }
  for (std::size_t place = 0; place < tasks.size() && !plan.overloads.empty(); ++place)
    plan.waits[tasks[place]] =
        options.ideal ? GpuWait{} : GpuWait{claims[place].budget, claims[place].pieces};
  return plan;
}

}  // namespace takt
