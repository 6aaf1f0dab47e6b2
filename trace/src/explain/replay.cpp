#include "explain/replay.hpp"

#include <fmt/format.h>

namespace takt {
namespace {

using namespace std::chrono_literals;
using Kind = TraceEvent::Kind;

/// What a lane keeps of one job, so that memory is bounded.
constexpr std::size_t kMostWaits = 1000;
constexpr std::size_t kDeepestSpan = 64;

}  // namespace

Replay::Replay(const RecordedRun& run, Tally& tally, Observer* observer)
    : run_{run}, tally_{tally}, observer_{observer}, last_explained_(run.set.tasks.size(), -kNever) {
  for (const Lane& lane : run.plan.lanes) lanes_.push_back({&cores_[lane.core]});
}

void Replay::take(const TraceEvent& event) {
  now_ = event.clock - run_.epoch;
  const std::uint64_t subject = event.count(0);
  switch (event.kind) {
    case Kind::release:
    case Kind::start:
    case Kind::end:
    case Kind::gpu_request:
    case Kind::task_left:
      if (subject < run_.plan.tasks.size()) take_for_task(event, subject);
      break;
    case Kind::wake:
    case Kind::sleep:
    case Kind::throttle:
    case Kind::span_begin:
    case Kind::span_end:
      if (subject < lanes_.size()) take_for_lane(event, subject);
      break;
    case Kind::lock_wait:
    case Kind::lock_resume:
    case Kind::lock_release:
      if (subject < lanes_.size()) take_lock_event(event, subject);
      break;
    case Kind::server_job:
      if (observer_ != nullptr && subject < run_.set.servers.size())
        observer_->job(run_.plan.servers[subject].lane, run_.set.tasks.size() + subject, event.time(1),
                       event.time(2), event.time(3));
      break;
    default:
      break;
  }
}

void Replay::take_for_task(const TraceEvent& event, std::size_t task) {
  if (event.kind == Kind::start) return start(task, event.time(1), event.time(2));
  if (event.kind == Kind::end) return end(task, event);
  LaneState& lane = lane_of(task);
  if (event.kind == Kind::release) {
    lane.ready_time = event.time(2);
    return;
  }
  if (event.kind == Kind::gpu_request) return add_gpu_request(task, event);
  if (lane.runner && lane.job.task == task) {
    if (event.numbers[7] >= 0) lane.job.cpu = event.time(7);
    lane.job.was_throttled =
        event.numbers[4] > 0 && run_.plan.lanes[lane.runner->lane].reservation.period > 0ns;
  } else if (event.numbers[3] > 0 && task < last_explained_.size() && event.time(6) > last_explained_[task] &&
             event.time(6) < now_) {
    // It never got to start.
    LaneState behind{.core = lane.core, .job = {task, event.time(6), now_, now_, 0ns}};
    if (!lane.runner) behind.job.waits = lane.job.waits;
    show(lane.core->advance(now_));
    explain(behind);
  }
}

void Replay::add_gpu_request(std::size_t task, const TraceEvent& event) {
  GpuTimes& times = lane_of(task).job.gpu;
  times.used += event.time(3);
  if (event.numbers[7] != 0) times.blocked += std::max(event.time(2) - event.time(3), 0ns);
  (event.numbers[4] != 0 ? times.postponed : times.blocked) += event.time(1);
  if (observer_ != nullptr)
    observer_->stretch(run_.plan.tasks[task].lane, "on", "the GPU", now_ - event.time(2), now_);
}

void Replay::start(std::size_t task, Duration release, Duration time) {
  LaneState& lane = lane_of(task);
  RecordedJob& job = lane.job;
  job.task = task;
  job.release = release;
  job.start = time;
  job.deferral =
      std::max(std::min(std::exchange(lane.ready_time, {}).value_or(release), time) - release, 0ns);
  job.cpu.reset();
  job.gpu = {};
  job.slept = job.was_throttled = false;
  job.debtor = release < lane.debt_until ? std::optional{lane.debtor} : std::nullopt;
  lane.longest_span_time = 0ns;
  const Duration due =
      task < run_.set.tasks.size() ? release + run_.set.tasks[task].relative_deadline() : release;
  show(lane.core->enter(
      lane.runner.emplace(CoreHistory::Runner{run_.plan.tasks[task].lane, run_.row_of(task), due}), time));
}

void Replay::end(std::size_t task, const TraceEvent& event) {
  LaneState& lane = lane_of(task);
  // The trace may have begun inside the job.
  if (!lane.runner || lane.job.task != task || lane.job.release != event.time(1))
    start(task, event.time(1), event.time(2));
  const std::size_t index = run_.plan.tasks[task].lane;
  RecordedJob& job = lane.job;
  job.end = event.time(3);
  job.cpu = event.time(4);
  job.slept = event.numbers[6] != 0;
  show(lane.core->leave(index, job.end));
  if (observer_ != nullptr) observer_->job(index, run_.row_of(task), job.release, job.start, job.end);
  if (task < run_.set.tasks.size()) {
    const bool only_on_gpu = run_.set.tasks[task].gpu && run_.set.tasks[task].waits == 0ns;
    if (event.numbers[6] != 0 && job.waits.empty() && !only_on_gpu)
      tally_.note_sleep(task, split_response(run_, job, *lane.core));
    if (job.end > job.release + run_.set.tasks[task].relative_deadline()) explain(lane);
  }
  if (job.was_throttled) {
    lane.debt_until = job.end + 2 * run_.plan.lanes[index].reservation.period;
    lane.debtor = task;
  }
  lane.runner.reset();
  job.waits.clear();
}

void Replay::take_for_lane(const TraceEvent& event, std::size_t index) {
  LaneState& lane = lanes_[index];
  const std::optional<std::size_t> server = run_.plan.lanes[index].server;
  if (event.kind == Kind::throttle) lane.job.was_throttled = true;
  if (event.kind == Kind::wake && server) {
    show(lane.core->enter(
        lane.runner.emplace(CoreHistory::Runner{index, run_.set.tasks.size() + *server, -kNever}), now_));
    lane.job.waits.clear();
  } else if (event.kind == Kind::wake) {
    // Only on an idle core is the delay the machine's.
    const Duration delay = event.time(1);
    if (delay >= 0ns && lane.core->under_way().empty() && lane.core->last_busy() < now_ - delay - 20us)
      tally_.note_wakeup(delay);
  }
  if (event.kind == Kind::sleep) {
    show(lane.core->leave(index, now_));
    lane.runner.reset();
  }
  if (event.kind == Kind::span_begin && lane.spans.size() < kDeepestSpan)
    lane.spans.push_back({std::string{event.text}, now_});
  if (event.kind != Kind::span_end || lane.spans.empty()) return;
  const auto& [name, from] = lane.spans.back();
  if (observer_ != nullptr) observer_->stretch(index, "span", name, from, now_);
  // An inner span that is most of the outer one says more.
  if (now_ - from > 2 * lane.longest_span_time ||
      (lane.spans.size() == 1 && now_ - from > lane.longest_span_time && from > lane.longest_span_end)) {
    lane.longest_span = name;
    lane.longest_span_time = now_ - from;
    lane.longest_span_end = now_;
  }
  lane.spans.pop_back();
}

void Replay::take_lock_event(const TraceEvent& event, std::size_t index) {
  LaneState& lane = lanes_[index];
  std::vector<LockWait>& waits = lane.job.waits;
  if (event.kind == Kind::lock_wait) {
    show(lane.core->leave(index, now_));
    if (waits.size() == kMostWaits) waits.erase(waits.begin());
    waits.push_back({now_, kNever, std::string{event.text}, name_of_thread(event.numbers[1])});
    return;
  }
  if (lane.runner) show(lane.core->enter(*lane.runner, now_));
  if (event.kind == Kind::lock_resume && !waits.empty() && waits.back().to == kNever) {
    waits.back().to = now_;
    tally_.note_lock_wait(waits.back().lock, now_ - waits.back().from);
    if (observer_ != nullptr)
      observer_->stretch(index, "waits for", waits.back().lock, waits.back().from, now_);
  } else if (event.kind == Kind::lock_release && event.count(1) < run_.locks.size()) {
    if (lane.runner)
      tally_.note_section(lane.runner->row, event.count(1), event.time(3), event.numbers[4] != 0);
    if (observer_ != nullptr)
      observer_->stretch(index, "holds", run_.locks[event.count(1)], now_ - event.time(2), now_);
  }
}

std::string Replay::name_of_thread(std::int64_t thread) const {
  if (thread == 0) return "another lane";
  const auto index = static_cast<std::size_t>(std::ranges::find(run_.threads, thread) - run_.threads.begin());
  if (index == lanes_.size()) return fmt::format("thread {}", thread);
  const std::optional<CoreHistory::Runner>& runner = lanes_[index].runner;
  return runner ? run_.name_of(runner->row) : run_.plan.lanes[index].name;
}

void Replay::explain(LaneState& lane) {
  const RecordedJob& job = lane.job;
  ExplainedMiss miss{job.release, job.end - job.release, split_response(run_, job, *lane.core),
                     lane.longest_span_time > 0ns ? lane.longest_span : ""};
  if (miss.delays.empty()) return;
  if (!lane.spans.empty()) miss.longest_span = lane.spans.back().name;
  last_explained_[job.task] = job.release;
  const Delay& chief = chief_of(run_, job.task, miss.delays);
  MissGroup& group = groups_[{job.task, chief.cause, chief.culprit, chief.lock}];
  ++group.count;
  if (miss.response > group.worst.response) group = {job.task, chief, group.count, miss};
}

void Replay::close_unfinished(LaneState& lane) {
  if (!lane.runner || lane.runner->row >= run_.set.tasks.size()) return;
  RecordedJob& job = lane.job;
  const bool is_late = now_ > lane.runner->due;
  job.end = now_;
  show(lane.core->advance(now_));
  if (observer_ != nullptr) observer_->job(lane.runner->lane, job.task, job.release, job.start, std::nullopt);
  tally_.note_unfinished(job.task, is_late);
  if (is_late) explain(lane);
}

void Replay::forget() {
  for (auto& [core, history] : cores_) history.forget();
  for (LaneState& lane : lanes_) lane = {lane.core};
}

void Replay::show(const CoreHistory::Slice* slice) const {
  if (observer_ != nullptr && slice != nullptr) observer_->ran(*slice);
}

std::vector<MissGroup> Replay::finish() && {
  for (LaneState& lane : lanes_) close_unfinished(lane);
  std::vector<MissGroup> groups;
  groups.reserve(groups_.size());
  for (auto& [key, group] : groups_) groups.push_back(std::move(group));
  std::ranges::stable_sort(groups, std::greater{}, [&](const MissGroup& group) {
    return group.worst.response - run_.set.tasks[group.task].relative_deadline();
  });
  return groups;
}

}  // namespace takt
