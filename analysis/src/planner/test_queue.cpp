#include <takt/fixed_priority.hpp>

#include "planner/core_tests.hpp"

namespace takt {
namespace {

/// Under EDF a server comes before the queue only with a deadline within the queue's period, so it is no
/// more than that ahead of its rate. Other kinds of lane could make it fall behind and then catch up.
bool meets_only_servers(const CoreModel& core) {
  return core.rules.scheduler != Scheduler::fifo && core.shared_locks == 0 &&
         core.servers() + 1 == std::ssize(core.lanes);
}

/// A server's `load`, as the queue meets it.
Interference limit_to_rate(const CoreModel& core, const Interference& load, const LaneModel& queue) {
  if (queue.reservation.period >= load.period || !meets_only_servers(core)) return load;
  const Duration ahead = queue.reservation.period + core.watchdog.period;
  return {scale(load.work, kLeastPeriod.count(), load.period.count()), kLeastPeriod, ahead, load.once};
}

Interference get_lane_interference(const CoreModel& core, const LaneModel& other, bool honest) {
  const auto& [runtime, deadline, period] = other.reservation;
  honest = honest && other.kind != Lane::Kind::server;
  return {.work = honest ? other.need : runtime,
          .period = period,
          .jitter = deadline + core.rules.latency +
                    (core.rules.scheduler == Scheduler::fifo && other.kind == Lane::Kind::server
                         ? core.watchdog.period
                         : 0ns),
          .once = honest ? 0ns : core.overshoot() + other.longest_hold};
}

}  // namespace

Workload queue_workload(const CoreModel& core, const LaneModel& lane, bool honest) {
  const Rules& rules = core.rules;
  Workload workload{.preemptive = false, .start_delay = rules.latency};
  for (const Unit* unit : lane.units) {
    for (const Unit::Job& job : unit->jobs) {
      workload.loads.push_back(job.load);
      workload.loads.back().work += lane.lock_costs + (job.sleeps > 0 ? lane.blocking : 0ns);
    }
  }

  // A busy lane does not sleep, so it pays for one wake-up of its own, however many jobs follow.
  const Duration once =
      lane.blocking + rules.overhead * (lane.listens() ? 3 : 1) + rules.interrupt() * core.ordinary_threads();
  workload.above.push_back({.work = rules.overhead, .period = rules.kernel.tick, .once = once});
  if (core.watchdog.period > 0ns) {
    workload.above.push_back(core.watchdog_load());
    workload.above.back().work += rules.preemption();
  }
  for (const LaneModel& other : core.lanes) {
    if (&other == &lane) continue;
    if (other.priority >= lane.priority)
      workload.above.push_back(limit_to_rate(core, get_lane_interference(core, other, honest), lane));
    for (const Duration gap : other.wakeup_gaps)
      workload.above.push_back({rules.preemption(), gap, rules.latency});
  }
  if (core.may_run_fair_server([&](const LaneModel& other) { return honest || &other == &lane; }))
    workload.above.push_back(limit_to_rate(core, core.get_fair_server_load(), lane));
  if (lane.listens() && workload.loads.size() > 1) {
    // A wait for descriptors has only a relative timeout, so a preemption just before it is slept again.
    Effort brief{10'000 * std::ssize(workload.above)};
    workload.start_delay +=
        fixed_priority_response(1ns, workload.above, kLongestDuration, brief).value_or(kLongestDuration);
  }
  return workload;
}

}  // namespace takt
