#pragma once

#include "task_budget_throttle.hpp"

namespace takt::gpu {

/// Tells the threads that launch for a job, as those of PyTorch's autograd and of XLA do, from threads that
/// have work of their own. A worker launches while a job sleeps and waits for it, and never between jobs.
class WorkerRouter final : public layer::JobRouter {
 public:
  explicit WorkerRouter(std::vector<TaskBudgetThrottle*> tasks) : tasks_{std::move(tasks)} {}

  layer::JobThrottle* find_job() noexcept override;
  void release_events() noexcept override;

  /// Until the first job, start hooks may be using the workers.
  void mark_job_started() noexcept { has_started_.store(true, std::memory_order_relaxed); }

 private:
  std::vector<TaskBudgetThrottle*> tasks_;
  std::atomic<bool> has_started_{false};
};

}  // namespace takt::gpu
