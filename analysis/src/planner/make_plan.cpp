#include <fmt/format.h>

#include <takt/global_edf.hpp>

#include "planner/chains.hpp"
#include "planner/lock_plan.hpp"
#include "planner/placement.hpp"

namespace takt {
namespace {

std::vector<std::size_t> tasks_in(const UnitList& units) {
  std::vector<std::size_t> tasks;
  for (const Unit* unit : units) {
    for (const Unit::Job& job : unit->jobs) tasks.push_back(job.task);
  }
  return tasks;
}

/// Turns a placement into a plan, one core at a time.
class PlanWriter {
 public:
  PlanWriter(const TaskSet& set, const Placement& placement, const AnalysisOptions& options)
      : set_{set}, placement_{placement}, rules_{placement.rules}, options_{options}, locks_{set} {}

  Plan write() && {
    plan_.scheduler = rules_.scheduler;
    plan_.ideal = rules_.ideal;
    plan_.admitted = placement_.passes();
    plan_.verdict = verdict();
    plan_.tasks.resize(set_.tasks.size());
    plan_.servers.resize(set_.servers.size());
    for (const Bin& bin : placement_.packing.bins) add_bin(bin);

    std::ranges::sort(plan_.lanes, {}, [&](const Lane& lane) {
      return lane.server ? set_.tasks.size() + *lane.server : lane.tasks.front();
    });
    for (std::size_t index = 0; index < plan_.lanes.size(); ++index) {
      for (const std::size_t task : plan_.lanes[index].tasks) plan_.tasks[task].lane = index;
      if (const auto server = plan_.lanes[index].server) plan_.servers[*server].lane = index;
    }
    std::move(locks_).finish(plan_);
    if (rules_.gpu) add_gpu(*rules_.gpu);
    add_chains(set_, plan_);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] Verdict verdict() const {
    const auto any = [&](auto predicate) { return std::ranges::any_of(set_.tasks, predicate); };
    const Verdict found = placement_.packing.verdict;
    if (found == Verdict::schedulable && (rules_.scheduler == Scheduler::none || any(&Task::is_measured))) {
      return Verdict::unknown;
    }
    return found;
  }

  void add_gpu(const GpuPlan& gpu) {
    for (const std::size_t task : gpu_tasks(set_)) {
      plan_.tasks[task].gpu = gpu.waits[task];
      if (gpu.overloads.empty()) continue;
      for (const std::size_t mate : plan_.lanes[plan_.tasks[task].lane].tasks)
        plan_.tasks[mate].response.reset();
    }
    if (placement_.gpu_holds()) return;
    plan_.overloads.insert(plan_.overloads.begin(), gpu.overloads.begin(), gpu.overloads.end());
    // The textbook model's verdicts are exact, and the bound on a wait is not.
    if (plan_.verdict != Verdict::unschedulable)
      plan_.verdict = rules_.ideal && !gpu.is_hopeless ? Verdict::unknown : Verdict::unschedulable;
  }

  void add_bin(const Bin& bin) {
    const bool pinned = rules_.scheduler != Scheduler::global &&
                        (rules_.scheduler != Scheduler::none || !named_cores(set_).empty());
    core_ = pinned ? std::optional{bin.core} : std::nullopt;
    // Bounds and headroom are refinements with safe fallbacks, so they get less effort than the verdict.
    effort_ = Effort{options_.effort / (rules_.ideal ? 1 : 4) / std::ssize(placement_.packing.bins)};

    Share utilization = 0;
    for (const Unit* unit : bin.units) utilization += unit->utilization;
    const Share reserved = rules_.ideal ? add_ideal_lanes(bin) : add_lanes(bin);
    for (int i = 0; i < rules_.cores; ++i) {
      plan_.cores.push_back(
          {bin.core + i, to_double(utilization) / rules_.cores, to_double(reserved) / rules_.cores});
    }
    if (bin.fit.failure) add_overload(bin, *bin.fit.failure);
  }

  Lane& add_lane(const UnitList& units, Lane::Kind kind, int core) {
    Lane& lane = plan_.lanes.emplace_back(Lane{.tasks = tasks_in(units), .core = core_, .kind = kind});
    lane.server = units.front()->server;
    if (lane.server) {
      lane.name = set_.servers[*lane.server].name;
      return lane;
    }
    std::ranges::sort(lane.tasks);
    const Task& first = set_.tasks[lane.tasks.front()];
    lane.name = rules_.ideal || first.lane.empty() ? first.name : first.lane;
    if (units.front()->pooled) lane.name = fmt::format("core{}", core);
    for (const Unit* unit : units) lane.lead = std::max(lane.lead, unit->lead);
    return lane;
  }

  /// For each unit that is not measured. The exact bounds are for sporadic loads, so with a server they are
  /// those of its budget coming first.
  std::vector<std::optional<Duration>> ideal_responses(Workload workload) {
    const std::size_t count = workload.loads.size();
    std::vector<std::optional<Duration>> responses(count);
    const std::vector<Load> all = std::exchange(workload.loads, {});
    for (const Load& load : all) {
      if (load.fluid) workload.above.push_back({load.work, load.period, load.period - load.work});
      if (!load.fluid) workload.loads.push_back(load);
    }
    if (rules_.cores == 1) {
      const auto found = response_times(workload, effort_);
      for (std::size_t i = 0, next = 0; i < count; ++i)
        responses[i] = all[i].fluid ? std::nullopt : found[next++];
    } else if (workload.above.empty()) {
      if (const auto found = global_response_times(all, rules_.cores, effort_))
        std::ranges::copy(*found, responses.begin());
    }
    return responses;
  }

  Share add_ideal_lanes(const Bin& bin) {
    const auto responses = ideal_responses(ideal_workload(bin.units));
    Share total = 0;
    for (std::size_t next = 0; const Unit* unit : bin.units) {
      Lane& lane = add_lane({unit}, unit->measured ? Lane::Kind::unreserved : Lane::Kind::framed, bin.core);
      if (unit->measured) continue;
      total += unit->utilization;
      std::optional<Duration> response = responses[next++];
      if (unit->server) {
        lane.kind = Lane::Kind::server;
        lane.reservation = {unit->frame.work, unit->frame.window, unit->frame.length};
        lane.absence = absence(lane, 0ns);
        continue;
      }
      const Unit::Job& job = unit->jobs.front();
      if (bin.fit.passes()) response = std::min(response.value_or(kNever), job.load.deadline);
      plan_.tasks[job.task].response = response;
    }
    locks_.add_ideal_core(bin.units, std::span{plan_.lanes}.last(bin.units.size()));
    return total;
  }

  Share add_lanes(const Bin& bin) {
    CoreModel core{rules_, bin.units, bin.fit.setting.queue_shared};
    for (const Unit* unit : core.unreserved) {
      Lane& lane = add_lane({unit}, Lane::Kind::unreserved, bin.core);
      lane.gate = core.shared_locks;
      for (const Unit::Hold& hold : unit->holds) lane.locks |= core.shared_locks & lock_bit(hold.lock);
    }
    const bool reserves = rules_.scheduler != Scheduler::none;
    const bool passes = reserves && bin.fit.passes();
    if (passes) {
      Effort for_headroom = effort_;
      Effort to_confirm{options_.effort};
      test(core, with_headroom(core, bin.fit.setting, for_headroom), to_confirm);
    } else {
      core.apply(bin.fit.setting, effort_);
      blame_ = locks_.blame(core, bin.fit.failure.value_or(Overload{}).interval);
      core.squeeze();
    }

    for (const LaneModel& model : core.lanes) {
      Lane& lane = add_lane(model.units, reserves ? model.kind : Lane::Kind::unreserved, bin.core);
      if (!lane.server) lane.allowance = allowance(core, model);
      lane.section_allowance = section_allowance(core, model);
      if (!reserves) continue;
      lane.gate = model.gate;
      lane.locks = model.locks;
      lane.longest_hold = model.locks != 0 ? model.longest_hold + lane.section_allowance : 0ns;
      lane.need = model.need;
      lane.catches_up = core.rules.catches_up;
      lane.is_tame = model.is_tame() && rules_.scheduler == Scheduler::deadline;
      lane.reservation = model.reservation;
      lane.priority = model.priority;
      lane.absence = absence(lane, core.watchdog.period);
      if (lane.server) {
        lane.wake_gap = rules_.wake_gap(model.reservation.period);
        continue;
      }
      lane.reclaimed = reclaimed_by_each(core, model, lane);
      lane.allowance += core.with_clock_interrupts(lane.reclaimed) - lane.reclaimed;
      const bool has_kernel_phase = model.kind == Lane::Kind::framed && rules_.scheduler != Scheduler::fifo;
      if (has_kernel_phase && model.units.front()->rests) lane.rest = model.reservation.period;
    }
    if (!reserves) return 0;
    if (core.watchdog.period > 0ns) {
      const int priority = rules_.scheduler == Scheduler::fifo ? rules_.priorities.highest : 0;
      plan_.watchdogs.push_back({core_, core.watchdog, priority});
    }
    if (passes) add_bounds(core);
    if (passes) locks_.add_core(core);
    return core.bandwidth();
  }

  [[nodiscard]] Duration absence(const Lane& lane, Duration overshoot) const {
    const auto& [runtime, deadline, period] = lane.reservation;
    const bool reclaims = lane.server && set_.servers[*lane.server].reclaim;
    if ((!reclaims && (lane.gate | lane.locks) == 0) || rules_.scheduler != Scheduler::deadline) return 0ns;
    return period + scale(period, overshoot.count(), runtime.count());
  }

  [[nodiscard]] Duration section_allowance(const CoreModel& core, const LaneModel& lane) const {
    Duration longest{};
    for (const Unit* unit : lane.units) {
      for (const Unit::Hold& hold : unit->holds) longest = std::max(longest, hold.work - hold.spin);
    }
    // What lands on a server is in no budget, so it is taken to be one wake-up of each stream.
    const Duration landings =
        lane.kind == Lane::Kind::server ? 4 * rules_.overhead * std::ssize(core.lanes) : lane.from_others;
    return core.with_clock_interrupts(longest + landings) - longest + 3 * rules_.overhead;
  }

  /// What the lane's longest job can be charged beyond its wcet.
  [[nodiscard]] Duration allowance(const CoreModel& core, const LaneModel& lane) const {
    const std::int64_t wakeups = 2 + lane.most_sleeps() * (rules_.gpu ? 3 : 1) + (lane.listens() ? 1 : 0);
    Duration locking{};
    for (const Unit* unit : lane.units) locking = std::max(locking, unit->locking);
    const Duration own = wakeups * rules_.overhead + rules_.dispatch() + locking + lane.lock_costs;
    if (lane.kind == Lane::Kind::framed)
      return own + scale(lane.need - lane.work, Wide{lane.periods_per_job} * std::max(lane.stretches, 1), 1);
    Duration longest{};
    for (const Unit* unit : lane.units) {
      for (const Unit::Job& job : unit->jobs) longest = std::max(longest, job.load.work);
    }
    return own + core.with_clock_interrupts(longest + lane.from_others) - longest;
  }

  /// A lane's extra budget, less the interrupts that land on it, is split among its tasks that reclaim. In a
  /// queue a longer job would hold up the others, so there it only absorbs overruns.
  [[nodiscard]] Duration reclaimed_by_each(const CoreModel& core, const LaneModel& model,
                                           const Lane& lane) const {
    if (!model.reclaims || model.kind == Lane::Kind::queued) return 0ns;
    const Duration interrupts = core.with_clock_interrupts(model.reclaimed) - model.reclaimed;
    return std::max(model.reclaimed - interrupts, 0ns) /
           std::ranges::count_if(lane.tasks, [&](std::size_t i) { return set_.tasks[i].reclaim; });
  }

  void add_bounds(const CoreModel& core) {
    const auto bound = rules_.cores > 1                      ? bound_global
                       : rules_.scheduler == Scheduler::fifo ? bound_fifo
                                                             : bound_deadline;
    const Bounds bounds = bound(core, effort_);
    for (std::size_t index = 0; index < core.lanes.size(); ++index) {
      const LaneModel& lane = core.lanes[index];
      const std::vector<std::size_t> tasks = tasks_in(lane.units);
      std::vector<std::optional<Duration>> responses(tasks.size(),
                                                     rules_.latency + bounds[index] - lane.lead);
      if (lane.kind == Lane::Kind::queued)
        responses = response_times(queue_workload(core, lane, true), effort_);
      for (std::size_t i = 0; i < tasks.size(); ++i) {
        const Duration deadline = set_.tasks[tasks[i]].relative_deadline();
        plan_.tasks[tasks[i]].response = std::min(responses[i].value_or(deadline), deadline);
      }
    }
  }

  /// The tasks in an overloaded interval are those due within it, and any that can hold those up.
  void add_overload(const Bin& bin, Overload overload) {
    for (const std::size_t index : tasks_in(bin.units)) {
      const Task& task = set_.tasks[index];
      if (task.wcet <= task.relative_deadline()) continue;
      plan_.overloads.push_back({.core = core_,
                                 .interval = task.relative_deadline(),
                                 .demand = task.wcet,
                                 .supply = task.relative_deadline(),
                                 .tasks = {index},
                                 .reason = "its wcet is above its deadline"});
      return;
    }
    if (overload.kind == Overload::Kind::demand && !blame_.empty())
      overload.reason = std::exchange(blame_, "");
    overload.core = rules_.cores > 1 ? std::nullopt : std::optional{bin.core};
    const auto is_due = [&](const Unit* unit) {
      return unit->frame.window - rules_.latency - 1ns <= overload.interval;
    };
    const bool long_run = overload.kind != Overload::Kind::demand || overload.interval == 1s;
    const bool pool_is_due =
        std::ranges::any_of(bin.units, [&](const Unit* u) { return u->pooled && is_due(u); });
    for (const Unit* unit : bin.units) {
      if (unit->server) {
        overload.servers.push_back(*unit->server);
        continue;
      }
      const bool blocks =
          pool_is_due && (!unit->pooled || unit->jobs.front().load.work >= overload.demand - overload.supply);
      const bool due = rules_.ideal ? unit->jobs.front().load.deadline <= overload.interval : is_due(unit);
      const bool counts =
          long_run || due || blocks || unit->frame.sleep > 0ns || (unit->listens && !rules_.ideal);
      if (unit->measured || !counts) continue;
      for (const Unit::Job& job : unit->jobs) overload.tasks.push_back(job.task);
    }
    std::ranges::sort(overload.tasks);
    std::ranges::sort(overload.servers);
    plan_.overloads.push_back(std::move(overload));
  }

  const TaskSet& set_;
  const Placement& placement_;
  const Rules& rules_;
  const AnalysisOptions& options_;
  LockPlanWriter locks_;
  std::string blame_;  ///< Of the present core's failure.
  std::optional<int> core_;
  Effort effort_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const TaskSet& set, const Placement& placement, const AnalysisOptions& options) {
  return PlanWriter{set, placement, options}.write();
}

}  // namespace takt
