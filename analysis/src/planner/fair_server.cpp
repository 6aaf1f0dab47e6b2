// Since Linux 6.12 each core has a SCHED_DEADLINE server for its ordinary threads (kernel/sched/deadline.c).
// It stays deferred while they and the idle task get its runtime in each of its periods. Otherwise it
// competes with the lanes under EDF.

#include "planner/core_model.hpp"

namespace takt {
namespace {

/// The server's 50 ms, and a margin for the interrupts and kernel threads that run outside any lane.
constexpr Duration kMinIdleTime = 60ms;

/// The most work of `lane` that becomes ready within `interval`.
Duration get_released_work(const LaneModel& lane, bool keeps_wcet, Duration interval) {
  const Duration period = lane.reservation.period;
  const bool uses_need = keeps_wcet && lane.kind != Lane::Kind::server && lane.periods_per_job == 1;
  const Duration budget = uses_need ? lane.need + lane.reclaimed : lane.reservation.runtime;
  if (!lane.fluid) return scale(budget, ceil_div(interval, period), 1);
  const Duration burst = uses_need && lane.kind == Lane::Kind::queued ? lane.burst : budget;
  return scale(budget, interval.count(), period.count()) + burst;
}

}  // namespace

/// The core never idles while work is ready. So if at most W becomes ready in any interval of length t, the
/// core idles for t - W in any interval of that length or more.
bool CoreModel::may_run_fair_server(const std::function<bool(const LaneModel&)>& keeps_wcet) const {
  // The test for `fifo` refuses any core that is busy enough.
  if (rules.scheduler == Scheduler::fifo || lanes.empty()) return false;
  const auto leaves_idle_time = [&](Duration interval) {
    Duration work = watchdog_load().within(interval);
    for (const LaneModel& lane : lanes) {
      const bool is_honest = keeps_wcet && keeps_wcet(lane);
      work = std::min(work + get_released_work(lane, is_honest, interval) + (is_honest ? 0ns : overshoot()),
                      kNever);
    }
    return interval - work >= kMinIdleTime;
  };
  const Duration window = kFairServer.period;
  if (leaves_idle_time(window)) return false;
  // The best intervals end just before a large job is released, and few lanes can have jobs that large.
  constexpr int kMaxIntervalCount = 8;
  int interval_count = 0;
  for (auto lane = lanes.rbegin(); lane != lanes.rend() && interval_count < kMaxIntervalCount; ++lane) {
    const Duration period = lane->reservation.period;
    if (lane->fluid || period > window) continue;
    ++interval_count;
    if (leaves_idle_time(window - window % period)) return false;
  }
  return true;
}

Interference CoreModel::get_fair_server_load() const {
  const auto& [runtime, deadline, period] = kFairServer;
  return {runtime, period, deadline, watchdog.period > 0ns ? overshoot() : rules.kernel.tick};
}

}  // namespace takt
