#pragma once

#include <deque>
#include <exception>
#include <functional>

#include <takt/detail/ledger.hpp>
#include <takt/executor.hpp>

#include "locks/named_lock.hpp"
#include "run/post_office.hpp"

namespace takt {

struct Binding {
  std::function<void(Job&)> job;
  std::function<void()> start;
  std::function<void()> stop;
  std::vector<int> descriptors;
};

/// Asks a run to end. Every call is safe on a lane and in a signal handler.
class StopSignal {
 public:
  void request() noexcept {
    TimePoint none = kNoTimeout;
    time_.compare_exchange_strong(none, Clock::now());
    events.bump();
  }
  void reset() noexcept { time_.store(kNoTimeout); }

  [[nodiscard]] bool is_requested() const noexcept { return time() != kNoTimeout; }
  [[nodiscard]] TimePoint time() const noexcept { return time_.load(); }

  Futex events;  ///< The supervisor sleeps on this, so lanes use it for their other news too.

 private:
  std::atomic<TimePoint> time_{kNoTimeout};
};

/// What the user bound, and the tasks' accounts. It outlives each run, and a lane that hangs keeps it alive.
/// Bindings and ledgers have one place more than there are tasks, for takt's own monitor task.
struct Program {
  TaskSet set;  ///< As the user gave it.
  std::vector<Binding> bindings;
  std::vector<detail::Ledger> ledgers;
  std::function<void(const Miss&)> on_miss;
  std::shared_ptr<PostOffice> post;
  std::vector<std::shared_ptr<Service>> services;  ///< For each server; null if none is attached.
  std::shared_ptr<Accelerator> accelerator;
  std::deque<NamedLock> locks;
  StopSignal stop;
};

/// The exceptions of a run. A lane can keep one without allocating.
class Failures {
 public:
  explicit Failures(const TaskSet& set) : set_{set}, slots_(set.tasks.size() + 1 + set.servers.size()) {}

  /// Call in a catch block. Only a task's first is kept. `fatal` ones end the run.
  void keep(std::size_t task, bool fatal) noexcept;
  void keep_from_handler() noexcept { keep(set_.tasks.size(), true); }
  void keep_from_server(std::size_t server, bool fatal) noexcept {
    keep(set_.tasks.size() + 1 + server, fatal);
  }

  /// Throws the first fatal one as an `Error`.
  void rethrow() const;

  /// A sentence for each.
  [[nodiscard]] std::vector<std::string> notes() const;

 private:
  struct Slot {
    std::exception_ptr exception;
    std::atomic<bool> filled{false};
  };
  [[nodiscard]] std::string describe(std::size_t task) const;

  static constexpr std::size_t kNone = SIZE_MAX;
  const TaskSet& set_;
  std::vector<Slot> slots_;
  std::atomic<std::size_t> first_fatal_{kNone};
};

/// Applies the task's `on_miss: stop`, and calls the handler.
void report_miss(Program& program, Failures& failures, const Task& task, const Miss& miss) noexcept;
void report_timeout(Program& program, Failures& failures, const Task& task, TimePoint time) noexcept;

}  // namespace takt
