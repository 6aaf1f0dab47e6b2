// The ceiling gate of the stack resource policy (Baker, 1991) on one core. A lock that spans cores closes it
// for all, and its users spin in turn, as in MSRP (Gai, Lipari and Di Natale, 2001).

#include <takt/fixed_priority.hpp>

#include "planner/core_model.hpp"

namespace takt {
namespace {

template <class Visit>
void for_each_hold(const UnitList& units, Visit visit) {
  for (const Unit* unit : units) std::ranges::for_each(unit->holds, visit);
}

std::uint64_t locks_of(const UnitList& units) {
  std::uint64_t locks = 0;
  for_each_hold(units, [&](const Unit::Hold& hold) { locks |= lock_bit(hold.lock); });
  return locks;
}

/// Whether a lane can't become ready in the middle of a job, past the gate.
bool stays_at_gate(const LaneModel& lane, const Rules& rules) {
  return rules.scheduler == Scheduler::fifo ? lane.kind != Lane::Kind::server && !lane.sleeps()
                                            : lane.is_tame();
}

/// What its gate and its sections cost a lane, beside that many others, of which `tame` are tame.
void price_locking(LaneModel& lane, const Rules& rules, std::int64_t others, std::int64_t tame) {
  std::int64_t sections = 0;
  for_each_hold(lane.units, [&](const Unit::Hold& hold) {
    if ((lane.locks & lock_bit(hold.lock)) == 0) return;
    lane.longest_hold = std::max(lane.longest_hold, hold.work);
    sections += hold.times;
  });
  const bool is_fifo = rules.scheduler == Scheduler::fifo;
  // Under `deadline`, a lane that leaves the gate may have to wake all the others there.
  const Duration waking = is_fifo ? 0ns : rules.interrupt() * others;
  if (lane.gate != 0) lane.lock_costs = (rules.gating() + waking) * (1 + lane.most_sleeps());
  if (lane.locks == 0 || others == 0) return;
  // Under `fifo` each section may have to take the gate from a lane that has been handed it. Otherwise
  // neighbours that overrun are cleared out of the way, and seldom more than two at once.
  lane.lock_costs +=
      is_fifo ? scale(rules.overhead, sections, 1) : rules.policy_change() * std::min<std::int64_t>(tame, 2);
}

}  // namespace

void CoreModel::find_gates() {
  if (!rules.locks) return;
  std::uint64_t seen = 0;
  std::uint64_t spanning = 0;
  Duration longest{};
  const auto add_user = [&](const UnitList& units) {
    shared_locks |= seen & locks_of(units);
    seen |= locks_of(units);
    for_each_hold(units, [&](const Unit::Hold& hold) {
      spanning |= hold.turn > 0ns ? lock_bit(hold.lock) : 0;
      longest = std::max(longest, hold.work);
    });
  };
  for (const LaneModel& lane : lanes) add_user(lane.units);
  for (const Unit* unit : unreserved) add_user({unit});
  shared_locks |= spanning;
  if (shared_locks == 0) return;

  // A lock reaches every lane that is no more urgent than its most urgent user.
  const auto level = [&](const LaneModel* lane) {
    return rules.scheduler == Scheduler::fifo ? Duration{-lane->priority} : lane->reservation.deadline;
  };
  std::map<Duration, std::uint64_t> reaching;
  for (LaneModel& lane : lanes) reaching[level(&lane)] |= lane.locks = locks_of(lane.units) & shared_locks;
  for (std::uint64_t above = spanning; auto& [at, locks] : reaching) above = locks |= above;
  for (LaneModel& lane : lanes) lane.gate = reaching[level(&lane)];

  const auto tame = std::ranges::count_if(lanes, &LaneModel::is_tame);
  for (LaneModel& lane : lanes) {
    // Alone on its core, a lane has nobody to wait for.
    if (lanes.size() + unreserved.size() == 1 || (lane.kind == Lane::Kind::server && lane.locks == 0))
      lane.gate = 0;
    price_locking(lane, rules, std::ssize(lanes) - 1, tame - (lane.is_tame() ? 1 : 0));
    if (lane.kind == Lane::Kind::framed) lane.work += lane.lock_costs;
    if (lane.kind == Lane::Kind::framed && lane.gate != 0 && rules.scheduler != Scheduler::fifo)
      make_room_for_gate(lane, longest);
  }
}

/// To the kernel, waiting at the gate is a sleep.
void CoreModel::make_room_for_gate(LaneModel& lane, Duration longest) const {
  auto& [runtime, deadline, period] = lane.reservation;
  if (lane.stretches > 0) {
    lane.gate_allowance = std::min(deadline / 2, 4 * longest + 2 * rules.gating() * std::ssize(lanes));
    deadline = period -= lane.gate_allowance;
    return;
  }
  // With deadline = period, it would wake with a new, later deadline.
  deadline = std::max(std::min(deadline, period - 1ns), 1ns);
}

/// A holder that has overrun finishes its section below all other lanes, so any that the gate does not hold
/// can come between: the more urgent ones, and those that may be in the middle of a job.
Blocker CoreModel::time_section(const Unit::Hold& hold, const LaneModel* holder, const LaneModel* waiter,
                                Effort& effort) const {
  const bool is_fifo = rules.scheduler == Scheduler::fifo;
  Duration arrivals{};
  Duration last_jobs{};
  std::vector<Interference> between{watchdog_load()};
  for (const LaneModel& other : lanes) {
    if (&other == holder) continue;
    const auto& [runtime, deadline, period] = other.reservation;
    if ((other.gate & lock_bit(hold.lock)) != 0 && (&other == waiter || stays_at_gate(other, rules))) {
      arrivals += rules.gating() + other.lead;
      continue;
    }
    for (const Duration gap : other.wakeup_gaps) between.push_back({rules.preemption(), gap, rules.latency});
    if (is_fifo && holder != nullptr && other.priority < holder->priority) continue;
    between.push_back({runtime, period, deadline, overshoot()});
    last_jobs += runtime + overshoot() + rules.preemption();
  }
  if (sections_meet_fair_server_) {
    const Interference& server = between.emplace_back(get_fair_server_load());
    last_jobs += server.work + server.once + rules.preemption();
  }
  const Duration own = with_clock_interrupts(hold.work + rules.policy_change());
  const Duration wall =
      fixed_priority_response(own + arrivals, between, kLongestDuration, effort).value_or(kLongestDuration);
  // Under `fifo` the holder inherits the waiter's priority. Under EDF, all but the last job of each lane that
  // comes between is due sooner than the job that waits.
  if (is_fifo) return {&hold, holder, wall, own + rules.interrupt() * std::ssize(lanes)};
  return {&hold, holder, wall, std::min(wall, own + arrivals + last_jobs)};
}

void CoreModel::time_sections(Effort& effort) {
  blockers.clear();
  if (shared_locks == 0) return;
  sections_meet_fair_server_ = may_run_fair_server();
  const auto add_holder = [&](const UnitList& units, const LaneModel* lane) {
    for_each_hold(units, [&](const Unit::Hold& hold) {
      if ((shared_locks & lock_bit(hold.lock)) != 0 && effort.spend(8 * lanes.size()))
        blockers.push_back(time_section(hold, lane, nullptr, effort));
    });
  };
  for (const LaneModel& lane : lanes) add_holder(lane.units, &lane);
  for (const Unit* unit : unreserved) add_holder({unit}, nullptr);
  for (LaneModel& lane : lanes) {
    lane.gate_wait = lane.blocking = 0ns;
    for (Blocker& blocker : blockers) {
      if (blocker.lane == &lane || (lane.gate & lock_bit(blocker.hold->lock)) == 0) continue;
      // While it waits, it is not among those that come between.
      const Blocker met =
          stays_at_gate(lane, rules) ? blocker : time_section(*blocker.hold, blocker.lane, &lane, effort);
      lane.gate_wait = std::max(lane.gate_wait, met.wall);
      lane.blocking = std::max(lane.blocking, met.blocks);
      blocker.longest_wait =
          std::max(blocker.longest_wait, rules.scheduler == Scheduler::fifo ? met.blocks : met.wall);
    }
  }
}

}  // namespace takt
