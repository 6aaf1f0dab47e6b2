#include "run/miss_monitor.hpp"

#include <algorithm>

#include "linux/scheduling.hpp"

namespace takt {

using namespace std::chrono_literals;

MissMonitor::MissMonitor(Stage& stage)
    : stage_{stage}, reported_(stage.user_tasks(), Duration::min()), timed_out_(reported_) {}

bool MissMonitor::is_needed(const TaskSet& set, const Program& program) {
  return program.on_miss || std::ranges::count(set.tasks, OnMiss::stop, &Task::on_miss) > 0;
}

TimePoint MissMonitor::look() noexcept {
  // Jobs that never start because the run is ending have not missed.
  const Duration now = std::min(Clock::now(), stage_.program->stop.time()) - stage_.epoch;
  Duration next = kNever;
  for (std::size_t index = 0; index < reported_.size(); ++index) {
    const Task& task = stage_.set().tasks[index];
    const detail::Ledger& ledger = stage_.program->ledgers[index];
    report(index, ledger.last_miss.get(), false);
    const Duration release = ledger.get_arrival(task);
    const Duration deadline = release + task.relative_deadline();
    if (deadline < now && ledger.is_overdue(task, stage_.end, now)) report(index, release, true);
    if (task.is_event()) {
      next = std::min(next, look_at_events(index, now));
      continue;
    }
    // The deadline of the job after a late or disabled one is not known yet, but it is on the grid.
    const Duration upcoming = deadline >= now ? deadline : now + task.period - (now - deadline) % task.period;
    next = std::min(next, upcoming + 1ns);
  }
  return stage_.epoch + next;
}

void MissMonitor::report(std::size_t task, Duration release, bool unfinished) noexcept {
  if (release <= reported_[task]) return;
  reported_[task] = release;
  const Task& late = stage_.set().tasks[task];
  const TimePoint released = stage_.epoch + release;
  report_miss(*stage_.program, stage_.failures, late,
              {late.name, released, released + late.relative_deadline(), unfinished});
}

/// Only the lane can tell a timeout from an event that it has not seen yet, so this waits for its word.
Duration MissMonitor::look_at_events(std::size_t index, Duration now) noexcept {
  constexpr Duration kLaneDelay = 250us;
  const Task& task = stage_.set().tasks[index];
  const detail::Ledger& ledger = stage_.program->ledgers[index];
  const Duration silent_at = ledger.silent_at.get();
  if (const Duration timeout = ledger.last_timeout.get(); timeout > std::exchange(timed_out_[index], timeout))
    report_timeout(*stage_.program, stage_.failures, task, stage_.epoch + timeout);
  // A release that is not known yet has at least half its deadline left by the next look.
  Duration next = now + std::min(task.relative_deadline(), task.timeout.value_or(kNever)) / 2;
  if (const Duration deadline = ledger.get_arrival(task) + task.relative_deadline(); deadline >= now)
    next = std::min(next, deadline + 1ns);
  return std::min(next,
                  silent_at > now ? silent_at + kLaneDelay : now + std::max(now - silent_at, kLaneDelay));
}

void MissMonitor::run() noexcept {
  constexpr Duration kLeastGap = 100us;
  Thread::set_name("takt-monitor");
  set_nice(kLeastNice);
  // It is outside the plan, so it may have a real-time priority only where it can't preempt a lane.
  const std::vector<int>& spare = stage_.admission.claim->spare_cores();
  if (!spare.empty() && stage_.plan().scheduler != Scheduler::none && !set_affinity(spare)) {
    std::ignore = set_fifo(stage_.set().platform.priorities.value_or(Priorities{}).highest);
  }
  stage_.check_in({});
  const bool starts = stage_.await_start();
  stage_.check_in({});
  if (!starts) return;
  while (dismissed_.load() == 0) {
    const TimePoint next = look();
    dismissed_.wait(0, std::max(next, Clock::now() + kLeastGap));
  }
  look();
}

}  // namespace takt
