// Why a plan is not admitted: which scheduler came nearest, and which parts of the set make it fail.

#include <cmath>

#include "advice/prober.hpp"
#include "scaled.hpp"

namespace takt {
namespace {

bool has_core_overload(const Plan& plan) {
  return std::ranges::any_of(plan.overloads,
                             [](const Overload& overload) { return !overload.chain && !overload.is_on_gpu; });
}

void remove_cause(TaskSet& set, RefusalCause cause) {
  if (cause == RefusalCause::overhead) set.platform.latency = set.platform.overhead = 0ns;
  for (Task& task : set.tasks) {
    if (cause == RefusalCause::releases) task.lead = task.max_shift = 0ns;
    if (cause == RefusalCause::locks) task.locks.clear();
    if (cause == RefusalCause::waits) {
      task.waits = 0ns;
      task.gpu.reset();
    }
    if (cause == RefusalCause::events) {
      task.trigger = Trigger::periodic;
      task.jitter = 0ns;
      task.timeout.reset();
    }
  }
  for (ServerSpec& server : set.servers) {
    if (cause == RefusalCause::locks) server.locks.clear();
  }
}

/// Removes every cause, and then restores each one with which the set still passes. `overhead` is restored
/// first, since every set has it and it enters the cost of all the others.
std::vector<RefusalCause> find_causes(TaskSet set, const AnalysisOptions& options) {
  set.chains.clear();
  Prober prober{options, set.tasks.size()};
  const auto passes_without = [&](const std::vector<RefusalCause>& causes) {
    TaskSet reduced = set;
    for (const RefusalCause cause : causes) remove_cause(reduced, cause);
    prober.renew();
    return prober.admits(reduced);
  };
  std::vector all_causes{RefusalCause::overhead, RefusalCause::releases, RefusalCause::waits,
                         RefusalCause::events, RefusalCause::locks};
  std::erase_if(all_causes, [&](RefusalCause cause) {
    TaskSet reduced = set;
    remove_cause(reduced, cause);
    return reduced == set;
  });
  if (!passes_without(all_causes)) return {RefusalCause::kernel_limits};
  std::vector<RefusalCause> causes = all_causes;
  for (const RefusalCause cause : all_causes) {
    std::vector<RefusalCause> fewer_causes = causes;
    std::erase(fewer_causes, cause);
    if (passes_without(fewer_causes)) causes = std::move(fewer_causes);
  }
  return causes;
}

}  // namespace

Plan analyze_nearest(const TaskSet& set, const AnalysisOptions& options) {
  // A later candidate must admit this many percent more than an earlier one to be the nearer.
  constexpr int kTolerancePercent = 2;
  Plan plan = analyze(set, options);
  const std::vector<Scheduler> schedulers = candidate_schedulers(set);
  if (plan.admitted || options.ideal || schedulers.size() == 1 || !has_core_overload(plan)) return plan;

  Prober prober{options, set.tasks.size()};
  const std::optional<double> factor = find_scale(set, false, prober);
  if (!factor) return plan;
  TaskSet reduced = scaled(set, Wide{std::llround(*factor * 1e6)} * (100 - kTolerancePercent), 100'000'000);
  for (const Scheduler scheduler : schedulers) {
    reduced.platform.scheduler = scheduler;
    prober.renew();
    if (!prober.admits(reduced)) continue;
    if (scheduler == plan.scheduler) break;
    TaskSet pinned = set;
    pinned.platform.scheduler = scheduler;
    // `global` gets more effort when it is named than under `auto`, so this plan can be admitted.
    if (Plan nearest = analyze(pinned, options); !nearest.admitted) return nearest;
    break;
  }
  return plan;
}

void diagnose_refusal(const TaskSet& set, const Plan& plan, const AnalysisOptions& options, Advice& advice) {
  if (plan.ideal) return;
  std::int64_t spent = 0;
  const Placement ideal = place(set, {.ideal = true, .effort = options.effort / 8}, spent);
  // The textbook model's bounds on chains and GPU waits are not exact, so their failure proves nothing.
  const bool is_undecided = ideal.cores_pass() && !ideal.is_admitted();
  advice.ideal_verdict = is_undecided ? Verdict::unknown : ideal.packing.verdict;
  if (ideal.rules.gpu && ideal.rules.gpu->is_hopeless) advice.ideal_verdict = Verdict::unschedulable;
  if (advice.ideal_verdict != Verdict::unschedulable && has_core_overload(plan))
    advice.causes = find_causes(set, options);
}

}  // namespace takt
