#include "observe/description.hpp"

#include <takt/task_file.hpp>

#include "observe/tracepoints.hpp"

namespace takt {

using namespace std::chrono_literals;

void Description::repeat() {
  const TimePoint now = Clock::now();
  if (!TAKT_IS_TRACED(plan)) {
    due_ = now;
  } else if (now >= due_) {
    emit();
    due_ = now + 1s + 1ms * std::ssize(stage_.set().tasks);
  }
}

void Description::emit() const {
  if (!TAKT_IS_TRACED(plan)) return;
  constexpr std::size_t kPiece = 2048;
  const Plan& plan = stage_.plan();
  const std::int32_t run = stage_.id;
  const std::string file = to_yaml(stage_.program->set);
  TAKT_TRACE(plan, run, kTraceVersion, stage_.epoch.time_since_epoch(), plan.admitted, plan.lanes.size(),
             plan.tasks.size(), file.size(), word(plan.scheduler));
  for (std::size_t offset = 0; offset < file.size(); offset += kPiece)
    TAKT_TRACE(plan_file, run, offset, std::string_view{file}.substr(offset, kPiece));
  std::vector<pid_t> ids(plan.lanes.size());
  for (const LaneThread* thread : threads_) ids[thread->index()] = thread->thread();
  for (std::size_t index = 0; const Lane& lane : plan.lanes) {
    const auto& [runtime, deadline, period] = lane.reservation;
    TAKT_TRACE(plan_lane, run, index, lane.core, ids[index], runtime, deadline, period, lane.priority,
               std::string_view{lane.name});
    ++index;
  }
  for (std::size_t index = 0; const TaskPlan& task : plan.tasks) {
    TAKT_TRACE(plan_task, run, index, task.lane, task.response, plan.lanes[task.lane].allowance,
               std::string_view{stage_.set().tasks[index].name});
    ++index;
  }
}

void Description::emit_end(const Report& report, Duration now) const {
  if (!TAKT_IS_TRACED(stop)) return;
  emit();
  std::vector<std::optional<Duration>> cpu(stage_.set().tasks.size());
  for (const LaneThread* thread : threads_) {
    if (const auto job = thread->running_job(); job && job->task) cpu[*job->task] = job->cpu;
  }
  for (std::size_t index = 0; const TaskReport& task : report.tasks) {
    const detail::Ledger& ledger = stage_.program->ledgers[index];
    TAKT_TRACE(task_left, stage_.id, index, task.skipped - ledger.skips_told.get(), task.unfinished,
               task.missed - ledger.missed.get(), task.overruns - ledger.overruns.get(), task.deferred,
               ledger.get_arrival(stage_.set().tasks[index]), cpu[index]);
    ++index;
  }
  for (std::size_t index = 0; const ServerReport& server : report.servers) {
    TAKT_TRACE(server_left, stage_.id, index, server.unfinished, server.refused, server.cpu);
    ++index;
  }
  TAKT_TRACE(stop, stage_.id, report.duration, now, report.cpu);
}

}  // namespace takt
