// Sizes the budgets. The kernel charges a lane for all that interrupts it, so a budget holds the lane's own
// work and everything that can land on it while it runs. docs/performance.md has the measured costs.

#include "planner/core_model.hpp"

namespace takt {
namespace {

/// Small budgets need more than their proportion: a hiccup has the same length for all, and a killed thread
/// has to exit within its budget.
Duration headroom(const LaneModel& lane, const Setting& setting) {
  if (lane.kind == Lane::Kind::server) return 0ns;
  const Duration deadline = lane.reservation.deadline;
  return scale(lane.need + std::min<Duration>(deadline / 8, 200us) + deadline / 500, setting.headroom,
               Setting::kFull);
}

/// A metronome only yields, and the lane that it preempts is charged for most of that.
Reservation size_watchdog(const Rules& rules, Duration beat, std::int64_t lanes, std::int64_t servers) {
  Duration cost = rules.scheduler == Scheduler::deadline ? rules.overhead / 2 : rules.overhead;
  // It reads the CPU clock of each lane that may be over its budget.
  if (rules.scheduler == Scheduler::global) cost += rules.interrupt() * lanes;
  // It also takes each server's priority away and gives it back.
  if (rules.scheduler == Scheduler::fifo) cost += rules.overhead / 2 * servers;
  cost = std::max(cost, kLeastRuntime);
  return {cost, cost, std::max(beat, cost)};
}

}  // namespace

void CoreModel::apply(const Setting& setting, Effort& effort) {
  watchdog =
      setting.beat > 0ns ? size_watchdog(rules, setting.beat, std::ssize(lanes), servers_) : Reservation{};
  preemptors_.clear();
  grids_.clear_preemptors();
  for (const LaneModel& lane : lanes) {
    for (const Duration gap : lane.wakeup_gaps) {
      if (jumps_queue(lane)) preemptors_.add(gap);
    }
  }
  const bool orderly = rules.cores == 1 && (shared_locks == 0 || rules.scheduler == Scheduler::fifo) &&
                       std::ranges::none_of(lanes, [&](const LaneModel& lane) { return jumps_queue(lane); });
  std::size_t steps = 0;
  for (auto lane = lanes.begin(), added = lane; lane != lanes.end(); ++lane) {
    for (; added != lane && outranks(*added, *lane); ++added) {
      if (const std::optional<std::size_t> grid = added->grid)
        grids_.add_preemptor(*grid, added->reservation.runtime);
      for (const Duration gap : added->wakeup_gaps) {
        if (!jumps_queue(*added)) preemptors_.add(gap, added->reservation.runtime);
      }
    }
    size_need(*lane, orderly, steps);
    lane->reclaimed =
        lane->reclaims ? scale(lane->reservation.deadline, setting.reclaimed, Setting::kFull) : 0ns;
    lane->reservation.runtime = lane->need + headroom(*lane, setting) + lane->reclaimed;
    // A job that has not overrun yet can start a section at its very end.
    if (lane->kind == Lane::Kind::framed && lane->locks != 0 && rules.scheduler != Scheduler::fifo)
      lane->reservation.runtime += with_clock_interrupts(lane->longest_hold + rules.overhead);
  }
  effort.spend(2 * steps);
  time_sections(effort);
}

/// Only a more urgent lane can preempt another, unless it can wake with part of its deadline gone.
bool CoreModel::jumps_queue(const LaneModel& lane) const {
  return rules.scheduler != Scheduler::fifo && lane.fluid;
}

bool CoreModel::outranks(const LaneModel& a, const LaneModel& b) const {
  if (rules.scheduler == Scheduler::fifo) return a.priority > b.priority;
  return b.kind == Lane::Kind::queued || a.reservation.deadline < b.reservation.deadline;
}

/// Once a job has started, only its preemptors run before it ends, and only wake-ups within that span can
/// land on it. The span and the need grow each other. A lane that reclaims, sleeps or queues spans its whole
/// deadline.
void CoreModel::size_need(LaneModel& lane, bool orderly, std::size_t& steps) const {
  const Duration work = std::min(lane.work, kLongestDuration);
  lane.need = work;
  if (lane.kind == Lane::Kind::server) return;  // What lands on it comes out of its budget.
  const Duration deadline = lane.reservation.deadline;
  const bool is_brief = orderly && lane.kind == Lane::Kind::framed && lane.sleep == 0ns && !lane.reclaims;
  // Under `fifo` any preemptor may overshoot again and again. A reservation seldom does, since HRTICK_DL or
  // any preemption stops it first, and allowing for all of them at once would rule out most large sets.
  const std::int64_t most_overshoots = rules.scheduler == Scheduler::fifo ? INT64_MAX : 1;

  Duration span = is_brief ? std::min(work, deadline) : deadline;
  for (int round = 0;; ++round) {
    const auto [switches, others, their_work, preemptors] = count_landings(lane, span, steps);
    lane.from_others = std::min(
        scale(rules.preemption(), switches, 1) + scale(rules.interrupt(), others + ordinary_threads(), 1),
        kLongestDuration);
    lane.need = std::max(with_clock_interrupts(work + lane.from_others), kLeastRuntime);

    const Duration reached = lane.need + saturate(their_work) +
                             overshoot() * std::min(preemptors, most_overshoots) +
                             watchdog_load().within(span);
    if (reached <= span || span == deadline) return;
    // Any span that holds is safe, so one that is slow to settle takes longer strides.
    constexpr int kCarefulRounds = 10;
    span = std::min(reached + reached / (round < kCarefulRounds ? 32 : 2), deadline);
    steps += 8;
  }
}

Landings CoreModel::count_landings(const LaneModel& lane, Duration span, std::size_t& steps) const {
  // A SCHED_DEADLINE lane's period already allows for late wake-ups.
  if (rules.scheduler == Scheduler::fifo) span += rules.latency;
  if (lane.grid) {
    steps += grids_.size();
    return grids_.landings(*lane.grid, lane.reservation.deadline + rules.latency, span);
  }
  Wide own = 0;
  for (const Duration gap : lane.wakeup_gaps) own += ceil_div(span, gap);
  const Wakeups::Total preemptions = preemptors_.within(span, steps);
  const Wide switches = preemptions.count - (jumps_queue(lane) ? own : 0);
  return {switches, all_wakeups_.within(span, steps).count - own - switches, preemptions.work.count(),
          preemptors_.size()};
}

/// Each tick costs the running lane an overhead and each beat a preemption, and that time meets beats too.
Duration CoreModel::with_clock_interrupts(Duration work) const {
  work = std::min(work + scale(rules.overhead, ceil_div(work, rules.kernel.tick), 1), 4 * kLongestDuration);
  if (watchdog.period == 0ns) return work;
  const std::int64_t beats = ceil_div(work, rules.between_beats(watchdog));
  return std::min(work + scale(rules.preemption(), beats, 1), 4 * kLongestDuration);
}

}  // namespace takt
