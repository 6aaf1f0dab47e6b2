#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <takt/task_set.hpp>

/// What happened in a run or a simulation. <takt/print.hpp> turns it into tables and JSON.
namespace takt {

struct Distribution {
  struct Bucket {
    Duration value{};  ///< Within 1% of each of its samples.
    std::uint64_t count = 0;
    bool operator==(const Bucket&) const = default;
  };

  Duration p50{};
  Duration p99{};
  Duration max{};  ///< Exact.
  Duration mean{};
  std::vector<Bucket> histogram{};  ///< Ascending, without the empty buckets.
  bool operator==(const Distribution&) const = default;
};

/// The value that `percent` of an ascending histogram's samples do not pass.
Duration percentile(const std::vector<Distribution::Bucket>& histogram, double percent);

struct GpuReport {
  std::uint64_t requests = 0;
  std::uint64_t postponed = 0;  ///< Requests that had to wait for the next period's budget.
  std::uint64_t overlong = 0;   ///< Requests above `longest_request`.
  std::uint64_t overruns = 0;   ///< Jobs that used more than the budget.
  Duration used{};              ///< Device time, in all.
  Duration longest_job{};
  Duration longest_request{};
  Duration longest_wait{};          ///< That one job spent on its requests.
  std::uint64_t most_requests = 0;  ///< In one job.
  bool operator==(const GpuReport&) const = default;
};

struct TaskReport {
  std::string name{};
  std::optional<int> core{};
  /// Counted apart from the next three. It is their sum, except in a snapshot taken as a job starts or ends.
  std::uint64_t released = 0;
  std::uint64_t completed = 0;
  std::uint64_t skipped = 0;  ///< Never ran.
  std::uint64_t unfinished = 0;
  std::uint64_t missed = 0;                  ///< The deadline passed before the job ended, if it ever did.
  std::uint64_t overruns = 0;                ///< Used more CPU time than the wcet and the overheads.
  std::uint64_t undeclared_sleeps = 0;       ///< Slept without `waits`.
  std::uint64_t deferred = 0;                ///< Events that came too early, and were released later.
  std::uint64_t merged = 0;                  ///< Events that shared a release with an earlier one.
  std::uint64_t timeouts = 0;                ///< Times that no event came. Each is also counted as missed.
  Distribution latency{};                    ///< Start minus release, or minus the event.
  Distribution response{};                   ///< End minus release, or minus the event.
  std::optional<Duration> suggested_wcet{};  ///< For `wcet: measure`: the longest job and a quarter more.
  std::optional<GpuReport> gpu{};
  bool operator==(const TaskReport&) const = default;
};

/// The counts are of posted jobs. Asio's handlers show only in the CPU time.
struct ServerReport {
  std::string name{};
  std::optional<int> core{};
  std::uint64_t completed = 0;
  std::uint64_t unfinished = 0;  ///< Waiting or running.
  std::uint64_t refused = 0;     ///< Found the queue full.
  std::uint64_t late = 0;        ///< Ended after their soft deadline.
  Duration cpu{};
  Distribution response{};  ///< End minus posting.
  bool operator==(const ServerReport&) const = default;
};

/// The times are those that `ChainPlan` bounds.
struct ChainReport {
  std::string name{};
  std::uint64_t missed = 0;  ///< Reactions that took longer than the deadline.
  Distribution reaction{};
  Distribution age{};
  bool operator==(const ChainReport&) const = default;
};

/// Of a lock that the task file names.
struct LockReport {
  std::string name{};
  std::uint64_t taken = 0;
  std::uint64_t overlong = 0;    ///< Sections that used more CPU time than was declared.
  std::uint64_t undeclared = 0;  ///< Sections of a thread that does not list the lock, or not so many times.
  Duration longest_hold{};       ///< With preemptions.
  Duration longest_wait{};       ///< For the lock itself, or at its gate.
  bool operator==(const LockReport&) const = default;
};

struct Report {
  Scheduler scheduler = Scheduler::none;
  bool simulated = false;
  Duration duration{};
  std::optional<Duration> cpu{};  ///< The process's CPU time while tasks ran; real runs only.
  std::vector<TaskReport> tasks{};
  std::vector<ServerReport> servers{};
  std::vector<ChainReport> chains{};  ///< Simulations only.
  std::vector<LockReport> locks{};
  std::string gpu{};                     ///< The device's name, or "simulated"; empty if no task uses one.
  std::vector<std::string> deadlocks{};  ///< The resource-allocation graph of each, for Graphviz.
  std::vector<std::string> notes{};      ///< Each assumption of the plan that broke, and what to do.

  /// No task or chain missed a deadline, and no release was skipped.
  [[nodiscard]] bool is_clean() const;
  bool operator==(const Report&) const = default;
};

}  // namespace takt
