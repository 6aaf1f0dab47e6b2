#pragma once

#include <takt/gpu_arbiter.hpp>

/// The real arbiter's and clients' logic on the simulated device, in simulated time.
namespace takt::test {

struct RigProgram {
  std::vector<Duration> kernels{};  ///< It launches them in turn, over and over.
  std::size_t batch = 0;            ///< It waits for the device after so many; never if zero.
  Duration idle{};                  ///< After that.
  double weight = 1;
  Duration period{};  ///< Makes the kernels one job, with a budget if there is an arbiter.
  std::optional<std::int64_t>
      context{};  ///< Default: one of its own. Nothing preempts it in a job's context.
  Duration from{};
  Duration until = kNever;
  std::int64_t command_id = 0;     ///< Default: one of its own.
  Duration allowed_wait = kNever;  ///< Of a job's plan.
};

struct RigResult {
  double share = 0;         ///< Of the time after the first fifth.
  Duration p99{};           ///< Of a job's response, likewise.
  Duration max_response{};  ///< From the start.
  Duration max_launch_delay{};
  std::size_t refused_count = 0;  ///< Of launches.
};

/// With no policy there is no arbiter.
std::vector<RigResult> run_rig(const std::vector<RigProgram>& programs, std::optional<GpuPolicy> policy,
                               Duration length = std::chrono::seconds{5});

/// Ten kernels of 100us at 100 Hz.
RigProgram rig_job();

}  // namespace takt::test
