#include "planner/fit.hpp"

#include <takt/global_edf.hpp>

namespace takt {
namespace {

/// The watchdog periods to try. A slower one costs less; a faster one stops an overrun sooner.
constexpr std::array<Duration, 16> kBeats{4000us, 2800us, 2000us, 1400us, 1000us, 700us, 500us, 400us,
                                          340us,  285us,  240us,  210us,  180us,  150us, 125us, kLeastPeriod};

/// What building or sizing a lane costs, in `Effort` steps.
constexpr std::size_t kLaneCost = 16;

std::span<const Duration> beats_for(const CoreModel& core) {
  static constexpr std::array<Duration, 1> kNone{};
  return core.needs_watchdog() ? std::span<const Duration>{kBeats} : kNone;
}

Failure test_capacity(const CoreModel& core) {
  const Share room = core.rules.get_capacity() * core.rules.cores;
  const Share wanted = core.bandwidth();
  if (wanted <= room) return std::nullopt;
  return Overload{.kind = Overload::Kind::capacity,
                  .interval = 1s,
                  .demand = portion(std::min(wanted, 1'000'000 * kWhole), 1s),
                  .supply = portion(room, 1s)};
}

Failure test_lanes_alone(const CoreModel& core) {
  for (const LaneModel& lane : core.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    // Under `fifo` it is the watchdog that refills a server's budget.
    if (lane.kind == Lane::Kind::server && core.rules.scheduler == Scheduler::fifo &&
        core.watchdog.period > period)
      return failure_of({Verdict::unschedulable, period, core.watchdog.period});
    if (lane.kind != Lane::Kind::framed) continue;
    if (runtime + lane.sleep > deadline) {
      return failure_of({Verdict::unschedulable, deadline, runtime + lane.sleep});
    }
    if (core.rules.scheduler != Scheduler::fifo && period < kLeastPeriod) {
      return failure_of({Verdict::unschedulable, period, kLeastPeriod});
    }
  }
  return std::nullopt;
}

Failure test_sections(const CoreModel& core, const Effort& effort) {
  if (core.shared_locks != 0 && effort.is_spent()) return Overload{.kind = Overload::Kind::undecided};
  for (const auto& [hold, lane, wall, blocks, longest_wait] : core.blockers) {
    if (hold->turn == 0ns || wall - hold->spin <= hold->turn) continue;
    return Overload{.kind = Overload::Kind::undecided,
                    .reason = "too much can interrupt a section on lock " +
                              core.rules.locks->names[hold->lock] + ", which other cores wait for"};
  }
  for (const LaneModel& lane : core.lanes) {
    if (lane.stretches > 0 && lane.gate_wait > lane.gate_allowance)
      return Overload{.kind = Overload::Kind::undecided,
                      .reason = "an event task may wait at the gate for " + to_short_string(lane.gate_wait)};
  }
  return std::nullopt;
}

/// A section blocks the intervals that hold the deadline of one of its lock's users, but not its own.
void add_ideal_sections(const UnitList& units, Workload& workload) {
  if (std::ranges::all_of(units, [](const Unit* unit) { return unit->holds.empty(); })) return;
  const auto ceilings = ideal_ceilings(units);
  for (const Unit* unit : units) {
    for (const Unit::Hold& hold : unit->holds) {
      const Duration until = unit->server ? kNever : ideal_level(*unit);
      if (const auto ceiling = ceilings.at(hold.lock); ceiling && *ceiling < until)
        workload.sections.push_back({hold.work, *ceiling, until});
    }
  }
}

Failure test_ideal(const Rules& rules, const UnitList& units, Effort& effort) {
  const Workload workload = ideal_workload(units);
  Overload undecided{.kind = Overload::Kind::undecided};
  if (rules.cores == 1) return failure_of(demand_test(workload, effort));
  Share total = 0;
  for (const Load& load : workload.loads) {
    if (load.work > load.deadline) return failure_of({Verdict::unschedulable, load.deadline, load.work});
    total += share(load.work, load.period) - 1;
  }
  if (total > rules.cores * kWhole) {
    return Overload{.interval = 1s, .demand = portion(total, 1s), .supply = rules.cores * 1s};
  }
  if (global_density_test(workload.loads, rules.cores)) return std::nullopt;
  if (std::ranges::any_of(workload.loads, &Load::fluid)) return undecided;
  return global_response_times(workload.loads, rules.cores, effort) ? Failure{} : undecided;
}

/// Whether `a` came nearer to passing than `b`. One that is undecided may have passed.
bool is_nearer(const Fit& a, const Fit& b) {
  if (!a.failure || !b.failure) return !a.failure;
  if (b.failure->kind == Overload::Kind::undecided) return false;
  if (a.failure->kind == Overload::Kind::undecided) return true;
  return Wide{a.failure->demand.count()} * b.failure->supply.count() <
         Wide{b.failure->demand.count()} * a.failure->supply.count();
}

/// Finds a watchdog period that passes, or else the one that comes nearest.
class BeatSearch {
 public:
  BeatSearch(CoreModel& core, bool queue_shared, Effort& effort)
      : core_{core}, queue_shared_{queue_shared}, effort_{effort}, beats_{beats_for(core)} {}

  /// With a `hint` that passed for much the same lanes, it looks only nearby. Otherwise it finds the slowest.
  Fit run(Duration hint) && {
    // A core that no watchdog can save is tested once, for the figures.
    if (core_.least_bandwidth() > core_.rules.get_capacity() * core_.rules.cores)
      beats_ = beats_.subspan(beats_.size() / 3, 1);
    const std::ptrdiff_t hinted = std::ranges::find(beats_, hint) - beats_.begin();
    const bool has_hint = hinted < std::ssize(beats_);
    nearest_ = at(has_hint ? hinted : 0);
    if (has_hint) {
      walk(hinted, +1, 2);
      walk(hinted, -1, 2);
    } else {
      walk(0, +1, std::ssize(beats_));
    }
    return std::move(nearest_);
  }

 private:
  Fit at(std::ptrdiff_t index) {
    const Setting setting{queue_shared_, beats_[static_cast<std::size_t>(index)]};
    return {setting, test(core_, setting, effort_)};
  }

  /// Goes on until one passes, or `patience` in a row come no nearer.
  void walk(std::ptrdiff_t index, int direction, std::ptrdiff_t patience) {
    for (std::ptrdiff_t left = patience; !nearest_.passes() && left-- > 0;) {
      index += direction;
      if (index < 0 || index == std::ssize(beats_)) return;
      if (Fit trial = at(index); is_nearer(trial, nearest_)) {
        nearest_ = std::move(trial);
        left = patience;
      }
    }
  }

  CoreModel& core_;
  bool queue_shared_;
  Effort& effort_;
  std::span<const Duration> beats_;
  Fit nearest_;
};

}  // namespace

Workload ideal_workload(const UnitList& units) {
  Workload workload;
  workload.loads.reserve(units.size());
  for (const Unit* unit : units) {
    if (unit->server) {
      workload.loads.push_back({unit->frame.work, unit->frame.window, unit->frame.length, 0ns, true});
    } else if (!unit->measured) {
      workload.loads.push_back(unit->jobs.front().load);
    }
  }
  add_ideal_sections(units, workload);
  return workload;
}

Failure test(CoreModel& core, const Setting& setting, Effort& effort) {
  effort.spend(kLaneCost * (core.lanes.size() + 1));
  core.apply(setting, effort);
  Failure failure = test_lanes_alone(core);
  if (!failure) failure = test_capacity(core);
  if (failure) return failure;

  if (core.rules.cores > 1) return test_global(core, effort);
  failure = core.rules.scheduler == Scheduler::fifo ? test_fifo(core, effort) : test_deadline(core, effort);
  if (!failure) failure = test_capacity(core);  // Again, since lanes that sleep have grown.
  if (!failure) failure = test_sections(core, effort);
  for (const LaneModel& lane : core.lanes) {
    if (failure || lane.kind != Lane::Kind::queued) continue;
    failure = failure_of(demand_test(queue_workload(core, lane, false), effort));
  }
  return failure;
}

Fit fit(const Rules& rules, const UnitList& units, Effort& effort, Duration hint) {
  if (rules.ideal) return {.failure = test_ideal(rules, units, effort)};

  std::optional<Fit> nearest;
  for (const bool queue_shared : {false, true}) {
    if (queue_shared && (rules.cores > 1 || !has_queued_form(units))) break;
    effort.spend(kLaneCost * (units.size() + 4));
    CoreModel core{rules, units, queue_shared};
    Fit found = BeatSearch{core, queue_shared, effort}.run(hint);
    if (found.passes()) return found;
    if (!nearest || is_nearer(found, *nearest)) nearest = std::move(found);
  }
  return nearest.value_or(Fit{});
}

namespace {

Setting maximize_headroom(CoreModel& core, Setting setting, Effort& effort) {
  const auto passes = [&](const Setting& trial) { return !test(core, trial, effort); };
  const auto most = [&](int Setting::* field, int limit) {
    const auto holds = [&](int value) {
      Setting trial = setting;
      trial.*field = value;
      return passes(trial);
    };
    setting.*field = holds(limit) ? limit : bisect(setting.*field, limit, 1, holds);
  };
  const bool reclaims = std::ranges::any_of(core.lanes, &LaneModel::reclaims);

  // The slowest watchdog that passes uses up all slack. A faster one is worth its cost if it buys headroom,
  // or keeps a server from running up debts.
  for (const Duration beat : beats_for(core)) {
    const Setting roomy{setting.queue_shared, beat, Setting::kFull / (reclaims ? 4 : 16)};
    const bool too_slow = (reclaims || core.servers() > 0) && beat > std::min<Duration>(setting.beat, 500us);
    if (beat <= setting.beat && !too_slow && passes(roomy)) {
      setting = roomy;
      break;
    }
  }
  most(&Setting::headroom, reclaims ? Setting::kFull / 4 : Setting::kFull);
  if (reclaims) most(&Setting::reclaimed, Setting::kFull);
  return setting;
}

/// The core's units with their event tasks at the catch-up gap; empty if that changes nothing.
UnitList get_catch_up_units(const CoreModel& core) {
  UnitList units = core.unreserved;
  bool has_changed = false;
  for (const LaneModel& lane : core.lanes) {
    for (const Unit* unit : lane.units) {
      has_changed = has_changed || unit->with_catch_up;
      units.push_back(unit->with_catch_up ? unit->with_catch_up.get() : unit);
    }
  }
  return has_changed ? units : UnitList{};
}

}  // namespace

Setting with_headroom(CoreModel& core, Setting setting, Effort& effort) {
  if (const UnitList units = get_catch_up_units(core); !units.empty()) {
    Rules rules = core.rules;
    rules.catches_up = true;
    Effort trial_effort = effort;
    if (const Fit found = fit(rules, units, trial_effort, 0ns); found.passes()) {
      CoreModel model{rules, units, found.setting.queue_shared};
      const Setting roomy = maximize_headroom(model, found.setting, trial_effort);
      if (roomy.headroom >= Setting::kFull / 16) {
        core = std::move(model);
        return roomy;
      }
    }
  }
  return maximize_headroom(core, setting, effort);
}

}  // namespace takt
