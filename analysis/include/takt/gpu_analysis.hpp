#pragma once

#include <span>

#include <takt/task_set.hpp>

/// How long jobs can have to wait for a GPU. Most users want `takt::analyze`; the arbiter uses this to admit
/// the tasks of several processes. docs/analysis.md gives the reasoning.
namespace takt {

/// What one task asks of the device.
struct GpuClaim {
  Duration budget{};
  Duration piece{};  ///< Its longest request.
  std::int64_t pieces = 1;
  Duration deadline{};
  Duration period{};  ///< The least time between two releases.

  static GpuClaim of(const Task& task) {
    const GpuBudget gpu = task.gpu.value_or(GpuBudget{.requests = 0});
    return {gpu.budget, gpu.piece(), gpu.pieces(), task.relative_deadline(), task.least_gap()};
  }
};

/// How long one job sleeps in all, and how often.
struct GpuWait {
  Duration time{};
  std::int64_t sleeps = 0;
};

/// A program without a budget may launch its next request this long before the last one ends.
inline constexpr Duration kGpuLead = std::chrono::microseconds{100};

/// The driver may switch between processes every 2 ms.
constexpr std::int64_t count_gpu_slices(Duration length) {
  constexpr Duration kSlice = std::chrono::milliseconds{2};
  return (length + kSlice - Duration{1}) / kSlice;
}

/// How long a request can keep the device, with the time slices that programs without a budget get meanwhile.
constexpr Duration gpu_price(Duration length, const GpuPlatform& platform) {
  return length + (platform.overhead + platform.preemption) * count_gpu_slices(length);
}

/// The job's own requests, behind one of a program without a budget.
GpuWait gpu_wait_alone(const GpuClaim& claim, const GpuPlatform& platform);

/// A bound for `claims[index]` that holds however the others compute, and however many requests they try to
/// make.
GpuWait gpu_wait(std::span<const GpuClaim> claims, std::size_t index, const GpuPlatform& platform);

}  // namespace takt
