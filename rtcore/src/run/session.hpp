#pragma once

#include <takt/plan.hpp>
#include <takt/report.hpp>

namespace takt {

inline std::uint64_t count_misses(const Report& report) {
  std::uint64_t count = 0;
  for (const TaskReport& task : report.tasks) count += task.missed;
  return count;
}

/// One life of the tasks, from `on_start` to `on_stop`, in real or in simulated time.
class Session {
 public:
  Session() = default;
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  virtual ~Session() = default;

  /// Unless it has ended, in which case the request would wait for the next session.
  virtual void request_stop() = 0;

  /// Returns once it has ended. Throws what a task threw.
  virtual Report wait() = 0;
  [[nodiscard]] virtual Report report() const = 0;
  [[nodiscard]] virtual bool is_over() const = 0;
  [[nodiscard]] virtual std::uint64_t misses() const { return count_misses(report()); }
  virtual void trace_plan() const {}

  /// Whether a job of this session is still running, although the session is over.
  [[nodiscard]] virtual bool has_hung_job() const = 0;
  [[nodiscard]] virtual const Plan& plan() const = 0;
};

}  // namespace takt
