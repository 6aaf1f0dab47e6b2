#pragma once

#include <functional>

#include <takt/job.hpp>
#include <takt/plan.hpp>
#include <takt/report.hpp>

namespace takt {

class Executor;

/// The GPU, as the executor sees it. Users want `Gpu`, of <takt/gpu.hpp>.
class Accelerator {
 public:
  Accelerator() = default;
  Accelerator(const Accelerator&) = delete;
  Accelerator& operator=(const Accelerator&) = delete;
  virtual ~Accelerator() = default;

  /// Whether other processes can come to have budgets on it.
  [[nodiscard]] virtual bool is_shared() const = 0;

  /// A run in real time is about to start; `run` names it in traces. Throws if the budgets are refused.
  virtual void begin(const Plan& plan, std::int32_t run) = 0;
  virtual void end() noexcept = 0;

  /// These are called on the lane of a task with a `gpu`: before its start hook, around each job, and in a
  /// stand-in job.
  virtual void prepare(std::size_t task) = 0;
  virtual void run_job(std::size_t task, Job& job, const std::function<void(Job&)>& function) = 0;
  virtual void stand_in(std::size_t task) = 0;

  /// From any thread.
  virtual void describe(Report& report) const = 0;

  Executor* executor = nullptr;  ///< While it is attached to one.
};

}  // namespace takt
