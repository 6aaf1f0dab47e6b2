#include <takt/fixed_priority.hpp>

#include "planner/core_tests.hpp"

namespace takt {
namespace {

/// A lane that sleeps or queues can put its work off, which to those below is release jitter (Chen et al.,
/// "Many suspensions, many problems", 2019).
Interference as_interference(const CoreModel& core, const LaneModel& lane, bool honest) {
  const auto& [runtime, deadline, period] = lane.reservation;
  // The watchdog lets a lane finish its section. A server's budget can come at the end of one period and at
  // the start of the next (Strosnider, Lehoczky and Sha, 1995), and a period starts when the watchdog sees
  // it.
  if (lane.kind == Lane::Kind::server)
    return {runtime, period, period - runtime + core.watchdog.period + core.rules.latency,
            core.overshoot() + lane.longest_hold};
  const bool defers = lane.sleep > 0ns || lane.kind == Lane::Kind::queued;
  const Duration early_wakeup = lane.listens() ? 2 * core.rules.overhead : 0ns;
  return {.work = honest ? lane.need : runtime,
          .period = period,
          .jitter = core.rules.latency + (defers ? deadline : 0ns),
          .once = early_wakeup + (honest ? 0ns : core.overshoot() + lane.longest_hold)};
}

/// Asleep, or blocked: once at the start, and once more after each sleep.
Duration time_lost(const LaneModel& lane) {
  return lane.sleep + scale(lane.blocking, 1 + (lane.sleep > 0ns ? lane.most_sleeps() : 0), 1);
}

/// Calls `visit(lane, what runs before it)` for each lane, until it returns false. Lanes of one priority run
/// in order of arrival, so each counts against the others.
template <class Visit>
void for_each_lane(const CoreModel& core, bool honest, Visit visit) {
  std::vector<Interference> sources{core.watchdog_load()};
  sources.front().once += core.unbudgeted_wakeups();
  for (const LaneModel& lane : core.lanes) {
    while (sources.size() <= core.lanes.size() && core.lanes[sources.size() - 1].priority >= lane.priority) {
      sources.push_back(as_interference(core, core.lanes[sources.size() - 1], honest));
    }
    Interference& own = sources[static_cast<std::size_t>(&lane - core.lanes.data()) + 1];
    const Interference kept = std::exchange(own, {.period = kLongestPeriod});
    if (!visit(lane, sources)) return;
    own = kept;
  }
}

/// The kernel stalls a core's FIFO threads when they have been busy for most of a second.
Failure test_busiest_second(const CoreModel& core) {
  // Counting the last moment as all busy spares a whole job of each period that divides the second.
  const Duration window = core.rules.kernel.throttling_period;
  const Duration tail = std::min(core.rules.latency, window);
  Duration busy = tail + core.watchdog_load().within(window);
  for (const LaneModel& lane : core.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    // A queued lane's budget refills evenly, and already holds its burst.
    const Duration work = lane.kind == Lane::Kind::queued
                              ? runtime + scale(runtime, window.count(), period.count())
                              : as_interference(core, lane, false).within(window - tail);
    busy = std::min(busy + work, kNever);
  }
  const Duration allowed = portion(core.rules.get_capacity(), window);
  if (busy <= allowed) return std::nullopt;
  return Overload{.kind = Overload::Kind::capacity, .interval = window, .demand = busy, .supply = allowed};
}

}  // namespace

Failure test_fifo(const CoreModel& core, Effort& effort) {
  Failure failure = test_busiest_second(core);
  if (failure) return failure;
  for_each_lane(core, false, [&](const LaneModel& lane, const std::vector<Interference>& higher) {
    if (lane.kind == Lane::Kind::queued) return true;
    const Duration deadline = lane.reservation.deadline;
    const Duration work = lane.reservation.runtime + time_lost(lane);
    Duration by_deadline = work;
    for (const Interference& source : higher) by_deadline += source.within(deadline);
    effort.spend(higher.size());
    if (by_deadline <= deadline || fixed_priority_response(work, higher, deadline, effort)) return true;
    failure =
        failure_of({effort.is_spent() ? Verdict::unknown : Verdict::unschedulable, deadline, by_deadline});
    return false;
  });
  return failure;
}

Bounds bound_fifo(const CoreModel& core, Effort& effort) {
  Bounds bounds;
  for_each_lane(core, true, [&](const LaneModel& lane, const std::vector<Interference>& higher) {
    const Duration deadline = lane.reservation.deadline;
    bounds.push_back(
        fixed_priority_response(lane.need + time_lost(lane), higher, deadline, effort).value_or(deadline));
    return true;
  });
  return bounds;
}

}  // namespace takt
