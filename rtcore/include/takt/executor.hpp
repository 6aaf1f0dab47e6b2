#pragma once

#include <concepts>
#include <functional>
#include <memory>

#include <takt/accelerator.hpp>
#include <takt/error.hpp>
#include <takt/event.hpp>
#include <takt/job.hpp>
#include <takt/mutex.hpp>
#include <takt/plan.hpp>
#include <takt/report.hpp>
#include <takt/service.hpp>

namespace takt {

struct RunOptions {
  bool force = false;  ///< Run a set that the analysis does not admit.
  /// When a run ends, a job gets this long after its deadline to return. Then its thread is left behind.
  Duration stop_timeout = std::chrono::seconds{1};
};

/// Runs a task set's functions with their deadlines kept. Bind every task, then `run`, `run_for` or `start`.
/// Only the calls that say so are safe on a lane; the others may allocate, wait or throw `Error`.
class Executor {
 public:
  /// Throws if the set has `problems`.
  explicit Executor(TaskSet set, RunOptions options = {});
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;

  /// Stops the run. Functions often use variables that are declared after the executor and so destroyed
  /// before it: after `start`, call `stop` before leaving their scope.
  ~Executor();

  /// Binds a task's function, which takes a `Job&` or nothing. Throws if there is no such task or it has one.
  template <class Function>
    requires std::invocable<Function&, Job&> || std::invocable<Function&>
  void on(std::string_view task, Function function) {
    if constexpr (!std::copy_constructible<Function>) {
      on(task, [shared = std::make_shared<Function>(std::move(function))](Job& job) { call(*shared, job); });
    } else {
      bind(task, [function = std::move(function)](Job& job) mutable { call(function, job); });
    }
  }

  /// Runs on the task's lane before the first release, outside any budget and before memory is locked: the
  /// place to allocate, warm up and start threads or processes. This hook, `on_stop` and `on_miss` have the
  /// signal mask of the thread that called `start`; jobs run with signals blocked.
  void on_start(std::string_view task, std::function<void()> function);

  /// Runs on the task's lane last, outside any budget, whatever ended the run: the place to zero the torque.
  /// It runs if the task's start did not throw, unless a job of its lane outlasts `stop_timeout`.
  void on_stop(std::string_view task, std::function<void()> function);

  /// Runs on the thread `takt-monitor` when a deadline passes, even while the job hangs. Misses of one task
  /// that come faster than the handler runs are merged into the latest.
  void on_miss(std::function<void(const Miss&)> handler);

  /// Releases an event task at each write to a `Latest` or `Queue`. Call it before anything writes.
  void release_on(std::string_view task, EventSource& channel);

  /// Releases an event task whenever the descriptor is readable, or at its end or in error. The task's own
  /// lane waits on it, and its job has to read it. It must stay open while tasks run.
  void release_on(std::string_view task, int descriptor);

  /// Gives a server what it runs; `Server` calls this. Detaching stops the run, if there is one.
  void attach(std::string_view server, std::shared_ptr<Service> service);
  void detach(Service& service) noexcept;

  /// The same for the GPU; `Gpu` calls these.
  void attach(std::shared_ptr<Accelerator> accelerator);
  void detach(Accelerator& accelerator) noexcept;
  [[nodiscard]] Accelerator* accelerator() const noexcept;

  /// Analyses the set, claims the cores and starts the lanes. Throws before any job runs if the set is not
  /// admitted or the machine refuses. With a `duration`, releases end that long after the first.
  void start(std::optional<Duration> duration = {});

  /// Waits for the run to end. If a task threw, throws an `Error` that names it, with the exception nested.
  /// If the run stopped because the machine took a core away, throws one of kind `machine`.
  Report wait();

  /// Ends the run from any thread, and waits as `wait` does. On a lane or in the miss handler it can't wait,
  /// and returns the counts so far.
  Report stop();

  Report run() {
    start();
    return wait();
  }

  Report run_for(Duration duration) {
    start(duration);
    return wait();
  }

  /// No job starts after this. Safe on a lane and in a signal handler. Before a run, it ends that run at
  /// once.
  void request_stop() noexcept;

  /// Turns a task's releases on or off, from its next one. Its reservation is kept, so this can't fail. Safe
  /// on a lane, given the name of a task.
  void enable(std::string_view task, bool enabled = true);
  void disable(std::string_view task) { enable(task, false); }

  /// Releases an event task, from any thread. Safe on a lane, given the name of such a task.
  void release(std::string_view task);

  /// The same as a handle, which spares the search for the name.
  [[nodiscard]] Event event(std::string_view task) const;

  /// A lock that the task set names. It lives as long as the executor. Safe on a lane, given such a name.
  [[nodiscard]] Mutex& mutex(std::string_view name) const;

  /// Runs the jobs released in the next `duration` of simulated time on the calling thread: by release, and
  /// then in the plan's order of urgency. Jobs take no time, and time starts at `TimePoint{}`. The first step
  /// runs `on_start`, and `stop` runs `on_stop`. It needs no privileges, and the set need not be schedulable.
  void step(Duration duration);

  /// The counts and histograms so far, from any thread, without disturbing a lane.
  [[nodiscard]] Report report() const;

  /// How many deadlines the present or last run has missed so far. It is much quicker than `report`.
  [[nodiscard]] std::uint64_t misses() const;

  /// Tells trace sessions the plan now, as a run does every second by itself: for just before a snapshot.
  void trace_plan() const;

  /// The plan of the present or last run, with the cores and the scheduler that this machine gave; before
  /// any, `analyze`'s.
  [[nodiscard]] Plan plan() const;

  [[nodiscard]] const TaskSet& tasks() const noexcept;

  /// Throws if there is none of that name.
  [[nodiscard]] const ServerSpec& server(std::string_view name) const;

 private:
  template <class Function>
  static void call(Function& function, Job& job) {
    if constexpr (std::invocable<Function&, Job&>) {
      function(job);
    } else {
      function();
    }
  }

  void bind(std::string_view task, std::function<void(Job&)> function);
  void stop_quietly() noexcept;

  struct State;
  std::unique_ptr<State> state_;
};

/// Binds to every task a job that does what the task declares: it computes for `work`, holds each lock for
/// its section, sleeps for `waits` and uses the GPU for its budget. Events come once a period, and each
/// server that has no `Server` runs its `load`.
void bind_stand_ins(Executor& executor, std::uint64_t seed = 1);

/// Only the last of those, to try real tasks beside the declared load.
void bind_stand_in_servers(Executor& executor, std::uint64_t seed = 1);

}  // namespace takt
