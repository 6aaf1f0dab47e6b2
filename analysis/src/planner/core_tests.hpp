#pragma once

#include "planner/core_model.hpp"

/// The test of each scheduler. A test assumes that every lane may use its whole budget and overshoot it. A
/// bound assumes that all tasks keep to their wcet, and counts from the lane's wake-up.
namespace takt {

/// Empty if the test passed. `tasks` and `core` are filled in only for the failure that is reported.
using Failure = std::optional<Overload>;
using Bounds = std::vector<Duration>;  ///< For each lane of the model; unused for queued lanes.

/// Raises the runtime of lanes that sleep, so it changes the model.
Failure test_deadline(CoreModel& core, Effort& effort);
Bounds bound_deadline(const CoreModel& core, Effort& effort);
Workload reserved_demand(const CoreModel& core);

Failure test_fifo(const CoreModel& core, Effort& effort);
Bounds bound_fifo(const CoreModel& core, Effort& effort);

Failure test_global(const CoreModel& core, Effort& effort);
Bounds bound_global(const CoreModel& core, Effort& effort);

/// The jobs of a queued lane, in the order of its units, below all else on the core. With `honest`, the other
/// lanes keep to their wcet.
Workload queue_workload(const CoreModel& core, const LaneModel& lane, bool honest);

/// A job's bound, given the bound within one period of its reservation.
inline Duration over_all_periods(const LaneModel& lane, Duration bound) {
  bound += lane.reservation.period * (lane.periods_per_job - 1);
  return lane.stretches == 0 ? bound
                             : (bound + lane.gate_wait) * lane.stretches + lane.units.front()->frame.sleep;
}

inline Failure failure_of(const DemandResult& result) {
  if (result.verdict == Verdict::schedulable) return std::nullopt;
  if (result.verdict == Verdict::unknown) return Overload{.kind = Overload::Kind::undecided};
  return Overload{.interval = result.interval, .demand = result.demand, .supply = result.interval};
}

}  // namespace takt
