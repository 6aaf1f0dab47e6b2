// The job queue's rules for event tasks. Two limits space the releases, as in the dual generic cell rate
// algorithm (ITU-T I.371). No gap is shorter than the one that the plan allows for. And any n gaps together
// are at least n - 1 periods, less the drift and the jitter: that holds a flood to the period, and leaves one
// period in which to catch up after a late event.

#include <takt/detail/job_queue.hpp>

#include "arithmetic.hpp"

namespace takt::detail {

void JobQueue::collect_one(std::size_t id, Duration now) noexcept {
  Slot& slot = slots_[id];
  if (!awaits_event(id) || !slot.mailbox->has_mail()) return;
  const Duration stamp = slot.mailbox->notice(epoch_ + now) - epoch_;
  slot.release = std::clamp(stamp, set_.tasks[slot.task].offset, kNever / 2);
  slot.deferral = 0ns;
  slot.ledger->event_time.set(slot.release);
  slot.ledger->silent_at.set(kNever);
  defer_events(id, event_timings_[id].earliest_release);
  slot.ledger->resume.set(slot.release);
  waiting_.push({slot.release, id});
}

/// A job that has not started will see what later events brought, so they need no job of their own.
void JobQueue::merge_events(Slot& slot) noexcept {
  slot.skipped = std::max<std::uint64_t>(slot.mailbox->collect(), 1) - 1;
  slot.ledger->merged.add(slot.skipped);
}

void JobQueue::finish_event(const Ticket& job, Duration end) noexcept {
  ++slots_[job.slot].index;
  await_event(job.slot);
  if (end > job.deadline) {
    record_miss(job);
    if (end <= job.deadline + job.deferral) {
      skip_to_device_phase(job, end - job.deadline);
    } else if (begin_resync(job)) {
      defer_events(job.slot, end);
    }
  }
  collect_one(job.slot, end);
}

/// The job was late only because it was deferred. Where the plan has too little room to catch up within a few
/// periods, the next job waits for the event after its own and stands for both.
void JobQueue::skip_to_device_phase(const Ticket& job, Duration lateness) noexcept {
  constexpr int kMaxCatchUpPeriods = 4;
  constexpr std::uint64_t kMinJobsBetweenSkips = 16;
  const Task& task = set_.tasks[job.task];
  EventTiming& timing = event_timings_[job.slot];
  const Duration gain = task.period - timing.min_gap;
  const bool catches_up = gain >= task.period / 8 || lateness <= kMaxCatchUpPeriods * gain;
  // Merged events are a flood, which has no phase to regain. A descriptor's flood shows only as skips that
  // fail.
  const bool is_flooded = job.skipped > 0 || job.index < timing.next_skip_index;
  if (task.on_miss == OnMiss::catch_up || catches_up || is_flooded) return;
  timing.next_skip_index = job.index + kMinJobsBetweenSkips;
  const Duration tolerance = task.jitter + 2 * task.get_max_drift() + set_.platform.overhead;
  defer_events(job.slot, job.release + 2 * task.period + tolerance);
}

void JobQueue::await_event(std::size_t id) noexcept {
  Slot& slot = slots_[id];
  const Task& task = set_.tasks[slot.task];
  EventTiming& timing = event_timings_[id];
  const Duration last = std::exchange(slot.release, kNever);
  if (slot.deferral == 0ns) timing.next_skip_index = 0;
  timing.expected_event = last - slot.deferral + task.least_gap();
  timing.theoretical_arrival =
      std::max(timing.theoretical_arrival, last) + task.period - task.get_max_drift();
  timing.earliest_release =
      std::max(last + timing.min_gap, timing.theoretical_arrival - task.jitter - task.period);
  slot.skipped = 0;
  slot.ledger->resume.set(kNever);
  slot.ledger->event_time.set(kNever);
  if (task.timeout) slot.ledger->silent_at.set(last + *task.timeout);
}

void JobQueue::defer_events(std::size_t id, Duration until) noexcept {
  Slot& slot = slots_[id];
  until = std::min(until, kNever / 2);
  event_timings_[id].earliest_release = std::max(event_timings_[id].earliest_release, until);
  if (slot.release >= until) return;
  slot.deferral += until - std::exchange(slot.release, until);
  slot.ledger->resume.set(until);
}

Duration JobQueue::earliest_release() const noexcept {
  Duration earliest = next_release();
  for (const std::size_t id : event_slots_) {
    if (awaits_event(id)) earliest = std::min(earliest, event_timings_[id].earliest_release);
  }
  return earliest;
}

Duration JobQueue::next_timeout() const noexcept {
  Duration next = kNever;
  for (const std::size_t id : event_slots_) next = std::min(next, slots_[id].ledger->silent_at.get() + 1ns);
  return next;
}

std::optional<std::size_t> JobQueue::expire(Duration now) noexcept {
  for (const std::size_t id : event_slots_) {
    const std::size_t task = slots_[id].task;
    Ledger& ledger = *slots_[id].ledger;
    while (ledger.silent_at.get() < now) {
      const Duration passed = ledger.silent_at.get();
      ledger.silent_at.add(set_.tasks[task].timeout.value_or(kNever));
      if (!ledger.enabled.get()) continue;
      ledger.timeouts.add(1);
      ledger.missed.add(1);
      ledger.last_timeout.set(passed);
      return task;
    }
  }
  return std::nullopt;
}

}  // namespace takt::detail
