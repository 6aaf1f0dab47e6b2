#include "task_budget_throttle.hpp"

#include "observe/tracepoints.hpp"

namespace takt::gpu {

TaskBudgetThrottle::TaskBudgetThrottle(const SharedStateMapping& mapping, std::size_t index, const Task& task,
                                       DeviceStream& stream, Label label)
    : mapping_{mapping},
      stream_{stream},
      label_{std::move(label)},
      budget_{mapping,
              index,
              GpuClaim::of(task),
              !task.is_event(),
              stream.get_event_pool(),
              [this](const BudgetThrottle::RequestResult& result) {
                TAKT_TRACE(gpu_request, label_.run, label_.task, result.waited, result.flight, result.used,
                           result.shared, result.postponed, result.overlong, result.overrun,
                           std::string_view{label_.device});
              }} {}

TaskBudgetThrottle::Scope::Scope(TaskBudgetThrottle& throttle, Job& job,
                                 const layer::Interface* layer) noexcept
    : throttle_{throttle}, layer_{layer} {
  thread_local const pid_t thread = ::gettid();
  const std::scoped_lock guard{throttle_.mutex_};
  throttle_.job_ = &job;
  throttle_.lane_thread_ = thread;
  throttle_.budget_.start_job((job.release + job.deferral).time_since_epoch());
  if (layer_ != nullptr) layer_->redirect_thread(&throttle_);
}

TaskBudgetThrottle::Scope::~Scope() {
  if (layer_ != nullptr) layer_->redirect_thread(nullptr);
  const std::scoped_lock guard{throttle_.mutex_};
  throttle_.budget_.end_job(now());
  throttle_.lane_thread_ = 0;
  throttle_.job_ = nullptr;
}

bool TaskBudgetThrottle::is_job_blocked() const {
  const std::uint32_t calls_before = gpu_call_sequence;
  const pid_t thread = lane_thread_;
  if (thread == 0 || calls_before % 2 != 0) return false;
  // The state follows the thread's name, which is in parentheses (proc(5)).
  const std::string stat = read_text("/proc/self/task/" + std::to_string(thread) + "/stat");
  const std::size_t name_end = stat.rfind(')');
  return name_end != std::string::npos && stat.compare(name_end, 3, ") S") == 0 &&
         gpu_call_sequence == calls_before && is_in_job();
}

bool TaskBudgetThrottle::run_request(void (*work)(void*, Stream), void* self) {
  std::unique_lock lock{mutex_};
  if (is_in_request_) throw Error{Error::Kind::input, "a GPU request can't be made inside another"};
  while (const auto condition = budget_.begin_request(now())) {
    if (is_cancelled(*condition)) return false;
    const GpuCallScope call{this};
    lock.unlock();
    wait(*condition);
    lock.lock();
  }
  GpuEventPool& events = stream_.get_event_pool();
  const Duration began = now();
  const GpuEvent start = events.record_event(stream_.stream(), EventKind::timestamp);
  // What was launched before a throw still runs, and has to be accounted for.
  std::exception_ptr failure;
  const auto call_unlocked = [&](auto action) {
    lock.unlock();
    try {
      action();
    } catch (...) {
      if (!failure) failure = std::current_exception();
    }
    lock.lock();
  };
  is_in_request_ = true;
  call_unlocked([&] { work(self, stream_.stream()); });
  const GpuEvent stop = events.record_event(stream_.stream(), EventKind::timestamp);
  const Duration launched = now();
  budget_.submit_request(launched);
  call_unlocked([&] {
    const GpuCallScope call{this};
    stream_.await(stop);
  });
  is_in_request_ = false;
  budget_.finish_request(now(), start && stop ? events.get_elapsed_time(start, stop).value_or(0ns) : 0ns,
                         launched - began);
  events.release_event(start);
  events.release_event(stop);
  if (failure) std::rethrow_exception(failure);
  return true;
}

/// A launch can't be refused, so when the run ends it just goes.
std::optional<WaitCondition> TaskBudgetThrottle::begin_launch(const Request& request, Duration now,
                                                              LaunchRecord& record) noexcept {
  const std::scoped_lock guard{mutex_};
  if (is_in_request_ || job_ == nullptr) return std::nullopt;
  const std::optional<WaitCondition> condition = budget_.begin_launch(request, now, record);
  return condition && is_cancelled(*condition) ? std::nullopt : condition;
}

void TaskBudgetThrottle::end_launch(const Request& request, Duration now,
                                    const LaunchRecord& record) noexcept {
  const std::scoped_lock guard{mutex_};
  budget_.end_launch(request, now, record);
}

void TaskBudgetThrottle::release_events() noexcept {
  const std::scoped_lock guard{mutex_};
  budget_.release_events();
  stream_.get_event_pool().destroy_spare_events();
}

}  // namespace takt::gpu
