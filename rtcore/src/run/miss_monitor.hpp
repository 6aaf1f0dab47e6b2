#pragma once

#include "run/stage.hpp"

namespace takt {

/// Notices misses from outside the lanes, so that a job which hangs is noticed too. It calls the handler and
/// applies `on_miss: stop`.
class MissMonitor {
 public:
  explicit MissMonitor(Stage& stage);

  static bool is_needed(const TaskSet& set, const Program& program);

  /// Looks once, and returns when the next deadline falls.
  TimePoint look() noexcept;

  /// The body of its thread, where it is not a task of the plan.
  void run() noexcept;
  void dismiss() noexcept { dismissed_.store(1); }

 private:
  void report(std::size_t task, Duration release, bool unfinished) noexcept;
  Duration look_at_events(std::size_t index, Duration now) noexcept;

  Stage& stage_;
  std::vector<Duration> reported_;  ///< The release of each task's last reported miss.
  std::vector<Duration> timed_out_;
  Futex dismissed_;
};

}  // namespace takt
