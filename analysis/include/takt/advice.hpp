#pragma once

#include <functional>

#include <takt/plan.hpp>

/// How much room a task set has, or what would make it fit.
namespace takt {

/// A change that makes the set pass by itself. `description` states the whole edit, and `analyze` admits
/// `changed`.
struct Remedy {
  enum class Kind {
    wcet,
    period,
    deadline,
    all_wcets,
    shared_lane,
    lanes,
    cores,
    scheduler,
    budget,
    chain_deadline,
    section,
    gpu_budget,
    gpu_request,
    wcet_and_sections  ///< The new wcet is below some of the task's sections, which are cut to it.
  };

  Kind kind = Kind::wcet;
  std::string description{};
  TaskSet changed{};
  std::optional<std::string> task{};          ///< For a change to one task, server or chain,
  std::optional<Duration> value{};            ///< with its new wcet, period, deadline or budget.
  Scheduler scheduler = Scheduler::deadline;  ///< Of the plan that `analyze` gives for `changed`.
};

constexpr std::array<std::string_view, 14> words(Remedy::Kind /*type*/) {
  return {"wcet",    "period",     "deadline",    "all_wcets",        "shared_lane",
          "lanes",   "cores",      "scheduler",   "budget",           "chain_deadline",
          "section", "gpu_budget", "gpu_request", "wcet_and_sections"};
}

struct TaskAdvice {
  std::optional<Duration> slack{};  ///< The deadline minus the response bound.
  /// How far this task's wcet alone may grow, on the core that it has. At most 2% short of the limit.
  std::optional<Duration> max_wcet{};
  std::vector<std::string> depends_on{};  ///< What its deadline rests on, beyond its wcet and the platform.
};

/// What the queueing model expects of a server's `load`. It is an estimate, not a bound.
struct Forecast {
  double load = 0;  ///< The share of the server's capacity that its jobs need, with overheads.
  Duration mean{};  ///< Of the response.
  Duration p99{};
  double refused = 0;  ///< The share of the jobs that find the queue full.

  /// Beyond this, a little more load means a much longer wait.
  static constexpr double kHighLoad = 0.8;
};

/// Empty for a server with no `load`.
std::optional<Forecast> forecast(const TaskSet& set, const Plan& plan, std::size_t server);

struct ServerAdvice {
  std::optional<Forecast> forecast{};
  /// The least that gives the wanted response; with none wanted, for a load that is too high, the least that
  /// relieves it. The analysis has admitted the set with it.
  std::optional<Duration> budget{};
  std::vector<std::string> notes{};
};

/// A part of a task set for which a plan reserves more time than the textbook model does.
enum class RefusalCause {
  overhead,       ///< `platform.latency` and `platform.overhead`.
  releases,       ///< `lead` and `max_shift`.
  waits,          ///< `waits` and `gpu`.
  events,         ///< `trigger: event` and `jitter`.
  locks,          ///< `locks`.
  kernel_limits,  ///< The share of a core that the kernel keeps, and the overshoot of budgets.
};

constexpr std::array<std::string_view, 6> words(RefusalCause /*type*/) {
  return {"overhead", "releases", "waits", "events", "locks", "kernel_limits"};
}

struct Advice {
  std::vector<TaskAdvice> tasks{};
  std::vector<ServerAdvice> servers{};
  /// All wcet may be multiplied by this together; below 1 for a set that fails. Empty if no factor helps.
  std::optional<double> scale{};
  /// With tasks free to move. Empty if no number of cores is enough.
  std::optional<int> fewest_cores{};
  std::vector<Remedy> remedies{};          ///< For a set that fails.
  std::vector<std::string> lock_order{};   ///< If each is taken before the later ones, none can deadlock.
  std::vector<std::string> lock_cycles{};  ///< A sentence for each cycle in the declared nesting.
  std::optional<Verdict> ideal_verdict{};  ///< Of the textbook model, for a plan that is not admitted.
  /// For a set whose cores fail although the textbook model does not rule it out: a minimal list of parts
  /// without which the cores pass.
  std::vector<RefusalCause> causes{};
};

/// `analyze`'s plan if that is admitted. Otherwise the plan of the candidate scheduler that came nearest: the
/// one that admits the largest fraction of every wcet, unless only a chain or the GPU fails.
Plan analyze_nearest(const TaskSet& set, const AnalysisOptions& options = {});

/// `plan` is `analyze`'s or `analyze_nearest`'s for the same set and options. Work is bounded: what takes too
/// long to find is left empty or on the safe side.
Advice advise(const TaskSet& set, const Plan& plan, const AnalysisOptions& options = {});

/// Maps a declared task set to the one that is analysed. It keeps the order of the tasks and servers.
using TaskSetTransform = std::function<TaskSet(TaskSet)>;

/// Edits of `set` after which `transform(set)` is admitted. `plan` is the refused plan of `transform(set)`.
std::vector<Remedy> find_remedies(const TaskSet& set, const Plan& plan, const AnalysisOptions& options,
                                  const TaskSetTransform& transform);

/// The wcet that is both released and due within an interval, for intervals of growing length.
struct DemandCurve {
  std::optional<int> core{};  ///< Empty if the lanes are not pinned.
  int cores = 1;              ///< The supply is the interval times this.
  std::vector<std::pair<Duration, Duration>> points{};
};

std::vector<DemandCurve> demand_curves(const TaskSet& set, const Plan& plan);

}  // namespace takt
