#pragma once

#include <span>

#include <takt/detail/lane_order.hpp>
#include <takt/detail/ledger.hpp>
#include <takt/detail/mailbox.hpp>
#include <takt/detail/time_queue.hpp>
#include <takt/plan.hpp>

namespace takt::detail {

/// A job that a lane has taken.
struct Ticket {
  std::size_t slot = 0;  ///< The task's place in its lane,
  std::size_t task = 0;  ///< and in the task set.
  Duration release{};    ///< For an event task, the time of the event.
  Duration deadline{};
  std::uint64_t index = 0;    ///< Of the release.
  std::uint64_t skipped = 0;  ///< Releases dropped just before this one, or events merged into it.
  Duration
      deferral{};  ///< From an early event to when its job became ready. The plan counts from the latter.
};

/// A lane's rules: when jobs are released, in what order they run, and which are skipped. It is told the
/// time, counted from the start of the run, so the executor and the simulator share it. Only the constructor
/// allocates.
class JobQueue {
 public:
  enum class Order {
    deadline,  ///< As `get_lane_order_keys` says.
    release,   ///< Ties in the order of `Lane::tasks`.
  };

  /// There is a ledger for each task of the set, and if it has an event task, a mailbox too.
  JobQueue(const TaskSet& set, const Lane& lane, std::span<Ledger> ledgers, std::span<Mailbox> mailboxes = {},
           Order order = Order::deadline);

  /// What time zero is on the clock that events are stamped by.
  void set_epoch(TimePoint epoch) noexcept { epoch_ = epoch; }

  /// Whether it has an event task that may still run.
  [[nodiscard]] bool listens() const noexcept { return !event_slots_.empty(); }

  /// Whether the task has no job waiting or running, so that an event would release one.
  [[nodiscard]] bool awaits_event(std::size_t slot) const noexcept { return slots_[slot].release == kNever; }

  /// When the task's next event can come, if its events keep to the period and the jitter.
  [[nodiscard]] Duration get_expected_event(std::size_t slot) const noexcept {
    return event_timings_[slot].expected_event;
  }

  /// Queues a release for each task that has mail: at once, or as soon as its period allows.
  void collect(Duration now) noexcept {
    for (const std::size_t id : event_slots_) collect_one(id, now);
  }

  /// When `expire` next has something to do, or `kNever`.
  [[nodiscard]] Duration next_timeout() const noexcept;

  /// Counts one timeout that has passed by `now`, and returns its task. Collect first, and call this until
  /// it returns nothing.
  std::optional<std::size_t> expire(Duration now) noexcept;

  /// `kNever` if there is none.
  [[nodiscard]] Duration next_release() const noexcept { return waiting_.top().time; }

  /// No release comes before this, whatever events do.
  [[nodiscard]] Duration earliest_release() const noexcept;

  /// Releases all that is due by `now`.
  void release(Duration now) noexcept {
    while (waiting_.top().time <= now) release_one(now);
  }

  [[nodiscard]] bool has_job() const noexcept { return !ready_.empty(); }
  [[nodiscard]] Ticket peek() const noexcept { return ticket_for(slots_by_rank_[ready_.top().id]); }
  Ticket take() noexcept {
    const std::size_t id = slots_by_rank_[ready_.pop().id];
    if (slots_[id].mailbox != nullptr) [[unlikely]] {
      merge_events(slots_[id]);
    }
    return ticket_for(id);
  }

  /// Records the job and queues its task's next release. Returns whether it was late.
  bool finish(const Ticket& job, Duration start, Duration end) noexcept {
    Slot& slot = slots_[job.slot];
    Ledger& ledger = *slot.ledger;
    ledger.latency.record(start - job.release);
    ledger.response.record(end - job.release);
    ledger.completed.add(1);
    ledger.active.set(false);
    const bool late = end > job.deadline;
    if (slot.mailbox != nullptr) [[unlikely]] {
      finish_event(job, end);
    } else {
      advance(slot, 1);
      if (late) [[unlikely]] {
        record_miss(job);
        if (begin_resync(job)) skip_to(slot, end);
      }
      waiting_.push({slot.release, job.slot});
    }
    if (out_of_step_ && ready_.empty()) [[unlikely]] {
      rest(end);
    }
    return late;
  }

  /// The job did not complete, and its task will not run again.
  void retire(const Ticket& job, Duration now) noexcept;

  /// Moves the later releases of the job's task, and of all that name the same lane. The shifts of one job
  /// add up to at most `max_shift` either way; returns the part that was applied.
  Duration shift(const Ticket& job, Duration by) noexcept;

 private:
  struct Slot {
    Duration release{};  ///< Of the job that is waiting, ready or running.
    ExactPeriod period{};
    Duration deadline{};
    LaneOrderKey order_key{};  ///< With its rank within the lane.
    Duration shift{};          ///< Owed to the next release, while a job is ready or running.
    Duration deferral{};
    std::uint64_t index = 0;
    std::uint64_t skipped = 0;
    std::uint64_t disabled_count = 0;  ///< Of the releases before `index`.
    Ledger* ledger = nullptr;
    std::size_t task = 0;
    Mailbox* mailbox = nullptr;  ///< Of an event task, whose release is `kNever` until it has mail.
  };

  struct EventTiming {
    Duration min_gap{};
    Duration earliest_release{};
    Duration theoretical_arrival = -kNever;  ///< Of the next event, at the sustained rate.
    Duration expected_event{};
    std::uint64_t next_skip_index = 0;
  };

  [[nodiscard]] Ticket ticket_for(std::size_t id) const noexcept {
    const Slot& slot = slots_[id];
    const Duration arrival = slot.release - slot.deferral;
    return {id, slot.task, arrival, arrival + slot.deadline, slot.index, slot.skipped, slot.deferral};
  }

  static void move_release(Slot& slot, std::int64_t periods) noexcept {
    const auto index = static_cast<std::int64_t>(slot.index);
    slot.release += slot.period.is_whole()
                        ? slot.period.span * periods
                        : slot.period.get_release_time(index + periods) - slot.period.get_release_time(index);
    slot.index += static_cast<std::uint64_t>(periods);
  }

  static void advance(Slot& slot, std::int64_t releases) noexcept {
    move_release(slot, releases);
    if (slot.shift != Duration{}) [[unlikely]] {
      slot.release += slot.shift;
      slot.ledger->total_shift.add(std::exchange(slot.shift, {}));
    }
    slot.skipped = 0;
    slot.ledger->resume.set(slot.release);
    slot.ledger->due.set(slot.release);
  }

  void release_one(Duration now) noexcept {
    const std::size_t id = waiting_.pop().id;
    Slot& slot = slots_[id];
    Ledger& ledger = *slot.ledger;
    if (!ledger.enabled.get()) [[unlikely]] {
      pass_over(id, now);
      return;
    }
    if (slot.skipped > 0) [[unlikely]] {
      ledger.due.set(slot.release);
      ledger.skipped.add(slot.skipped);
    }
    if (slot.deferral > Duration{}) [[unlikely]] {
      ledger.deferred.add(1);
    }
    ledger.released.set(slot.index + 1 - slot.disabled_count);
    ledger.active.set(true);
    ready_.push({slot.release + slot.order_key.deadline, slot.order_key.rank});
  }

  void pass_over(std::size_t id, Duration now) noexcept;
  void record_miss(const Ticket& job) noexcept;
  /// After a miss. Returns whether the task drops releases to get back in step.
  bool begin_resync(const Ticket& job) noexcept;
  void collect_one(std::size_t id, Duration now) noexcept;
  static void merge_events(Slot& slot) noexcept;
  void finish_event(const Ticket& job, Duration end) noexcept;
  void skip_to_device_phase(const Ticket& job, Duration lateness) noexcept;
  void await_event(std::size_t id) noexcept;
  void defer_events(std::size_t id, Duration until) noexcept;
  void rest(Duration end) noexcept;
  void requeue_waiting() noexcept;
  static void skip_to(Slot& slot, Duration time) noexcept;
  /// How many releases fall before `time`, from the slot's present one on.
  static std::int64_t count_releases_before(const Slot& slot, Duration time) noexcept;
  void assign_order_keys(Order order);

  std::vector<Slot> slots_;
  std::vector<std::size_t> slots_by_rank_;
  TimeQueue waiting_;
  TimeQueue ready_;  ///< Its ids are ranks.
  bool out_of_step_ = false;
  Duration rest_;
  const TaskSet& set_;
  Ticket shifted_job_;
  Duration shifted_by_{};
  std::vector<std::size_t> event_slots_;
  std::vector<EventTiming> event_timings_;  ///< For each slot.

  TimePoint epoch_;
};

}  // namespace takt::detail
