#pragma once

#include <array>
#include <cstdint>
#include <string_view>

/// The shared memory in which a run posts its figures for `takt top`. A reader gets its descriptor from an
/// abstract socket, so nothing is left behind however the process ends. Times are nanoseconds, and -1 is
/// none. A reader that sends a byte gets posts more often, with the times of recent jobs.
namespace takt::board {

inline constexpr std::string_view kSocketPrefix = "takt-top-";
inline constexpr std::int64_t kVersion = 1;

using Name = std::array<char, 208>;

/// The rows follow: tasks, servers and locks.
struct Head {
  std::int64_t version = kVersion;
  std::int64_t sequence = 0;  ///< Odd while the rows are being written.
  std::int64_t scheduler = 0;
  std::int64_t duration = 0;
  std::int64_t tasks = 0;
  std::int64_t servers = 0;
  std::int64_t locks = 0;
};

struct TaskRow {
  Name name{};
  std::int64_t core, deadline, wcet, longest_cpu, released, completed, skipped, missed, overruns, p99,
      longest, gpu_budget, gpu_longest, gpu_used, gpu_postponed, period, cpu_limit, thread, timed_jobs,
      timed_cpu, recent_cpu, recent_response;
};

struct ServerRow {
  Name name{};
  std::int64_t core, budget, period, cpu, completed, unfinished, refused, p99;
};

struct LockRow {
  Name name{};
  std::int64_t taken, longest_hold, longest_wait, overlong, undeclared;
};

}  // namespace takt::board
