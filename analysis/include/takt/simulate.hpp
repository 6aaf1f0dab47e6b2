#pragma once

#include <functional>

#include <takt/plan.hpp>
#include <takt/report.hpp>

/// Runs a plan on a simulated clock. The same options give the same run.
namespace takt {

/// What decides between the threads of a core.
enum class Policy {
  edf,  ///< The plan as it is, with its reservations. The others use its threads and cores, with no budgets.
  rate_monotonic,
  first_come,
  round_robin,
};

constexpr std::array<std::string_view, 4> words(Policy /*type*/) { return {"edf", "rm", "fcfs", "rr"}; }

/// A job that is about to start. A script may change what it does.
struct SimulatedJob {
  std::size_t task = 0;
  std::uint64_t index = 0;
  Duration before_sleep{};  ///< CPU time.
  Duration sleep{};
  Duration after_sleep{};                ///< CPU time.
  Duration shift{};                      ///< As `Job::shift_next`.
  std::optional<std::size_t> toggles{};  ///< Enables or disables this task of the same core.
  /// How much of its CPU time it uses before its lock sections, which follow each other. They are moved as
  /// far as it takes to keep the sleep out of them.
  Duration before_locks{};
  std::vector<Duration> gpu_requests{};  ///< Their lengths. They follow the sleep.
};

/// Who ran when, and what became of each job.
struct Timeline {
  struct Slice {
    std::size_t task = 0;  ///< The servers count on from the last task.
    Duration start{};
    Duration end{};
  };
  struct Job {
    std::size_t task = 0;
    Duration release{};
    Duration deadline{};
    std::optional<Duration> end{};
    Duration deferral{};  ///< As `takt::Job::deferral`.
  };

  Duration until{};  ///< Set this first: jobs that start later are not recorded.
  std::vector<Slice> slices{};
  std::vector<Job> jobs{};
};

struct SimulationOptions {
  Duration duration = std::chrono::seconds{10};  ///< Releases fall before this; their jobs may end after it.
  std::uint64_t seed = 1;
  Policy policy = Policy::edf;
  Duration quantum = std::chrono::milliseconds{1};  ///< Of round robin.
  bool hrtick =
      true;  ///< Whether the kernel stops a lane that no watchdog can preempt, or leaves it to the tick.
  /// Whether a server passes its budget by as much as the plan allows, as tasks do, even with `hrtick`.
  bool servers_overshoot = false;
  std::function<void(SimulatedJob&)> script{};
  /// Replaces the even draw up to `platform.latency`.
  std::function<Duration(std::size_t lane, Duration planned)> wake_delay{};
  /// When an event task's event of that number comes; later ones no sooner. By default they come once a
  /// period, up to the jitter late. A task that follows another in a chain gets its events from that instead.
  std::function<Duration(std::size_t task, std::uint64_t index)> event_time{};
  Timeline* timeline = nullptr;
  /// Up to 16 programs without a budget, which launch requests of these lengths on the GPU as fast as they
  /// may.
  std::vector<Duration> gpu_background{};
};

/// `plan` is `analyze`'s for this set, schedulable or not. Memory does not grow with the duration.
Report simulate(const TaskSet& set, const Plan& plan, const SimulationOptions& options = {});

/// How many jobs the set releases in `duration`, with those of its servers' loads.
double count_releases(const TaskSet& set, Duration duration);

struct SweepPoint {
  double utilization = 0;  ///< Of the mean job, averaged over the cores.
  Verdict verdict = Verdict::unknown;
  Duration mean_response{};
  Duration p99_response{};
  double late_share = 0;  ///< Of the releases, those that missed.
};

struct Sweep {
  std::vector<SweepPoint> points{};
  std::size_t knee = 0;  ///< The last point before responses first outgrow the load, or misses first rise.
  Scheduler scheduler = Scheduler::deadline;  ///< Of the one plan that every point runs.
  double planned_utilization = 0;             ///< The load for which that plan is made.
  bool ideal = false;
};

/// Scales every job for utilizations from 10% to 120%, and simulates each under one plan: that of the highest
/// of those loads that is admitted under the set's own scheduler. No release is skipped.
Sweep sweep(const TaskSet& set, const AnalysisOptions& analysis, const SimulationOptions& simulation);

}  // namespace takt
