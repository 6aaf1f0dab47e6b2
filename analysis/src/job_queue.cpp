#include <takt/detail/job_queue.hpp>

#include "arithmetic.hpp"

namespace takt::detail {

JobQueue::JobQueue(const TaskSet& set, const Lane& lane, std::span<Ledger> ledgers,
                   std::span<Mailbox> mailboxes, Order order)
    : waiting_{lane.tasks.size()},
      ready_{lane.tasks.size()},
      rest_{lane.rest > 0ns ? lane.rest + lane.lead : 0ns},
      set_{set},
      event_timings_(lane.tasks.size()) {
  // An ordinary thread takes nothing from the lanes that have a reservation.
  const bool catches_up = lane.catches_up || lane.kind == Lane::Kind::unreserved;
  slots_.reserve(lane.tasks.size());
  const auto counts = Histogram::make_table(2 * lane.tasks.size());
  for (const std::size_t index : lane.tasks) {
    const Task& task = set.tasks[index];
    ledgers[index].counts = counts;
    ledgers[index].latency.attach(*counts, 2 * slots_.size());
    ledgers[index].response.attach(*counts, 2 * slots_.size() + 1);
    slots_.push_back({.release = task.offset,
                      .period = task.get_exact_period(),
                      .deadline = task.relative_deadline(),
                      .ledger = &ledgers[index],
                      .task = index});
    advance(slots_.back(), 0);
    if (!task.is_event()) continue;
    const std::size_t id = event_slots_.emplace_back(slots_.size() - 1);
    slots_[id].mailbox = &mailboxes[index];
    await_event(id);
    event_timings_[id] = {.min_gap = catches_up ? task.get_catch_up_gap() : task.least_gap(),
                          .earliest_release = task.offset,
                          .expected_event = task.offset};
  }
  assign_order_keys(order);
  requeue_waiting();
}

void JobQueue::assign_order_keys(Order order) {
  slots_by_rank_.resize(slots_.size());
  std::iota(slots_by_rank_.begin(), slots_by_rank_.end(), std::size_t{0});
  if (order == Order::deadline && slots_.size() > 1) {
    const std::vector<LaneOrderKey> keys = get_lane_order_keys(set_);
    for (Slot& slot : slots_) slot.order_key = keys[slot.task];
    std::ranges::sort(slots_by_rank_, {}, [&](std::size_t id) { return slots_[id].order_key.rank; });
  }
  for (std::size_t rank = 0; rank < slots_.size(); ++rank) slots_[slots_by_rank_[rank]].order_key.rank = rank;
}

void JobQueue::retire(const Ticket& job, Duration now) noexcept {
  Slot& slot = slots_[job.slot];
  Ledger& ledger = *slot.ledger;
  ledger.retired.set(true);
  ledger.active.set(false);
  ledger.abandoned.add(1);
  ledger.silent_at.set(kNever);
  std::erase(event_slots_, job.slot);
  if (now > job.deadline) ledger.missed.add(1);
}

Duration JobQueue::shift(const Ticket& job, Duration by) noexcept {
  const Task& task = set_.tasks[job.task];
  if (shifted_job_.task != job.task || shifted_job_.index != job.index) shifted_by_ = 0ns;
  shifted_job_ = job;
  by = std::clamp(by, -task.max_shift - shifted_by_, task.max_shift - shifted_by_);
  shifted_by_ += by;
  slots_[job.slot].shift += by;
  if (task.lane.empty() || slots_.size() == 1 || by == 0ns) return by;

  for (Slot& slot : slots_) {
    Ledger& ledger = *slot.ledger;
    if (slot.task == job.task || set_.tasks[slot.task].lane != task.lane) continue;
    if (ledger.active.get()) {
      slot.shift += by;
    } else {
      slot.release += by;
      ledger.total_shift.add(by);
      ledger.resume.set(slot.release);
      ledger.due.set(ledger.due.get() + by);
    }
  }
  requeue_waiting();
  return by;
}

/// A disabled task keeps its place on the grid, and its releases are not counted.
void JobQueue::pass_over(std::size_t id, Duration now) noexcept {
  Slot& slot = slots_[id];
  if (slot.mailbox != nullptr) {
    slot.mailbox->collect();
    return await_event(id);
  }
  slot.ledger->skipped.add(slot.skipped);
  slot.ledger->released.set(slot.index - slot.disabled_count);
  const std::int64_t count = count_releases_before(slot, now + 1ns);
  slot.disabled_count += static_cast<std::uint64_t>(count);
  advance(slot, count);
  waiting_.push({slot.release, id});
}

void JobQueue::record_miss(const Ticket& job) noexcept {
  Ledger& ledger = *slots_[job.slot].ledger;
  ledger.missed.add(1);
  ledger.last_miss.set(job.release);
}

bool JobQueue::begin_resync(const Ticket& job) noexcept {
  if (set_.tasks[job.task].on_miss == OnMiss::catch_up) return false;
  out_of_step_ = rest_ > 0ns;
  return true;
}

void JobQueue::rest(Duration end) noexcept {
  out_of_step_ = false;
  for (std::size_t id = 0; id < slots_.size(); ++id) {
    if (slots_[id].mailbox != nullptr) {
      defer_events(id, end + rest_);
    } else {
      skip_to(slots_[id], end + rest_);
    }
  }
  requeue_waiting();
}

void JobQueue::requeue_waiting() noexcept {
  waiting_.clear();
  for (std::size_t id = 0; id < slots_.size(); ++id) {
    const Ledger& ledger = *slots_[id].ledger;
    if (!ledger.active.get() && !ledger.retired.get() && !awaits_event(id))
      waiting_.push({slots_[id].release, id});
  }
}

/// They are counted once they lie in the past, since the run may end first.
void JobQueue::skip_to(Slot& slot, Duration time) noexcept {
  if (time <= slot.release || !slot.ledger->is_live()) return;
  const std::int64_t dropped = count_releases_before(slot, time);
  move_release(slot, dropped);
  slot.skipped += static_cast<std::uint64_t>(dropped);
  slot.ledger->resume.set(slot.release);
}

std::int64_t JobQueue::count_releases_before(const Slot& slot, Duration time) noexcept {
  const auto index = static_cast<std::int64_t>(slot.index);
  return slot.period.count_releases_before(time - slot.release + slot.period.get_release_time(index)) - index;
}

}  // namespace takt::detail
