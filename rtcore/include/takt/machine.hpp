#pragma once

#include <optional>
#include <string>
#include <vector>

#include <takt/task_set.hpp>

/// Checks, measures and prepares the machine. None of this is safe on a lane.
namespace takt {

struct Check {
  enum class Status { ok, warning, problem };

  std::string name{};
  Status status = Status::ok;
  std::string finding{};
  std::string fix{};
};

constexpr std::array<std::string_view, 3> words(Check::Status /*type*/) {
  return {"ok", "warning", "problem"};
}

struct Diagnosis {
  std::vector<int> cores{};             ///< Those that were looked at.
  std::vector<Scheduler> schedulers{};  ///< Those that the machine grants on them, best first.
  std::vector<Check> checks{};
};

/// With no `cores`, looks at the one that a run would choose. It claims them for a moment, as a run would.
Diagnosis diagnose(std::vector<int> cores = {});

struct Measurement {
  Scheduler scheduler = Scheduler::none;
  std::uint64_t wakeups = 0;
  Duration longest_delay{};
  Duration mean_cost{};  ///< CPU time of one wake-up.
  Duration latency{};    ///< For the `platform` block: the longest delay and a quarter more,
  Duration overhead{};   ///< and likewise the mean cost.
};

/// Wakes a lane on each core at 1 kHz. Load the machine as it will be loaded in use.
Measurement measure_platform(Duration duration, const std::vector<int>& cores = {});

/// Gives each core a partition that lasts until `release_cores` or a reboot, so that programs need only
/// CAP_SYS_NICE. Under cgroup v2 a `user` other than root is let in by being given the root cgroup's
/// cgroup.procs, which also lets that user move any process to the root cgroup. The user also gets
/// /dev/cpu_dma_latency, to turn deep idle states off. A partition that is no longer in effect is repaired.
void reserve_cores(const std::vector<int>& cores, const std::optional<std::string>& user = {});

/// With no `cores`, releases all.
void release_cores(std::vector<int> cores = {});

/// Those whose partition is in effect.
std::vector<int> reserved_cores();

}  // namespace takt
