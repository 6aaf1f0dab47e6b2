#include "run/lane_runner.hpp"

#include "linux/scheduling.hpp"
#include "observe/tracepoints.hpp"

namespace takt {

using namespace std::chrono_literals;

LaneRunner::LaneRunner(Stage& stage, const Lane& lane)
    : Dispatcher{stage.set(), lane, *stage.program, stage.failures, detail::JobQueue::Order::deadline},
      LaneThread{stage, lane},
      budget_{lane.reservation, overshoot()} {
  if (queue_.listens()) listener_.emplace(stage, lane, queue_);
  reclaimed_ = lane.reclaimed;
  for (const std::size_t index : lane.tasks) {
    const Task& task = set_.tasks[index];
    const Duration cpu =
        task.is_measured() ? kNever : task.wcet + lane.allowance + (task.reclaim ? reclaimed_ : 0ns);
    const bool always = task.is_measured() || task.may_sleep();
    limits_.push_back({cpu, always ? -1ns : std::min(cpu, kShortJob)});
  }
}

void LaneRunner::run() noexcept {
  // Before the lane has its name and core, so that threads started here inherit neither.
  run_start_hooks();
  for (const std::size_t task : lane_.tasks) program_.ledgers[task].thread.set(::gettid());
  if (listener_ && !neighbours_.empty()) {
    listener_->prepare_to_wait();
    has_event_neighbour_ = std::ranges::any_of(neighbours_, [&](const LaneThread* other) {
      return std::ranges::any_of(other->lane().tasks,
                                 [&](std::size_t task) { return set_.tasks[task].is_event(); });
    });
  }
  if (enter()) serve();
  awake_from_.set(kNoTimeout);

  const bool returned = finish();
  // A lane whose tasks have all been stopped by errors has nothing to wait for.
  while ((queue_.next_release() != kNever || queue_.listens()) && !is_ending()) halt_.wait(0);
  retire();
  check_at_ = kNoTimeout;
  become_ordinary();
  if (returned) run_stop_hooks();
  exit();
}

void LaneRunner::wake_to_halt() noexcept {
  halt_.store(1);
  if (listener_) listener_->wake();
}

std::size_t LaneRunner::stack() const {
  std::size_t most = 0;
  for (const std::size_t task : lane_.tasks) most = std::max(most, set_.tasks[task].stack);
  return most;
}

void LaneRunner::serve() noexcept {
  const Duration end = stage_.end;
  epoch_ = stage_.epoch;
  queue_.set_epoch(epoch_);
  // Even a lane that starts late goes through `await`, which grants its first budget.
  for (Duration now = await(listener_ ? 0ns : queue_.next_release(), elapsed()); !is_ending();) {
    const Duration next = queue_.next_release();
    if (next <= now && next < end) {
      queue_.release(std::min(now, end - 1ns));
      // A lap may be some nanoseconds ahead, and no job starts before its release.
      for (const Duration released = now; (now = elapsed()) < released;) {
      }
      laps_.calibrate();
    }
    if (queue_.has_job()) {
      if (sections_.is_gate_closed()) [[unlikely]] {
        now = pass_gate();
      }
      now = serve_job(now);
      // An event that came during the job has to be dated before its end.
      if (listener_ && (lane_.tasks.size() > 1 || now > queue_.get_expected_event(ticket_.slot)))
        listener_->look(now);
    } else if (listener_ && queue_.listens() && now < end) {
      now = await_events(*listener_, now);
    } else if (next >= end) {
      return;
    } else if (next > now) {
      now = await(next, now);
    }
  }
}

/// One reading of the clock is both the end of a job and the start of the next.
Duration LaneRunner::serve_job(Duration start) noexcept {
  ticket_ = queue_.take();
  job_start_ = start;
  running_slot_.set(ticket_.slot);
  sections_.start_job(ticket_.slot);
  if (ticket_.skipped > 0 || TAKT_IS_TRACED(start) || TAKT_IS_TRACED(release)) [[unlikely]] {
    trace_start();
  }
  const bool returned = run_job();
  const Duration end = laps_.lap() - epoch_;
  running_slot_.set(kNoTask);
  const Usage usage = end - start > limits_[ticket_.slot].unexamined ? examine(end) : Usage{end - start};
  TAKT_TRACE(end, stage_.id, ticket_.task, ticket_.release, start, end, usage.cpu, usage.overhead,
             usage.slept, returned && !cancelled_);
  if (stage_.is_timed.get()) [[unlikely]] {
    note_times(usage.cpu, end);
  }

  if (!returned) [[unlikely]] {
    queue_.retire(ticket_, end);
    if (end > ticket_.deadline) note_late(end);
  } else if (!cancelled_ && queue_.finish(ticket_, start, end)) [[unlikely]] {
    note_late(end);
    if (set_.tasks[ticket_.task].on_miss == OnMiss::stop) program_.stop.request();
  }
  return end;
}

void LaneRunner::trace_start() noexcept {
  const bool is_event = set_.tasks[ticket_.task].is_event();
  if (ticket_.skipped > 0 && !is_event) {
    program_.ledgers[ticket_.task].skips_told.add(ticket_.skipped);
    TAKT_TRACE(skip, stage_.id, ticket_.task, ticket_.skipped);
  }
  TAKT_TRACE(release, stage_.id, ticket_.task, ticket_.index, ticket_.release + ticket_.deferral,
             is_event ? ticket_.skipped : 0);
  TAKT_TRACE(start, stage_.id, ticket_.task, ticket_.release, job_start_);
}

void LaneRunner::note_times(Duration cpu, Duration end) noexcept {
  detail::Ledger& ledger = program_.ledgers[ticket_.task];
  ledger.timed_cpu.add(cpu);
  ledger.timed_jobs.add(1);
  ledger.recent_cpu.raise(cpu);
  ledger.recent_response.raise(end - ticket_.release);
}

void LaneRunner::note_late(Duration end) noexcept {
  // A job that is late only by its deferral has kept to its reservation.
  if (end > ticket_.deadline + ticket_.deferral) {
    in_step_ = false;
    is_suspect_.set(true);
  }
  TAKT_TRACE(miss, stage_.id, ticket_.task, ticket_.release, end - ticket_.deadline);
}

Duration LaneRunner::pass_gate() noexcept {
  sections_.pass_gate(kNoTimeout);
  mark_cpu_.set(cpu_time());
  mark_time_ = elapsed();
  queue_.release(std::min(mark_time_, stage_.end - 1ns));
  return mark_time_;
}

/// The plan leaves room for a section after all that a lane needs.
bool LaneRunner::secure_budget(Duration& cpu, TimePoint /*limit*/) noexcept {
  if (lane_.absence == 0ns || standing_.is_demoted()) return true;
  const bool has_overrun = lane_.kind == Lane::Kind::queued
                               ? used_by_job(cpu) > limits_[ticket_.slot].cpu
                               : cpu - wake_cpu_.get() > lane_.need + lane_.reclaimed;
  if (has_overrun || is_suspect_.get()) standing_.make_absent();
  return true;
}

bool LaneRunner::is_overrunning() const noexcept {
  if (running_slot_.get() == kNoTask || standing_.is_demoted()) return false;
  return is_suspect_.get() || cpu_time(clock_) - wake_cpu_.get() >= lane_.need + lane_.reclaimed;
}

Duration LaneRunner::used_by_job(Duration cpu) const noexcept {
  return cpu - mark_cpu_.get() - (job_start_ - mark_time_);
}

LaneRunner::Usage LaneRunner::examine(Duration end) noexcept {
  constexpr Duration kLeastSleep = 5us;
  const Duration cpu = cpu_time();
  const Duration used = std::min(used_by_job(cpu), end - job_start_);
  Usage usage{used, used_by_job(cpu) - used};
  if (lane_.kind != Lane::Kind::unreserved && cpu - wake_cpu_.get() > lane_.reservation.runtime &&
      used > limits_[ticket_.slot].cpu)
    TAKT_TRACE(throttle, stage_.id, index(), cpu - wake_cpu_.get(), lane_.reservation.runtime);
  mark_cpu_.set(cpu);
  mark_time_ = end;

  detail::Ledger& ledger = program_.ledgers[ticket_.task];
  ledger.longest_cpu.raise(used);
  if (used > limits_[ticket_.slot].cpu) {
    ledger.overruns.add(1);
    TAKT_TRACE(overrun, stage_.id, ticket_.task, used);
    in_step_ = false;
    is_suspect_.set(true);
  }
  const bool may_sleep = set_.tasks[ticket_.task].may_sleep();
  if (!may_sleep && end - job_start_ - used < kLeastSleep) return usage;
  const long expected = std::exchange(sleeps_, count_sleeps());
  if (sleeps_ > expected) usage.slept = may_sleep ? 1 : 2;
  if (usage.slept == 2) {
    ledger.undeclared_sleeps.add(1);
    in_step_ = false;
  }
  return usage;
}

/// Sleeps until the lead begins, and spins from there. Returns the time.
Duration LaneRunner::await(Duration release, Duration now) noexcept {
  const Duration wake = release - lane_.lead;
  before_sleep(now, wake);
  awake_from_.set(epoch_ + wake);
  if (wake > now) {
    do {
      halt_.wait(0, epoch_ + wake);
      ++sleeps_;
      now = elapsed();
    } while (now < wake && !is_ending());
    const bool is_telling = std::exchange(in_step_, true) && !standing_.is_demoted();
    if (is_telling) worst_wake_delay_.raise(now - wake);
    TAKT_TRACE(wake, stage_.id, index(), is_telling && now >= wake ? now - wake : -1ns);
  }
  after_sleep(now, wake);
  while (now < release && !is_ending()) now = elapsed();
  return now;
}

/// Sleeps until the next release, timeout or event. Within the lead it only looks, so that its caller spins.
Duration LaneRunner::await_events(Listener& listener, Duration now) noexcept {
  before_sleep(now, queue_.earliest_release() - lane_.lead);
  const Duration wake = listener.arm(now);
  if (wake > now && !is_ending()) {
    awake_from_.set(epoch_ + wake);
    listener.sleep(wake, may_be_preempted_soon());
    ++sleeps_;
    TAKT_TRACE(wake, stage_.id, index(), -1);
  } else if (wake < queue_.next_release()) {
    listener.look(now);
  }
  now = elapsed();
  // It can have been kept waiting only by a lane that has just left the core.
  const Duration handover = set_.platform.latency + 4 * set_.platform.overhead;
  const auto has_just_run = [&](const LaneThread* lane) {
    return lane->was_busy(epoch_ + now - handover, epoch_ + now);
  };
  listener.disarm(now, std::ranges::any_of(neighbours_, has_just_run));
  if (standing_.is_fifo()) grant_budget(std::min(now, queue_.next_release()));
  after_sleep(now, now);
  return now;
}

/// Whether another lane of the core can run within the time that this one takes to fall asleep.
bool LaneRunner::may_be_preempted_soon() noexcept {
  const TimePoint asleep_by = epoch_ + elapsed() + 2 * set_.platform.overhead;
  return has_event_neighbour_ || std::ranges::any_of(neighbours_, [&](const LaneThread* lane) {
           return lane->was_busy(asleep_by, asleep_by);
         });
}

/// The budget is the one that the lane has earned by the `earliest` time at which it may need it.
void LaneRunner::before_sleep(Duration now, Duration earliest) noexcept {
  // A tame lane's rest puts it back in step, and any other needs a fresh reservation.
  const bool has_returned = end_absence(epoch_ + now, epoch_ + earliest);
  if (has_returned || (lane_.is_tame && earliest > now)) is_suspect_.set(false);
  if (mark_time_ != now || has_returned) mark_cpu_.set(cpu_time());
  wake_cpu_.set(mark_cpu_.get());
  check_at_ = kNoTimeout;
  asleep_from_.set(epoch_ + now);
  if (standing_.is_fifo()) grant_budget(std::max(earliest, now));
}

void LaneRunner::after_sleep(Duration now, Duration wake) noexcept {
  mark_time_ = now;
  awake_from_.set(epoch_ + now);
  const Duration credit =
      standing_.is_fifo() ? cpu_limit_.load() - mark_cpu_.get() : lane_.reservation.runtime;
  check_at_ = epoch_ + wake + credit;
}

void LaneRunner::grant_budget(Duration wake) noexcept {
  const Duration cpu = mark_cpu_.get();
  const Duration credit = budget_.grant(cpu - std::exchange(granted_at_cpu_, cpu), wake);
  cpu_limit_ = cpu + credit;
  if (credit > 0ns) return standing_.promote();
  standing_.demote(cpu);
}

/// Under `global`, reading the clock is enough: it makes the kernel check the reservation.
void LaneRunner::enforce(TimePoint now) noexcept {
  if (standing_.is_demoted() ? !standing_.is_in_section() : now < check_at_.load()) return;
  const Duration cpu = cpu_time(clock_);
  if (!standing_.is_fifo()) return;
  if (const Duration left = cpu_limit_.load() - cpu; left > 0ns) {
    check_at_ = now + left;  // It shares this core, so the lane can't be writing.
  } else {
    standing_.demote(cpu);
  }
}

Duration LaneRunner::budget_left() noexcept {
  return std::min(job_budget() - used_by_job(cpu_time()), ticket_.deadline - elapsed());
}

std::optional<LaneThread::RunningJob> LaneRunner::running_job() const {
  const std::size_t slot = running_slot_.get();
  if (slot == kNoTask) return std::nullopt;
  const std::size_t task = lane_.tasks[slot];
  const Duration cpu = cpu_time(clock_) - mark_cpu_.get();
  return RunningJob{task, program_.ledgers[task].resume.get() + set_.tasks[task].relative_deadline(),
                    cpu > limits_[slot].cpu + lane_.lead, cpu};
}

}  // namespace takt
