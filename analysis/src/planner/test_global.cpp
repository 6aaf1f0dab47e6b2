#include <takt/global_edf.hpp>

#include "planner/core_tests.hpp"

namespace takt {
namespace {

/// The lanes as textbook tasks: each job carries its overshoot, and the watchdog as if it stopped all cores.
/// The fair server of each core follows them, if any core can be busy enough to run it.
std::vector<Load> as_loads(const CoreModel& core, bool honest) {
  std::vector<Load> loads;
  loads.reserve(core.lanes.size());
  for (const LaneModel& lane : core.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    const Duration work = honest && lane.periods_per_job == 1 ? lane.need : runtime + core.overshoot();
    loads.push_back({work + core.watchdog_load().within(deadline), deadline, period});
  }
  if (core.may_run_fair_server([&](const LaneModel& /*lane*/) { return honest; })) {
    const Interference server = core.get_fair_server_load();
    loads.insert(loads.end(), static_cast<std::size_t>(core.rules.cores),
                 {server.work + server.once, kFairServer.deadline, server.period});
  }
  return loads;
}

/// A fair server that wakes midway through its period has its share of any shorter interval too, which the
/// response-time test does not allow a sporadic load. So each job carries that share.
std::optional<std::vector<Duration>> bound_responses(const CoreModel& core, std::vector<Load> loads,
                                                     Effort& effort) {
  const bool has_fair_servers = loads.size() > core.lanes.size();
  for (std::size_t index = 0; has_fair_servers && index < core.lanes.size(); ++index)
    loads[index].work +=
        scale(loads[index].deadline, kFairServer.runtime.count(), kFairServer.period.count());
  return global_response_times(loads, core.rules.cores, effort);
}

}  // namespace

Failure test_global(const CoreModel& core, Effort& effort) {
  Overload undecided{.kind = Overload::Kind::undecided};
  const auto any = [&](auto predicate) { return std::ranges::any_of(core.lanes, predicate); };
  if (any([](const LaneModel& lane) { return lane.kind == Lane::Kind::queued || lane.sleep > 0ns; })) {
    return undecided;
  }
  const std::vector<Load> loads = as_loads(core, false);
  if (global_density_test(loads, core.rules.cores)) return std::nullopt;
  // The kernel keeps a straying lane to its density, but not to the sporadic pattern that this test needs.
  if (any([](const LaneModel& lane) { return lane.fluid; })) return undecided;
  return bound_responses(core, loads, effort) ? Failure{} : undecided;
}

Bounds bound_global(const CoreModel& core, Effort& effort) {
  const bool sporadic = std::ranges::none_of(core.lanes, [](const LaneModel& lane) {
    return lane.kind == Lane::Kind::server || lane.stretches > 0;
  });
  const auto responses = sporadic ? bound_responses(core, as_loads(core, true), effort) : std::nullopt;
  Bounds bounds;
  for (const LaneModel& lane : core.lanes) {
    const Duration last = responses ? (*responses)[bounds.size()] : lane.reservation.deadline;
    bounds.push_back(over_all_periods(lane, last));
  }
  return bounds;
}

}  // namespace takt
