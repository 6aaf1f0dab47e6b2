#include "planner/placement.hpp"

#include "planner/lock_placement.hpp"

namespace takt {
namespace {

/// Global EDF on one core, or with a core for each lane, is EDF on each core alone.
bool needs_global_test(const std::vector<Unit>& units, std::size_t cores) {
  const auto lanes = std::ranges::count_if(units, [](const Unit& unit) { return !unit.measured; });
  const bool all_pooled = std::ranges::all_of(units, [](const Unit& u) { return u.pooled || u.measured; });
  return cores > 1 && std::cmp_greater(lanes, cores) && !all_pooled;
}

Placement place_under(const TaskSet& set, Scheduler scheduler, const AnalysisOptions& options,
                      Effort& effort) {
  constexpr std::size_t kUnitCost = 100;
  Placement placement{.rules = rules_for(set, scheduler, options.ideal)};
  if (!gpu_tasks(set).empty()) placement.rules.gpu = std::make_shared<GpuPlan>(plan_gpu(set, options));
  placement.units = make_units(set, placement.rules);
  const std::int64_t search = effort.left() / 16;
  effort.spend(kUnitCost * set.tasks.size());
  std::vector<int> cores = cores_of(set);
  if (scheduler == Scheduler::global && needs_global_test(placement.units, cores.size())) {
    placement.rules.cores = static_cast<int>(cores.size());
    cores = {0};
  }
  placement.packing = pack(placement.rules, placement.units, cores, effort, search);
  if (scheduler == Scheduler::none || lock_names(set).empty()) return placement;
  return place_with_locks(set, std::move(placement), effort, search);
}

/// The textbook model counts sleep as work and jitter as a shorter period, and tries few placements of locks.
/// That proves nothing if only those make it fail.
void doubt(TaskSet set, Placement& placement, Effort& effort) {
  bool exact = true;
  for (Task& task : set.tasks) {
    exact = exact && !task.may_sleep() && task.jitter == 0ns;
    task.waits = task.jitter = 0ns;
    task.gpu.reset();
  }
  if (cores_of(set).size() > 1 && !lock_names(set).empty()) {
    exact = false;
    for (Task& task : set.tasks) task.locks.clear();
    for (ServerSpec& server : set.servers) server.locks.clear();
  }
  if (!exact && place_under(set, placement.rules.scheduler, {.ideal = true}, effort).packing.verdict !=
                    Verdict::unschedulable)
    placement.packing.verdict = Verdict::unknown;
}

/// Under `none` nothing is promised, so only a set that fails the textbook model is refused.
void relax(const TaskSet& set, Packing& packing, Effort& effort) {
  Placement textbook = place_under(set, Scheduler::deadline, {.ideal = true}, effort);
  if (textbook.packing.verdict == Verdict::unschedulable) doubt(set, textbook, effort);
  if (textbook.packing.verdict == Verdict::unschedulable) return;
  packing.verdict = Verdict::schedulable;
  for (Bin& bin : packing.bins) bin.fit.failure.reset();
}

}  // namespace

std::vector<Scheduler> candidate_schedulers(const TaskSet& set, bool ideal) {
  const Scheduler chosen = set.platform.scheduler;
  if (chosen != Scheduler::automatic) {
    return {ideal && chosen != Scheduler::global ? Scheduler::deadline : chosen};
  }
  std::vector<Scheduler> schedulers{Scheduler::deadline};
  if (!ideal) schedulers.push_back(Scheduler::fifo);
  if (named_cores(set).empty()) schedulers.push_back(Scheduler::global);
  return schedulers;
}

Placement place(const TaskSet& set, const AnalysisOptions& options, std::int64_t& spent) {
  std::optional<Placement> first;
  for (const Scheduler scheduler : candidate_schedulers(set, options.ideal)) {
    // On one core, `global` passes nothing that `deadline` does not.
    if (first && scheduler == Scheduler::global && first->packing.bins.size() == 1) break;
    Effort effort{scheduler == Scheduler::global && first ? options.effort / 8 : options.effort};
    spent += effort.left();
    Placement placement = place_under(set, scheduler, options, effort);
    if (scheduler == Scheduler::none && !placement.cores_pass()) relax(set, placement.packing, effort);
    if (options.ideal && placement.packing.verdict == Verdict::unschedulable) doubt(set, placement, effort);
    spent -= effort.left();
    if (placement.passes() && may_chains_fail(set)) {
      constexpr std::int64_t kPlanCost = 4000;
      spent += kPlanCost * std::ssize(set.tasks);
      // The cores and the GPU pass, so only a chain can cause an overload.
      for (const Overload& overload : make_plan(set, placement, options).overloads)
        placement.chain_ratio = std::max(placement.chain_ratio, share(overload.demand, overload.supply));
    }
    if (placement.is_admitted()) return placement;
    // Where only a chain or the GPU is in the way, that is what the user should hear.
    const auto failures = [](const Placement& tried) {
      return std::ranges::count_if(tried.packing.bins, [](const Bin& bin) { return !bin.fit.passes(); });
    };
    const bool blames_fewer = first && !placement.gpu_holds() && scheduler != Scheduler::global &&
                              failures(placement) < failures(*first);
    const bool has_faster_chains = first && placement.passes() && placement.chain_ratio < first->chain_ratio;
    if (!first || (placement.cores_pass() && !first->cores_pass()) || blames_fewer || has_faster_chains)
      first = std::move(placement);
  }
  return std::move(first).value_or(Placement{});
}

Plan analyze(const TaskSet& set, const AnalysisOptions& options) {
  validate(set);
  std::int64_t spent = 0;
  return make_plan(set, place(set, options, spent), options);
}

}  // namespace takt
