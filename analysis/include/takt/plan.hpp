#pragma once

#include <optional>
#include <string>
#include <vector>

#include <takt/gpu_analysis.hpp>
#include <takt/verdict.hpp>

/// The plan maps tasks to cores and threads and sizes their reservations. The simulator and the executor
/// both run it, and the verdict is about it. docs/analysis.md gives the reasoning.
namespace takt {

/// `runtime` of CPU time within `deadline` of waking, once a `period`.
struct Reservation {
  Duration runtime{};
  Duration deadline{};
  Duration period{};
};

/// A lane reads its CPU clock, which takes a system call, only after jobs that took longer than this.
inline constexpr Duration kShortJob = std::chrono::microseconds{20};

/// A lock's place in `Lane::gate` and `Lane::locks`.
constexpr std::uint64_t lock_bit(std::size_t lock) { return std::uint64_t{1} << lock; }

/// One thread and the tasks that it runs, each job to its end, in deadline order; or a server's thread.
struct Lane {
  enum class Kind {
    framed,      ///< Its releases fall on a frame, and the budget covers the fullest one.
    queued,      ///< Its reservation is so wide that it is never throttled while tasks keep to their wcet.
    server,      ///< Its reservation is the server's budget.
    unreserved,  ///< An ordinary thread.
  };

  std::string name{};
  std::vector<std::size_t> tasks{};     ///< Indices into the task set, ascending.
  std::optional<std::size_t> server{};  ///< Instead of tasks.
  std::optional<int> core{};            ///< Empty if it is not pinned.
  Kind kind = Kind::framed;
  Reservation reservation{};
  int priority = 0;      ///< Under `fifo`.
  Duration lead{};       ///< It wakes this early and spins.
  Duration rest{};       ///< After a miss it sleeps this long, which puts the kernel's period back in phase.
  Duration allowance{};  ///< The CPU time beyond its wcet that the plan expects a job to be charged.
  Duration reclaimed{};  ///< How much more than its wcet a job of a task with `reclaim` may use.
  Duration wake_gap{};   ///< A server wakes at most this often while a task on its core is in a job.
  /// Under `deadline`, a lane that is out of budget may go on as an ordinary thread: a server that reclaims,
  /// or a lane that is in the way of a lock. It stays one for at least this long, which pays off its debt.
  Duration absence{};

  std::uint64_t gate =
      0;  ///< A bit for each lock that keeps its jobs from starting while another lane of its core has it.
  std::uint64_t locks = 0;  ///< Likewise those that it shares with other lanes, and so closes the gate with.
  /// It can be in the middle of a job and not ready only by overrunning, and then a lane that wants a lock
  /// makes it an ordinary thread.
  bool is_tame = false;
  Duration section_allowance{};  ///< What a section can be charged beyond its length.
  Duration
      longest_hold{};  ///< The CPU time of its longest section on those locks, with its wait for other cores.
  Duration need{};     ///< The part of its budget that it uses if it keeps to its wcet.
  /// The plan allows for its event tasks at `Task::get_catch_up_gap`, at which they regain their device's
  /// phase.
  bool catches_up = false;
};

/// A thread that runs once a period, so that no lane passes its budget by more than that.
struct Watchdog {
  std::optional<int> core{};
  Reservation reservation{};
  int priority = 0;
};

struct CorePlan {
  int core = 0;
  double utilization = 0;  ///< Of the tasks' wcet.
  double reserved = 0;     ///< With overheads, watchdog and headroom.
};

struct TaskPlan {
  std::size_t lane = 0;
  std::optional<Duration> response{};  ///< A safe bound while all tasks keep to their wcet.
  std::optional<GpuWait> gpu{};        ///< What the plan allows for, if it uses the GPU.
};

struct ServerPlan {
  std::size_t lane = 0;
};

/// Bounds that hold while all tasks keep to their wcet. Each is empty if there is none.
struct ChainPlan {
  /// From a change outside, or the first task's event, to the end of the first job of the last task that
  /// acts on it.
  std::optional<Duration> reaction{};
  /// From the start of a job of the first task to the end of the last job that acts on what it read.
  std::optional<Duration> age{};
  Verdict verdict = Verdict::unknown;  ///< On its deadline.
};

/// In the order of `lock_names`.
struct LockPlan {
  struct Holder {
    std::size_t lane = 0;
    std::optional<std::size_t> task{};  ///< Empty for the lane's server.
    Duration section{};
    /// The longest that it keeps the lanes with this lock in their gate waiting, if its core passes.
    std::optional<Duration> blocks{};
    Duration spin{};  ///< The longest that it waits for holders on other cores.
    Duration hold{};  ///< The longest that it has the gate closed, whether anyone waits or not.
  };

  std::string name{};
  std::vector<Holder> holders{};
  bool spans_cores = false;
};

/// Why a core or a chain fails: within `interval`, `tasks` may need `demand` but can have only `supply`.
struct Overload {
  enum class Kind {
    demand,    ///< Jobs are due sooner than the core can run them.
    capacity,  ///< The core is fuller than the kernel allows.
    chain,     ///< The reaction time, `demand`, is above the deadline, `supply`.

    gpu_wait,  ///< With its wait for the GPU, the first task may need `demand`, and its deadline is `supply`.
    undecided,  ///< The tests could neither pass nor fail it. There are no figures.
  };

  Kind kind = Kind::demand;
  std::optional<int> core{};
  Duration interval{};
  Duration demand{};
  Duration supply{};
  std::vector<std::size_t> tasks{};
  std::vector<std::size_t> servers{};
  std::optional<std::size_t> chain{};
  std::string reason{};  ///< Where the figures do not tell.
  bool is_on_gpu = false;
};

struct Plan {
  Verdict verdict = Verdict::unknown;
  /// Whether the executor runs it unforced. That differs from the verdict under `scheduler: none` and with
  /// `wcet: measure`, where nothing is promised for some tasks and nothing is known against the rest.
  bool admitted = false;
  Scheduler scheduler = Scheduler::deadline;  ///< Never `automatic`.
  bool ideal = false;
  std::vector<CorePlan> cores{};
  std::vector<Lane> lanes{};
  std::vector<Watchdog> watchdogs{};
  std::vector<TaskPlan> tasks{};  ///< In the task set's order.
  std::vector<ServerPlan> servers{};
  std::vector<ChainPlan> chains{};
  std::vector<LockPlan> locks{};
  std::vector<Overload> overloads{};
};

struct AnalysisOptions {
  /// The textbook model: sporadic tasks, preemptive EDF, whole cores, and no latency, overhead or limit.
  bool ideal = false;
  std::int64_t effort = Effort::kDefault;
  /// In quarters: how much of its spare time a job must be able to wait for the GPU tasks of other processes.
  int gpu_room = 0;
};

/// Plans the set and judges the plan, the same on any machine. A plan that fails can still be simulated or
/// forced to run. Throws `Error` if the set has `problems`.
Plan analyze(const TaskSet& set, const AnalysisOptions& options = {});

/// The schedulers that the set allows, best first.
std::vector<Scheduler> candidate_schedulers(const TaskSet& set, bool ideal = false);

/// One sentence that names the core, the interval and the tasks.
std::string explain(const TaskSet& set, const Overload& overload);

}  // namespace takt
