#pragma once

#include <takt/plan.hpp>

namespace takt {

/// The work that a server meets on its core: each task's mean job on its grid, over one cycle that repeats.
class Foreground {
 public:
  Foreground(const TaskSet& set, const Plan& plan, std::size_t server);

  /// When `work` that is ready at `time` is done, if it gives way to all that is due before `deadline`. Under
  /// `fifo` a lane of higher priority is due at once, and any other at `kNever` / 2.
  /// Each job that it passes is one step of `effort`.
  [[nodiscard]] Duration finish(Duration time, Duration work, Duration deadline, Effort& effort) const;

  [[nodiscard]] double utilization() const { return utilization_; }
  [[nodiscard]] Duration mean_gap() const {
    return jobs_.empty() ? kNever : cycle_ / std::ssize(jobs_) + Duration{1};
  }

 private:
  struct Job {
    Duration release{};
    Duration work{};
    Duration deadline{};        ///< From the release.
    std::size_t busy_from = 0;  ///< The job that began its busy period.
  };

  std::vector<Job> jobs_;
  Duration cycle_{1};
  double utilization_ = 0;
};

}  // namespace takt
