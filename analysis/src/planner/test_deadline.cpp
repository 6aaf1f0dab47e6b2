#include "planner/core_tests.hpp"

namespace takt {
namespace {

/// The least of interval − demand over the intervals that hold one of the lane's deadlines; zero if none.
Duration least_slack(const Workload& workload, const Reservation& lane, Effort& effort) {
  const Duration most = lane.deadline - demand(workload, lane.deadline);
  const auto holds = [&](Duration margin) {
    return demand_test(workload, effort, lane.deadline, margin).verdict == Verdict::schedulable;
  };
  if (most <= 0ns) return 0ns;
  return holds(most) ? most : bisect(0ns, most, lane.deadline / 512 + 1ns, holds);
}

bool is_cut_on_waking(const LaneModel& lane) {
  return lane.sleep > 0ns || (lane.gate != 0 && lane.kind == Lane::Kind::framed && lane.stretches == 0);
}

void add_sections(const CoreModel& core, Workload& workload) {
  for (const LaneModel& lane : core.lanes) {
    if (lane.blocking > 0ns) workload.sections.push_back({lane.blocking, lane.reservation.deadline});
  }
}

/// When a job wakes midway, the kernel cuts its runtime to runtime × (time left) / deadline. By then it has
/// lost its sleep, and up to deadline − runtime − slack to other lanes. So with `work` still to do, it needs
///   runtime × (runtime + slack − sleep) ≥ work × deadline.
/// It may meet the gate once more after each sleep. A job that only waits at the gate has lost no more than
/// that. Each lane's runtime changes the others' slack, hence the rounds.
Failure reserve_for_sleep(CoreModel& core, Effort& effort) {
  constexpr int kMostRounds = 12;
  std::vector<Duration> work;
  work.reserve(core.lanes.size());
  // The kernel compares in units of 1024 ns.
  for (const LaneModel& lane : core.lanes) work.push_back(lane.reservation.runtime + kLeastRuntime);

  for (int round = 0; round < kMostRounds; ++round) {
    if (round > 0) core.time_sections(effort);
    const Workload workload = reserved_demand(core);
    if (Failure failure = failure_of(demand_test(workload, effort))) return failure;
    bool settled = true;
    for (std::size_t i = 0; i < core.lanes.size(); ++i) {
      LaneModel& lane = core.lanes[i];
      if (!is_cut_on_waking(lane)) continue;
      auto& [runtime, deadline, period] = lane.reservation;
      const Duration awake =
          lane.sleep == 0ns && !lane.fluid
              ? deadline - lane.gate_wait
              : runtime + least_slack(workload, lane.reservation, effort) - lane.sleep -
                    scale(lane.gate_wait, std::max<std::int64_t>(lane.most_sleeps(), 1), 1);
      if (awake < work[i]) {
        return Overload{.interval = deadline, .demand = deadline + work[i] - awake, .supply = deadline};
      }
      const Duration needed = scale(work[i], deadline.count(), awake.count());
      if (needed <= runtime) continue;
      runtime = std::min(needed + needed / 128, deadline);
      settled = false;
    }
    if (settled) return std::nullopt;
  }
  return Overload{.kind = Overload::Kind::undecided};
}

}  // namespace

/// The kernel collects an overshoot as debt, so each lane's counts once however long the interval.
Workload reserved_demand(const CoreModel& core) {
  Workload workload;
  workload.loads.reserve(core.lanes.size());
  for (const LaneModel& lane : core.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    workload.loads.push_back({runtime, deadline, period, core.overshoot(), lane.fluid});
  }
  if (core.may_run_fair_server()) {
    const auto& [runtime, deadline, period] = kFairServer;
    workload.loads.push_back({runtime, deadline, period, core.get_fair_server_load().once, true});
  }
  if (core.watchdog.period > 0ns) workload.above.push_back(core.watchdog_load());
  add_sections(core, workload);
  return workload;
}

Failure test_deadline(CoreModel& core, Effort& effort) {
  Failure failure = std::ranges::any_of(core.lanes, is_cut_on_waking)
                        ? reserve_for_sleep(core, effort)
                        : failure_of(demand_test(reserved_demand(core), effort));
  if (failure && failure->kind == Overload::Kind::demand && core.may_run_fair_server())
    failure->reason =
        "the core can be busy for over 94% of a second, so that includes the 5% that Linux gives to ordinary "
        "threads";
  return failure;
}

Bounds bound_deadline(const CoreModel& core, Effort& effort) {
  // While all keep to their wcet, these wake only at the start of a frame.
  const auto is_sporadic = [](const LaneModel& lane) {
    return lane.kind == Lane::Kind::framed && lane.sleep == 0ns && lane.stretches == 0;
  };
  Workload honest{.above = {core.watchdog_load()}};
  for (const LaneModel& lane : core.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    if (is_sporadic(lane)) {
      honest.loads.push_back({lane.periods_per_job > 1 ? runtime : lane.need, deadline, period});
    } else if (lane.kind == Lane::Kind::server) {
      honest.above.push_back({runtime, period, deadline, core.overshoot()});
    } else if (lane.stretches > 0 && lane.periods_per_job == 1) {
      const Frame& frame = lane.units.front()->frame;
      honest.above.push_back({lane.need * lane.stretches, frame.length, frame.window});
    } else {
      honest.above.push_back({lane.need, period, deadline});
    }
  }
  if (core.may_run_fair_server([](const LaneModel& /*lane*/) { return true; }))
    honest.above.push_back(core.get_fair_server_load());
  add_sections(core, honest);
  const auto responses = response_times(honest, effort);
  const Workload reserved = reserved_demand(core);

  Bounds bounds;
  for (std::size_t next = 0; const LaneModel& lane : core.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    Duration bound = is_sporadic(lane) ? responses[next++].value_or(deadline) : deadline;
    if (lane.kind == Lane::Kind::framed && honest.above.size() > 1) {
      const Duration held_up = deadline - runtime - least_slack(reserved, lane.reservation, effort);
      bound = std::min(bound, (lane.periods_per_job > 1 ? runtime : lane.need) + lane.sleep + held_up +
                                  (lane.sleep > 0ns ? lane.gate_wait * lane.most_sleeps() : 0ns));
    }
    bounds.push_back(over_all_periods(lane, std::min(bound, deadline)));
  }
  return bounds;
}

}  // namespace takt
