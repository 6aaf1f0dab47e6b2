#include "run/findings.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <map>

#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

bool misbehaved(const TaskReport& task) { return task.overruns + task.undeclared_sleeps > 0; }

std::string times(std::uint64_t count) { return count == 1 ? "once" : fmt::format("{} times", count); }

/// The findings of one kind name the first few tasks, so that a run of hundreds stays readable.
template <class Describe>
void add_for_tasks(Report& report, std::uint64_t TaskReport::* count, const char* what, Describe describe) {
  constexpr std::size_t kMostNamed = 3;
  std::size_t found = 0;
  for (std::size_t task = 0; task < report.tasks.size(); ++task) {
    if (report.tasks[task].*count > 0 && ++found <= kMostNamed) report.notes.push_back(describe(task));
  }
  if (found > kMostNamed) report.notes.push_back(fmt::format("{} more tasks {}.", found - kMostNamed, what));
}

/// A lane that is alone must run within the latency. Others may also wait their turn, but an honest lane
/// meets its bound while its neighbours are honest, and its deadline whatever they compute.
void blame_machine(const Stage& stage, const LaneRunners& lanes, Report& report) {
  const Plan& plan = stage.plan();
  const Platform& platform = stage.set().platform;
  const auto is_honest = [&](const Lane& lane) {
    return std::ranges::none_of(
        lane.tasks, [&](std::size_t t) { return t < report.tasks.size() && misbehaved(report.tasks[t]); });
  };
  struct Core {
    int lanes = 0;
    bool honest = true;
  };
  std::map<std::optional<int>, Core> cores;
  for (const Lane& lane : plan.lanes) {
    Core& core = cores[lane.core];
    ++core.lanes;
    core.honest = core.honest && is_honest(lane);
  }

  Duration worst_excess{};
  std::string evidence;
  for (const auto& runner : lanes) {
    const Lane& lane = runner->lane();
    if (lane.kind == Lane::Kind::unreserved || lane.tasks.front() >= report.tasks.size()) continue;
    const Core& core = cores[lane.core];
    const Duration delay = runner->worst_wake_delay();
    Duration allowed = platform.latency + 2 * platform.overhead;
    for (const std::size_t task : lane.tasks) {
      const Duration deadline = stage.set().tasks[task].relative_deadline();
      const Duration bound = core.honest ? plan.tasks[task].response.value_or(deadline) : deadline;
      const Duration response = report.tasks[task].response.max;
      if (core.lanes > 1) allowed = std::max(allowed, bound + lane.lead);
      // The response of a deferred event includes its wait for a release.
      if (!is_honest(lane) || report.tasks[task].deferred > 0 || response - bound <= worst_excess) continue;
      worst_excess = response - bound;
      evidence = fmt::format("{} kept to its wcet, yet took {} where the plan allows {}",
                             report.tasks[task].name, to_short_string(response), to_short_string(bound));
    }
    if (delay - allowed <= worst_excess / 2) continue;
    worst_excess = std::max(worst_excess, delay - allowed);
    evidence = fmt::format("lane {} woke {} late", lane.name, to_short_string(delay));
  }
  if (evidence.empty()) return;
  report.notes.push_back(fmt::format(
      "The machine, not a task, was slower than platform.latency ({}) says: {}. Run `takt doctor` for "
      "the causes, and `takt doctor --measure` for a platform block that fits.",
      to_string(platform.latency), evidence));
}

void add_deferral_findings(const Stage& stage, Report& report) {
  for (std::size_t index = 0; index < report.tasks.size(); ++index) {
    const TaskReport& counts = report.tasks[index];
    if (counts.deferred == 0 || counts.missed <= counts.timeouts || counts.merged > 0) continue;
    const Task& task = stage.set().tasks[index];
    report.notes.push_back(
        fmt::format("{} had events sooner than its period of {} and jitter of {} allow {}. Their jobs were "
                    "deferred, and their "
                    "deadlines count from the events.",
                    task.name, to_string(task.period), to_string(task.jitter), times(counts.deferred)));
  }
}

/// Returns whether the stops did any harm. To the kernel a stop is a sleep, so each can have made one job of
/// a task appear to sleep.
bool report_stops(std::uint64_t stop_count, Report& report) {
  const auto is_affected = [](const TaskReport& task) {
    return task.missed + task.skipped + task.undeclared_sleeps > 0;
  };
  if (stop_count == 0 || std::ranges::none_of(report.tasks, is_affected)) return false;
  for (TaskReport& task : report.tasks)
    task.undeclared_sleeps -= std::min(task.undeclared_sleeps, stop_count);
  report.notes.push_back(
      fmt::format("The process was stopped and continued {} (SIGSTOP, Ctrl-Z, a debugger or the cgroup "
                  "freezer), and no job "
                  "ran meanwhile.",
                  times(stop_count)));
  return true;
}

}  // namespace

void add_findings(const Stage& stage, const LaneRunners& lanes, const Disturbances& disturbances,
                  Report& report) {
  std::ranges::copy(disturbances.host_changes, std::back_inserter(report.notes));
  const bool is_disturbed =
      report_stops(disturbances.stop_count, report) || !disturbances.host_changes.empty();
  if (stage.plan().scheduler == Scheduler::none) {
    report.notes.emplace_back("The tasks ran as ordinary threads, so no deadline was guaranteed.");
  } else if (!stage.plan().admitted) {
    report.notes.emplace_back("The run was forced, so no deadline was guaranteed.");
  } else if (!is_disturbed && std::ranges::all_of(report.locks, [](const LockReport& lock) {
               return lock.overlong + lock.undeclared == 0;
             })) {
    blame_machine(stage, lanes, report);
  }
  add_for_tasks(report, &TaskReport::overruns, "overran", [&](std::size_t index) {
    const Task& task = stage.set().tasks[index];
    const Duration longest = stage.program->ledgers[index].longest_cpu.get();
    return fmt::format("{} overran its wcet of {} {}{}. Raise the wcet, or find it with wcet: measure.",
                       task.name, to_string(task.wcet), times(report.tasks[index].overruns),
                       longest > task.wcet ? ", using up to " + to_short_string(longest) : "");
  });
  add_for_tasks(report, &TaskReport::undeclared_sleeps, "slept without declaring it", [&](std::size_t index) {
    return fmt::format(
        "{} slept inside a job {}, which the plan does not allow for. Declare the longest sleep as waits.",
        report.tasks[index].name, times(report.tasks[index].undeclared_sleeps));
  });
  add_for_tasks(report, &TaskReport::timeouts, "timed out", [&](std::size_t index) {
    const Task& task = stage.set().tasks[index];
    return fmt::format("{} had no event within its timeout of {} {}.", task.name,
                       to_string(task.timeout.value_or(0ns)), times(report.tasks[index].timeouts));
  });
  add_for_tasks(report, &TaskReport::merged, "had events faster than their period", [&](std::size_t index) {
    const Task& task = stage.set().tasks[index];
    return fmt::format(
        "{} had events faster than its period of {} allows; {} shared a job with an earlier one.", task.name,
        to_string(task.period), report.tasks[index].merged);
  });
  add_deferral_findings(stage, report);
  for (const ServerReport& server : report.servers) {
    if (server.refused == 0) continue;
    report.notes.push_back(
        fmt::format("The queue of server {} was full {}. Raise its budget, or for bursts its queue.",
                    server.name, times(server.refused)));
  }
}

StrayThreads::StrayThreads() {
  for (const pid_t thread : threads_of(::getpid())) known_.insert(thread);
}

std::vector<std::string> StrayThreads::look(const LaneRunners& lanes) {
  constexpr std::size_t kNameLength = 15;
  std::vector<std::string> notes;
  const std::vector<pid_t> threads = threads_of(::getpid());
  for (const pid_t thread : threads) {
    if (known_.contains(thread)) continue;
    const std::string name = status_of({::getpid(), thread}).name;
    // The kernel's workers for io_uring are ordinary threads, and run none of the program's code.
    if (name.starts_with("iou-")) continue;
    const auto parent = std::ranges::find_if(
        lanes, [&](const auto& l) { return l->lane().name.substr(0, kNameLength) == name; });
    // A pool may rename its threads, and then only the core gives them away.
    const std::vector<int> cores = affinity(thread);
    const bool on_lane_core =
        cores != affinity(::getpid()) && std::ranges::any_of(lanes, [&](const auto& runner) {
          return cores.size() == 1 && cores.front() == runner->lane().core;
        });
    if (parent == lanes.end() && !on_lane_core) continue;
    const std::string where =
        parent != lanes.end() ? "lane " + (*parent)->lane().name : "core " + format_core_list(cores);
    if (!reported_.insert(where).second) continue;
    notes.push_back(
        fmt::format("A job on {} started a thread ({}), which is outside the plan and has no deadline "
                    "guarantee. Start threads in on_start, or make the library use one.",
                    where, name));
  }
  known_ = {threads.begin(), threads.end()};
  return notes;
}

}  // namespace takt
