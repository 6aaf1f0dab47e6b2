#include "planner/core_model.hpp"

#include <tuple>

namespace takt {
namespace {

/// The least gap of each stream of wake-ups that a lane causes. Tasks that are always released together
/// make one stream.
std::vector<Duration> release_streams(const LaneModel& lane) {
  std::vector<Grid> grids;
  std::vector<Duration> gaps;
  for (const Unit* unit : lane.units) {
    for (const Unit::Job& job : unit->jobs) {
      if (job.shifts || job.on_events) {
        gaps.insert(gaps.end(), job.on_events ? 2 : 1, job.load.period);  // An early event wakes it twice.
      } else if (grids.empty() || grids.back() != job.grid) {
        grids.push_back(job.grid);
      }
    }
  }
  std::ranges::sort(grids, {}, [](const Grid& grid) {
    return std::tuple{grid.period.span, grid.period.count, grid.phase};
  });
  grids.erase(std::unique(grids.begin(), grids.end()), grids.end());
  for (const Grid& grid : grids) gaps.push_back(grid.period.round_down());
  return gaps;
}

std::vector<Duration> wakeup_gaps(const LaneModel& lane, const Rules& rules) {
  std::vector<Duration> gaps =
      lane.kind == Lane::Kind::queued ? release_streams(lane) : std::vector{lane.reservation.period};
  if (lane.kind == Lane::Kind::server && rules.overhead > 0ns)
    gaps.push_back(rules.wake_gap(lane.reservation.period));
  if (lane.kind == Lane::Kind::framed && lane.listens()) gaps.push_back(lane.units.front()->frame.length);
  for (const Unit* unit : lane.units) {
    for (const Unit::Job& job : unit->jobs) {
      gaps.insert(gaps.end(), static_cast<std::size_t>(job.sleeps), job.load.period);
    }
  }
  // Each wake-up may be followed by one at the gate. A server meets the gate only when it wants a lock.
  if (lane.gate != 0) {
    const std::vector<Duration> first = gaps;
    gaps.insert(gaps.end(), first.begin(), first.end());
  }
  return gaps;
}

std::ptrdiff_t count_reserved(const UnitList& units) {
  return std::ranges::count(units, false, &Unit::measured);
}

/// Shared lanes, and a core's only one.
bool may_queue(const Unit& unit, std::ptrdiff_t reserved) {
  return unit.can_queue && !unit.measured && !unit.pooled && (unit.jobs.size() > 1 || reserved == 1);
}

Lane::Kind kind_of(const Unit& unit, bool prefers_queue, const Rules& rules) {
  if (unit.server) return Lane::Kind::server;
  const bool too_fast =
      rules.scheduler != Scheduler::fifo && unit.frame.length - rules.latency < kLeastPeriod;
  const bool has_no_frame = unit.listens && unit.jobs.size() > 1;
  return unit.can_queue && (prefers_queue || too_fast || has_no_frame) ? Lane::Kind::queued
                                                                       : Lane::Kind::framed;
}

}  // namespace

bool has_queued_form(const UnitList& units) {
  return std::ranges::any_of(
      units, [reserved = count_reserved(units)](const Unit* unit) { return may_queue(*unit, reserved); });
}

CoreModel::CoreModel(const Rules& core_rules, const UnitList& units, bool queue_shared) : rules{core_rules} {
  UnitList pool;
  Share spare = rules.get_capacity();
  const std::ptrdiff_t reserved = count_reserved(units);
  for (const Unit* unit : units) {
    spare -= std::min(unit->weight, spare);
    if (unit->measured) {
      unreserved.push_back(unit);
    } else if (unit->pooled) {
      pool.push_back(unit);
    } else {
      add_lane({unit}, kind_of(*unit, queue_shared && may_queue(*unit, reserved), rules));
    }
  }
  if (!pool.empty()) add_lane(std::move(pool), Lane::Kind::queued);
  for (LaneModel& lane : lanes) {
    if (lane.kind == Lane::Kind::framed) shape_framed(lane);
    if (lane.kind == Lane::Kind::queued) shape_queued(lane, spare);
    if (lane.kind == Lane::Kind::server) shape_server(lane);
  }
  // Queued lanes go last, but under `fifo` a whole budget of soft work must not come before their jobs.
  const bool servers_last = rules.scheduler == Scheduler::fifo &&
                            std::ranges::count(lanes, Lane::Kind::queued, &LaneModel::kind) > 0;
  std::ranges::stable_sort(lanes, {}, [&](const LaneModel& lane) {
    return std::tuple{servers_last && lane.kind == Lane::Kind::server, lane.kind == Lane::Kind::queued,
                      lane.reservation.deadline, lane.kind == Lane::Kind::server};
  });
  if (rules.scheduler == Scheduler::fifo) assign_priorities();
  find_gates();
  for (LaneModel& lane : lanes) {
    // A queue that waits at the gate wakes with a backlog.
    if (lane.kind == Lane::Kind::queued && (lane.gate | lane.locks) != 0) shape_queued(lane, spare);
    lane.wakeup_gaps = wakeup_gaps(lane, rules);
    for (const Duration gap : lane.wakeup_gaps) all_wakeups_.add(gap);
  }
  if (rules.scheduler == Scheduler::fifo && shared_locks == 0) find_grids();
}

void CoreModel::find_grids() {
  for (LaneModel& lane : lanes) {
    const std::optional<Grid>& grid = lane.units.front()->frame.grid;
    if (lane.kind == Lane::Kind::framed && grid) lane.grid = grids_.add(*grid, rules.latency);
    if (lane.grid) continue;
    for (LaneModel& earlier : lanes) earlier.grid.reset();
    return;
  }
}

Duration CoreModel::unbudgeted_wakeups() const {
  return !lanes.empty() && lanes.front().grid ? rules.interrupt() * (std::ssize(lanes) - 1) : 0ns;
}

void CoreModel::add_lane(UnitList units, Lane::Kind kind) {
  LaneModel& lane = lanes.emplace_back();
  lane.units = std::move(units);
  lane.kind = kind;
  servers_ += kind == Lane::Kind::server ? 1 : 0;
  for (const Unit* unit : lane.units) {
    lane.lead = std::max(lane.lead, unit->lead);
    lane.reclaims = lane.reclaims || unit->reclaims;
  }
}

void CoreModel::shape_framed(LaneModel& lane) const {
  const Unit& unit = *lane.units.front();
  Reservation& reservation = lane.reservation;
  lane.work = unit.frame.work;
  lane.sleep = unit.frame.sleep;
  reservation.deadline = std::max(unit.frame.window - rules.latency, 1ns);
  reservation.period = unit.frame.length;
  if (rules.scheduler == Scheduler::fifo) return;
  if (unit.listens) return shape_for_events(lane);

  // The kernel's period starts at the wake-up. Were it the whole frame, one late wake-up would shift every
  // later job.
  reservation.period = std::max(unit.frame.length - rules.latency, 2ns);
  lane.fluid = unit.strays || lane.sleep > 0ns;
  // The budget must not end within a job that sleeps or takes a lock.
  if (reservation.deadline > kLongestPeriod && lane.sleep == 0ns && unit.holds.empty()) {
    lane.periods_per_job = ceil_div(reservation.deadline, kLongestPeriod);
    lane.work = scale(lane.work, 1, lane.periods_per_job);
    reservation.period = reservation.deadline / lane.periods_per_job;
  }
  reservation.period = std::min(reservation.period, kLongestPeriod);
  // With deadline = period, a job that wakes midway would get a new, later deadline.
  reservation.deadline = std::min(reservation.deadline, reservation.period - (lane.sleep > 0ns ? 1ns : 0ns));
}

/// With a deadline below its period, a lane that an early event wakes would be throttled when the release
/// comes. With the two equal, the kernel gives a fresh budget whenever the last one has been earned.
void CoreModel::shape_for_events(LaneModel& lane) const {
  lane.stretches = 1 + static_cast<int>(lane.most_sleeps());
  Duration period =
      std::max((lane.reservation.deadline - std::exchange(lane.sleep, 0ns)) / lane.stretches, 2ns);
  if (!lane.units.front()->holds.empty()) period = std::min(period, kLongestPeriod);
  lane.periods_per_job = ceil_div(period, kLongestPeriod);
  lane.work = scale(lane.work, 1, lane.periods_per_job);
  period /= lane.periods_per_job;
  lane.reservation = {.deadline = period, .period = period};
  lane.fluid = true;
}

void CoreModel::shape_server(LaneModel& lane) const {
  const Frame& frame = lane.units.front()->frame;
  lane.work = frame.work;
  lane.reservation = {frame.work, frame.window, frame.length};
  lane.fluid = true;
}

/// The lane's work in any time t is at most rate × t + burst, and the budget is that much for one period.
/// The period is made long enough for the burst to take a quarter of what the core has to spare.
void CoreModel::shape_queued(LaneModel& lane, Share spare) const {
  Share rate = 0;
  Duration burst{};
  const auto add = [&](Duration work, Duration period, Duration jitter) {
    const Share part = std::min(share(work, period), 2 * kWhole);
    rate += part;
    burst = std::min(burst + work + portion(part, jitter), kNever);
  };
  // A job that wakes midway, or an event, can start a period with a backlog behind it.
  const bool sleeps = lane.sleeps() || lane.listens() || lane.gate != 0;
  for (const Unit* unit : lane.units) {
    for (const Unit::Job& job : unit->jobs) {
      add(job.load.work + lane.lock_costs, job.load.period, sleeps ? job.load.deadline : rules.latency);
    }
  }
  for (const Duration gap : release_streams(lane)) add(rules.overhead + lane.lead, gap, rules.latency);

  lane.burst = burst += lane.longest_hold;

  const Duration period = std::clamp<Duration>(scale(burst, 4 * kWhole, spare + 1), 2ms, kLongestPeriod);
  lane.work = portion(rate, period) + burst;
  lane.reservation = {.deadline = period, .period = period};
  lane.fluid = true;
}

/// Deadline-monotonic, with queued lanes last. Where there are more lanes than levels, neighbours share one.
void CoreModel::assign_priorities() {
  const std::int64_t levels = rules.priorities.highest - rules.priorities.lowest;
  const std::int64_t count = std::ssize(lanes);
  for (std::int64_t rank = 0; LaneModel & lane : lanes) {
    lane.priority = rules.priorities.highest - 1 - static_cast<int>(rank++ * std::min(levels, count) / count);
  }
}

void CoreModel::squeeze() {
  for (LaneModel& lane : lanes) {
    auto& [runtime, deadline, period] = lane.reservation;
    if (rules.scheduler != Scheduler::fifo) period = std::max(period, kLeastPeriod);
    runtime = std::min(std::max(runtime, lane.need), period);
    deadline = std::max(deadline, runtime);
  }
  if (watchdog.runtime * 4 > watchdog.period) watchdog.runtime = watchdog.deadline = watchdog.period / 4;
  const Share fixed = watchdog.period > 0ns ? share(watchdog.runtime, watchdog.period) : 0;
  const Share room = rules.get_capacity() * rules.cores - fixed;
  const Share wanted = bandwidth() - fixed;
  if (wanted <= room) return;
  for (LaneModel& lane : lanes) {
    lane.reservation.runtime = std::max(scale(lane.reservation.runtime, room, wanted), kLeastRuntime);
  }
}

bool CoreModel::needs_watchdog() const {
  // The kernel has no budgets for FIFO threads, so even a lone one could starve the core.
  return std::ssize(lanes) > (rules.scheduler == Scheduler::fifo ? 0 : 1);
}

Duration CoreModel::overshoot() const {
  // A watchdog that is not pinned may first have to wake an idle core.
  const bool roams = rules.scheduler == Scheduler::global && watchdog.period > 0ns;
  return watchdog.period - watchdog.runtime + (roams ? rules.latency : 0ns);
}

Interference CoreModel::watchdog_load() const {
  if (watchdog.period == 0ns) return {.period = kLongestPeriod};
  return {.work = watchdog.runtime, .period = watchdog.period, .jitter = watchdog.runtime};
}

Share CoreModel::least_bandwidth() const {
  Share total = 0;
  for (const LaneModel& lane : lanes) {
    const Duration landings =
        lane.grid ? 0ns : rules.interrupt() * (all_wakeups_.size() - std::ssize(lane.wakeup_gaps));
    const Duration costs = lane.kind == Lane::Kind::server ? 0ns : rules.overhead + landings;
    total += share(lane.work + costs, lane.reservation.period);
  }
  return total;
}

Share CoreModel::bandwidth() const {
  Share total = watchdog.period > 0ns ? share(watchdog.runtime, watchdog.period) : 0;
  for (const LaneModel& lane : lanes) total += share(lane.reservation.runtime, lane.reservation.period);
  return total;
}

}  // namespace takt
