#pragma once

#include <random>

#include <takt/plan.hpp>

/// Random task sets at the limit of admission, with tasks that misbehave. The simulator and the guest run the
/// same.
namespace takt::test {

enum class Fault { none, spins, overruns, wakes_late };

struct Scenario {
  TaskSet set;
  Plan plan;
  std::vector<Fault> faults;  ///< For each task.

  /// Whether the plan promises this task its deadline: no task of its lane misbehaves.
  [[nodiscard]] bool is_promised(std::size_t task) const;

  /// What a job does, drawn from its task and index.
  struct Job {
    Duration before_sleep;
    Duration sleep;
    Duration after_sleep;
    Duration shift;
    std::optional<std::size_t> toggles;
    Duration next_wake_late;
    Duration before_locks;
    std::vector<Duration> gpu_requests;
  };
  [[nodiscard]] Job job(std::size_t task, std::uint64_t index) const;

  /// An event task's events, unless a chain feeds it.
  [[nodiscard]] Duration event_time(std::size_t task, std::uint64_t index) const;
  [[nodiscard]] bool is_flooded(std::size_t task) const;
  [[nodiscard]] bool has_conforming_events(std::size_t task) const;

  std::uint64_t seed = 0;
  bool has_long_job = false;
};

struct Recipe {
  Scheduler scheduler = Scheduler::deadline;
  int cores = 1;
  Fault fault = Fault::none;
  Duration overhead = std::chrono::microseconds{5};
  bool plain = false;  ///< Periodic tasks only, with no shared lanes, leads, waits, shifts or switches.
  bool gpu = false;
  bool has_long_job = false;  ///< One task keeps the core busy for one to three seconds at a time.
};

/// Empty if the set that the seed gives is not admitted at any load.
std::optional<Scenario> make_scenario(std::uint64_t seed, const Recipe& recipe);

}  // namespace takt::test
