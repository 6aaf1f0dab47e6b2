#pragma once

#include <takt/trace.hpp>

#include "explain/core_history.hpp"
#include "read/recorded_run.hpp"

namespace takt {

struct LockWait {
  Duration from{};
  Duration to = kNever;
  std::string lock{};
  std::string holder{};
};

/// Of all a job's requests.
struct GpuTimes {
  Duration used{};
  Duration blocked{};
  Duration postponed{};
};

/// What the events say of one job.
struct RecordedJob {
  std::size_t task = 0;
  Duration release{};
  Duration start{};
  Duration end{};
  std::optional<Duration> cpu{};  ///< Empty if the trace ends inside it.
  bool slept = false;
  bool was_throttled = false;
  std::optional<std::size_t> debtor{};  ///< The task of its lane that had just used up the budget.
  std::vector<LockWait> waits{};
  GpuTimes gpu{};
  Duration deferral{};  ///< From an early event to when the job became ready.
};

/// Splits its response.
std::vector<Delay> split_response(const RecordedRun& run, const RecordedJob& job, const CoreHistory& core);

/// The delay that goes furthest beyond what the plan allows for.
const Delay& chief_of(const RecordedRun& run, std::size_t task, const std::vector<Delay>& delays);

}  // namespace takt
