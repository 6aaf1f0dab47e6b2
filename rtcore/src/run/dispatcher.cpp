#include "run/dispatcher.hpp"

namespace takt {

Duration Job::shift_next(Duration by) noexcept { return dispatcher_->queue_.shift(dispatcher_->ticket_, by); }

Duration Job::budget_left() noexcept { return std::max(dispatcher_->budget_left(), Duration::zero()); }

bool Job::cancelled() noexcept { return dispatcher_->cancelled_ = dispatcher_->is_ending(); }

Dispatcher::Dispatcher(const TaskSet& set, const Lane& lane, Program& program, Failures& failures,
                       detail::JobQueue::Order order)
    : set_{set},
      program_{program},
      failures_{failures},
      queue_{set, lane, program.ledgers, program.post->mailboxes, order},
      tasks_{lane.tasks} {
  entries_.reserve(tasks_.size());
  for (const std::size_t task : tasks_) {
    const std::function<void(Job&)>* function = &program.bindings[task].job;
    if (set.tasks[task].gpu && program.accelerator)
      function = &on_gpu_.emplace_back([accelerator = program.accelerator, task, function](Job& job) {
        accelerator->run_job(task, job, *function);
      });
    entries_.push_back({function, set.tasks[task].flush_to_zero});
  }
  std::ranges::sort(tasks_);
}

bool Dispatcher::run_start_hooks() noexcept {
  try {
    for (; started_ < tasks_.size(); ++started_) {
      if (set_.tasks[tasks_[started_]].gpu && program_.accelerator)
        program_.accelerator->prepare(tasks_[started_]);
      if (const auto& hook = program_.bindings[tasks_[started_]].start) hook();
    }
    return true;
  } catch (...) {
    keep_exception(tasks_[started_], true);
    return false;
  }
}

void Dispatcher::run_stop_hooks() noexcept {
  while (started_ > 0) {
    const std::size_t task = tasks_[--started_];
    try {
      if (const auto& hook = program_.bindings[task].stop) hook();
    } catch (...) {
      keep_exception(task, set_.tasks[task].on_error == OnError::stop);
    }
  }
}

Duration Dispatcher::job_budget() const noexcept {
  const Task& task = set_.tasks[ticket_.task];
  if (task.is_measured()) return task.relative_deadline();
  return task.wcet + (task.reclaim ? reclaimed_ : Duration::zero());
}

void Dispatcher::keep_exception(std::size_t task, bool fatal) noexcept {
  failures_.keep(task, fatal);
  if (fatal) program_.stop.request();
}

}  // namespace takt
