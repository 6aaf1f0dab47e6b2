#pragma once

#include <takt/job.hpp>
#include <takt/task_set.hpp>

#include "client/budget_throttle.hpp"
#include "device/device.hpp"
#include "device/inheriting_mutex.hpp"

namespace takt::gpu {

/// The budget of one of an executor's tasks, for one run. Its lane uses it, and so do threads that launch for
/// the lane's job.
class TaskBudgetThrottle final : public layer::JobThrottle {
 public:
  /// For traces.
  struct Label {
    std::int32_t run = 0;
    std::size_t task = 0;
    std::string device{};
  };

  /// One job. With the `layer`, whatever its thread launches comes through the throttle.
  class Scope {
   public:
    Scope(TaskBudgetThrottle& throttle, Job& job, const layer::Interface* layer) noexcept;
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    TaskBudgetThrottle& throttle_;
    const layer::Interface* layer_;
  };

  TaskBudgetThrottle(const SharedStateMapping& mapping, std::size_t index, const Task& task,
                     DeviceStream& stream, Label label);

  [[nodiscard]] bool is_in_job() const { return lane_thread_ != 0; }

  /// Whether its job sleeps on something other than the GPU, such as another thread.
  [[nodiscard]] bool is_job_blocked() const;

  /// As `Gpu::run`.
  bool run_request(void (*work)(void*, Stream), void* self);

  std::optional<WaitCondition> begin_launch(const Request& request, Duration now,
                                            LaunchRecord& record) noexcept override;
  void end_launch(const Request& request, Duration now, const LaunchRecord& record) noexcept override;
  void wait(const WaitCondition& condition) const noexcept override { mapping_.wait(condition); }
  void release_events() noexcept;

  [[nodiscard]] GpuReport get_report() const { return budget_.get_report(); }

 private:
  /// Only a postponed request waits for long.
  [[nodiscard]] bool is_cancelled(const WaitCondition& condition) const {
    return condition.word == nullptr && job_->cancelled();
  }

  const SharedStateMapping& mapping_;
  DeviceStream& stream_;
  Label label_;
  std::atomic<pid_t> lane_thread_{0};  ///< During a job.
  InheritingMutex mutex_;              ///< Guards the rest, and the stream's event pool.
  BudgetThrottle budget_;
  Job* job_ = nullptr;
  bool is_in_request_ = false;
};

}  // namespace takt::gpu
