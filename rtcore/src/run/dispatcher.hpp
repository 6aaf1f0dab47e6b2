#pragma once

#include <list>

#include <takt/detail/job_queue.hpp>

#include "linux/flush_to_zero.hpp"
#include "run/program.hpp"

namespace takt {

/// Calls the functions of one queue's tasks, and deals with what they throw. A lane does that in real time,
/// and `step` in simulated time.
class Dispatcher {
 public:
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  virtual ~Dispatcher() = default;

 protected:
  Dispatcher(const TaskSet& set, const Lane& lane, Program& program, Failures& failures,
             detail::JobQueue::Order order);

  /// False if one threw.
  bool run_start_hooks() noexcept;

  /// In reverse order, for the tasks that started.
  void run_stop_hooks() noexcept;

  /// Runs the job in `ticket_`. False if it threw; its task is then to be retired.
  bool run_job() noexcept {
    const Entry& entry = entries_[ticket_.slot];
    Job job{*this,         epoch_ + ticket_.release, epoch_ + ticket_.deadline,
            ticket_.index, ticket_.skipped,          ticket_.deferral};
    try {
      if (entry.flush_to_zero) [[unlikely]] {
        const FlushToZero mode;
        (*entry.function)(job);
      } else {
        (*entry.function)(job);
      }
      return true;
    } catch (...) {
      keep_exception(ticket_.task, set_.tasks[ticket_.task].on_error == OnError::stop);
      return false;
    }
  }

  /// The CPU time that the task in `ticket_` may use in one job.
  [[nodiscard]] Duration job_budget() const noexcept;

  virtual Duration budget_left() noexcept = 0;
  [[nodiscard]] virtual bool is_ending() const noexcept = 0;

  const TaskSet& set_;
  Program& program_;
  Failures& failures_;
  detail::JobQueue queue_;
  detail::Ticket ticket_;
  TimePoint epoch_;
  bool cancelled_ = false;
  Duration reclaimed_{};  ///< The part of the lane's budget that a task with `reclaim` gets beyond its wcet.

 private:
  friend class Job;
  struct Entry {
    const std::function<void(Job&)>* function;
    bool flush_to_zero;
  };

  void keep_exception(std::size_t task, bool fatal) noexcept;

  std::list<std::function<void(Job&)>> on_gpu_;
  std::vector<Entry> entries_;
  std::vector<std::size_t> tasks_;
  std::size_t started_ = 0;
};

}  // namespace takt
