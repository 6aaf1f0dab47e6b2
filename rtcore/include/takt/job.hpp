#pragma once

#include <cstdint>
#include <string_view>

#include <takt/time.hpp>

namespace takt {

class Dispatcher;

/// The job that a task's function is running. It is valid during that call, and every member is safe on a
/// lane.
class Job {
 public:
  TimePoint release;  ///< Start of the run + offset + index × period + shifts; or the time of the event.
  TimePoint deadline;
  std::uint64_t index;    ///< Of the release, from 0. Skipped and disabled releases count.
  std::uint64_t skipped;  ///< How many releases were dropped just before this one, or events merged into it.
  Duration deferral;      ///< How long the job was held back after `release`, because its event came early.

  /// Moves all later releases of this task, and of the tasks that name the same lane. One job can move them
  /// by at most the task's `max_shift` either way. Returns the part that was applied.
  Duration shift_next(Duration by) noexcept;

  /// The CPU time that this job can still use without overrunning or missing its deadline. It takes a system
  /// call. Under `step` no time passes, so each call counts as a hundredth of the budget.
  [[nodiscard]] Duration budget_left() noexcept;

  /// Whether the run is ending, so that a long job should give up. A job that was told so counts as
  /// unfinished.
  [[nodiscard]] bool cancelled() noexcept;

 private:
  friend class Dispatcher;
  Job(Dispatcher& dispatcher, TimePoint released, TimePoint due, std::uint64_t number, std::uint64_t dropped,
      Duration deferred_by)
      : release{released},
        deadline{due},
        index{number},
        skipped{dropped},
        deferral{deferred_by},
        dispatcher_{&dispatcher} {}

  Dispatcher* dispatcher_;
};

/// What the miss handler is told.
struct Miss {
  std::string_view task;
  TimePoint release;
  TimePoint deadline;
  bool unfinished;         ///< The job had not ended when the miss was noticed.
  bool timed_out = false;  ///< No event came for the task's `timeout`, from `release` to `deadline`.
};

}  // namespace takt
