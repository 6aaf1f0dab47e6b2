#include "worker_router.hpp"

namespace takt::gpu {

layer::JobThrottle* WorkerRouter::find_job() noexcept {
  // A worker may once launch for a job that has not waited for it.
  constexpr Duration kIndependenceTimeout = 1s;
  thread_local Duration independent_until{};
  thread_local const TaskBudgetThrottle* last_task = nullptr;
  for (const Duration timeout_at = now() + 2ms; now() < timeout_at; WaitCondition{now() + 50us}.sleep()) {
    if (std::ranges::none_of(tasks_, &TaskBudgetThrottle::is_in_job)) {
      if (has_started_.load(std::memory_order_relaxed)) independent_until = now() + kIndependenceTimeout;
      last_task = nullptr;
      return nullptr;
    }
    if (now() < independent_until) return nullptr;
    auto task = std::ranges::find(tasks_, last_task);
    if (task == tasks_.end() || !(*task)->is_in_job())
      task = std::ranges::find_if(tasks_, &TaskBudgetThrottle::is_job_blocked);
    if (task == tasks_.end()) continue;
    last_task = *task;
    return *task;
  }
  return nullptr;
}

void WorkerRouter::release_events() noexcept {
  for (TaskBudgetThrottle* task : tasks_) task->release_events();
}

}  // namespace takt::gpu
