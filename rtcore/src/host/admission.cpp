#include "host/admission.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/resource.h>

#include <algorithm>

#include <takt/advice.hpp>

#include "host/kernel_limits.hpp"
#include "host/occupants.hpp"
#include "host/stale_state.hpp"
#include "host/topology.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

void choose_cores(TaskSet& set) {
  const std::vector<int> named = named_cores(set);
  const std::size_t count = cores_of(set).size();
  if (named.size() == count) return;
  std::vector<int> cores = usable_cores(named);
  std::erase_if(cores, [&](int core) { return std::ranges::count(named, core) > 0; });
  if (named.size() + cores.size() < count) {
    throw Error{Error::Kind::machine, fmt::format("the plan needs {} cores, and this process may use {}",
                                                  count, named.size() + cores.size())};
  }
  std::ranges::stable_partition(cores, [](int core) { return !is_core_locked(core); });
  set.platform.cores = cores_of(set, cores);
  set.platform.core_count.reset();
}

void choose_priorities(Platform& platform) {
  rlimit limit{};
  ::getrlimit(RLIMIT_RTPRIO, &limit);
  if (platform.priorities || has_capability(CAP_SYS_NICE) || limit.rlim_cur < 2) return;
  const Priorities usual;
  const int highest = static_cast<int>(std::min(limit.rlim_cur, static_cast<rlim_t>(usual.highest)));
  platform.priorities = {std::min(usual.lowest, highest - 1), highest};
}

Admission plan_for_machine(TaskSet set, Scheduler scheduler, const MachineLimits& limits) {
  if (limits.kernel.capacity_permille <= 0) throw Error{Error::Kind::machine, limits.cause};
  set.platform.kernel = limits.kernel;
  set.platform.scheduler = scheduler;
  if (scheduler == Scheduler::deadline || scheduler == Scheduler::fifo) choose_cores(set);
  if (scheduler == Scheduler::fifo) choose_priorities(set.platform);
  Plan plan = analyze(set);
  return {std::move(set), std::move(plan)};
}

void add_monitor_task(Admission& admission) {
  for (const Duration period : {1ms, 2ms, 5ms, 10ms, 50ms}) {
    TaskSet set = admission.set;
    set.tasks.push_back({.name = "takt-monitor", .period = period, .wcet = 50us, .lane = "takt-monitor"});
    if (!problems(set).empty()) break;
    Plan plan = analyze(set);
    if (!plan.admitted) continue;
    admission = {std::move(set), std::move(plan), true};
    return;
  }
  admission.notes.emplace_back(
      "The miss handler has no core and no reservation of its own, so it runs only while every lane is "
      "idle.");
}

/// As much as passes, so that other processes' GPU tasks can be admitted later.
void add_gpu_room(Admission& admission) {
  for (int quarters = 3; quarters > 0; --quarters) {
    Plan plan = analyze(admission.set, {.gpu_room = quarters});
    if (!plan.admitted) continue;
    admission.plan = std::move(plan);
    return;
  }
}

void add_extras(Admission& admission, const AdmissionNeeds& needs) {
  if (needs.watch_misses && cores_beside(admission.plan).empty()) add_monitor_task(admission);
  if (needs.shares_gpu && !gpu_tasks(admission.set).empty()) add_gpu_room(admission);
}

std::string explain_all(const TaskSet& set, const Plan& plan) {
  std::string text;
  for (const Overload& overload : plan.overloads) text += (text.empty() ? "" : "; ") + explain(set, overload);
  return text;
}

/// Empty if the test's result is not `must_pass` and the run is forced, so that another attempt follows.
std::optional<Admission> plan_and_claim(const TaskSet& set, Scheduler scheduler, bool must_pass,
                                        const AdmissionNeeds& needs, const MachineLimits& limits) {
  Admission admission = plan_for_machine(set, scheduler, limits);
  if (admission.plan.admitted != must_pass) {
    if (needs.force) return std::nullopt;
    throw Error{Error::Kind::machine,
                fmt::format("{}its test fails: {}", limits.cause.empty() ? "" : limits.cause + "; so ",
                            explain_all(set, admission.plan))};
  }
  add_extras(admission, needs);
  admission.claim = std::make_unique<Claim>(admission.plan);
  return admission;
}

/// What the kernel's own servers reserve shows only in a probe. Planning again for what the probe found gives
/// up headroom before it gives up the scheduler.
std::optional<Admission> try_admission(const TaskSet& set, Scheduler scheduler, bool must_pass,
                                       const AdmissionNeeds& needs) {
  MachineLimits limits = read_machine_limits(scheduler);
  try {
    return plan_and_claim(set, scheduler, must_pass, needs, limits);
  } catch (const BandwidthError& error) {
    limits.kernel.capacity_permille = std::min(limits.kernel.capacity_permille, error.available_permille - 1);
    limits.add_cause(error.what());
  }
  return plan_and_claim(set, scheduler, must_pass, needs, limits);
}

}  // namespace

Admission admit(const TaskSet& set, const AdmissionNeeds& needs) {
  const bool force = needs.force;
  if (const Plan plan = force ? Plan{} : analyze_nearest(set); !force && !plan.admitted) {
    throw Error{
        Error::Kind::unschedulable,
        fmt::format(
            "the tasks are not shown to be schedulable: under {}, {}. `takt analyze` says what would help",
            word(plan.scheduler), explain_all(set, plan))};
  }
  std::vector<std::pair<Scheduler, bool>> attempts;  // With whether its test has to pass.
  for (const Scheduler scheduler : candidate_schedulers(set)) attempts.emplace_back(scheduler, true);
  for (const Scheduler scheduler : force ? candidate_schedulers(set) : std::vector<Scheduler>{}) {
    attempts.emplace_back(scheduler, false);
  }

  if (set.platform.scheduler != Scheduler::none) remove_stale_state();
  std::vector<std::string> refusals;
  for (const auto& [scheduler, must_pass] : attempts) {
    try {
      std::optional<Admission> admission = try_admission(set, scheduler, must_pass, needs);
      if (!admission) continue;
      for (const std::string& refusal : refusals) admission->notes.push_back("Not using " + refusal + ".");
      std::ranges::copy(admission->claim->notes(), std::back_inserter(admission->notes));
      return std::move(*admission);
    } catch (const Taken&) {
      throw;
    } catch (const Error& error) {
      if (attempts.size() == 1) throw;
      refusals.push_back(fmt::format("{}: {}", word(scheduler), error.what()));
    }
  }
  std::string message = "this machine allows no scheduler that keeps the deadlines";
  for (const std::string& refusal : refusals) message += "\n  " + refusal;
  throw Error{Error::Kind::machine, message + "\n  To run with no guarantee, choose the scheduler none."};
}

}  // namespace takt
