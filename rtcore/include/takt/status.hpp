#pragma once

#include <memory>
#include <string>
#include <vector>

#include <takt/report.hpp>

/// The figures of the executors that run on this machine, as `takt top` shows them.
namespace takt {

/// What `takt profile` and `takt colocate` need of a task.
struct TaskDetail {
  Duration period{};
  std::optional<Duration> cpu_limit{};  ///< The CPU time that its budget allows a job.
  int thread = 0;

  /// Of the jobs that ended while a `Top` was `attentive`.
  std::uint64_t timed_jobs = 0;
  Duration timed_cpu{};
  Duration recent_cpu{};  ///< The longest between the executor's last two posts, or zero.
  Duration recent_response{};
};

struct TaskStatus {
  TaskReport counts{};  ///< Of its times, only the response's p99 and max.
  Duration deadline{};
  std::optional<Duration> wcet{};
  Duration longest_cpu{};  ///< Zero while every job has been too short to measure.
  double rate = 0;         ///< Jobs a second, since the sample before or else since the start.
  Duration gpu_budget{};
  TaskDetail detail{};
};

struct ServerStatus {
  ServerReport counts{};
  Duration budget{};
  Duration period{};
  double rate = 0;
  double budget_use = 0;  ///< Over the same time.
};

struct ExecutorStatus {
  int process = 0;
  std::string program{};
  std::string run{};  ///< Tells the executors of one process apart.
  Scheduler scheduler = Scheduler::none;
  Duration duration{};
  std::vector<TaskStatus> tasks{};
  std::vector<ServerStatus> servers{};
  std::vector<LockReport> locks{};
};

/// Reads the shared memory of this user's executors, or as root of everyone's. Their supervisors fill it in
/// while this lives, and no lane is disturbed.
class Top {
 public:
  /// If `attentive`, executors post every 20 ms instead of 200, and time their jobs.
  explicit Top(bool attentive = false);
  Top(const Top&) = delete;
  Top& operator=(const Top&) = delete;
  ~Top();

  /// By process. Unless attentive, it may wait up to a second for an executor that it has not met.
  std::vector<ExecutorStatus> sample();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace takt
