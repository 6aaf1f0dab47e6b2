#include "host/host_monitor.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "host/kernel_limits.hpp"
#include "host/topology.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

/// A lane exits once it has nothing more to run, and another process may then get its thread id.
bool is_own_thread(pid_t thread) { return is_there(fmt::format("/proc/self/task/{}", thread)); }

bool is_displaced(const Claim::PinnedThread& pinned) {
  const std::vector<int> cores = affinity(pinned.thread);
  return !cores.empty() && cores != std::vector{pinned.core} && is_own_thread(pinned.thread);
}

}  // namespace

bool HostMonitor::check_host(const std::vector<pid_t>& lane_threads, Duration time) {
  if (failure_) return false;
  time_ = std::max(time, Duration::zero());
  try {
    check_cores_online();
    check_limits();
    check_partitions();
    check_pinned_threads();
    check_unpinned_threads(lane_threads);
    return true;
  } catch (const Error& error) {
    const std::scoped_lock guard{mutex_};
    failure_ = fmt::format("run stopped at {}, because the machine changed: {}", to_short_string(time_),
                           error.what());
    return false;
  }
}

void HostMonitor::check_cores_online() const {
  const std::vector<int>& cores = admission_.claim->get_cores();
  const std::vector<int> online = cores.empty() ? cores : online_cores();
  // The list is empty if it could not be read, as when the program has used up its descriptors.
  if (online.empty()) return;
  for (const int core : cores) {
    if (std::ranges::count(online, core) == 0)
      throw Error{Error::Kind::machine, fmt::format("core {} went offline", core)};
  }
}

/// A SCHED_DEADLINE thread keeps the bandwidth that it was given, so this concerns only `fifo`.
void HostMonitor::check_limits() const {
  const Plan& plan = admission_.plan;
  if (plan.scheduler != Scheduler::fifo || !plan.admitted) return;
  require_rttime(plan);
  const MachineLimits limits = read_bandwidth_limits(plan.scheduler);
  const KernelLimits& planned = admission_.set.platform.kernel;
  if (limits.kernel.capacity_permille >= planned.capacity_permille &&
      limits.kernel.throttling_period % planned.throttling_period == Duration::zero())
    return;
  if (!fits_bandwidth_limit(plan, limits.kernel)) throw Error{Error::Kind::machine, limits.cause};
}

void HostMonitor::check_partitions() {
  for (const int core : admission_.claim->get_partitioned_cores()) {
    const std::optional<std::string> fault = admission_.claim->find_partition_fault(core);
    if (!fault) continue;
    const std::string description = fmt::format("cpuset partition of core {} was changed ({})", core, *fault);
    try {
      admission_.claim->repair_partition(core);
      record_repair("The " + description);
    } catch (const Error& error) {
      // The other schedulers need only their affinity.
      if (admission_.plan.scheduler == Scheduler::deadline)
        throw Error{Error::Kind::machine, fmt::format("the {}; {}", description, error.what())};
    }
  }
}

void HostMonitor::check_pinned_threads() {
  const Claim& claim = *admission_.claim;
  const std::optional<fs::path> other_cgroup = claim.restore_process_cgroup();
  std::set<std::string> descriptions;
  for (const Claim::PinnedThread& pinned : claim.get_pinned_threads()) {
    if (other_cgroup ? !is_own_thread(pinned.thread) : !is_displaced(pinned)) continue;
    const std::string description = other_cgroup
                                        ? "cgroup of the process was changed to " + other_cgroup->string()
                                        : fmt::format("affinity of a thread on core {} was changed to {}",
                                                      pinned.core, format_core_list(affinity(pinned.thread)));
    const std::error_code error = claim.pin_thread(pinned);
    if (error && is_displaced(pinned)) {
      throw Error{Error::Kind::machine,
                  fmt::format("the {}, and it cannot be restored ({}); check the process's cpuset",
                              description, error.message())};
    }
    descriptions.insert("The " + description);
  }
  for (const std::string& description : descriptions) record_repair(description);
}

void HostMonitor::check_unpinned_threads(const std::vector<pid_t>& lane_threads) const {
  const Plan& plan = admission_.plan;
  if (plan.scheduler != Scheduler::global) return;
  const std::size_t core_count = std::min(plan.cores.size(), plan.lanes.size());
  for (const pid_t thread : lane_threads) {
    const std::vector<int> cores = affinity(thread);
    if (cores.empty() || cores.size() >= core_count || !is_own_thread(thread)) continue;
    throw Error{Error::Kind::machine,
                fmt::format("the plan needs {} cores, and its lanes may now use only {}", core_count,
                            "core " + format_core_list(cores))};
  }
}

void HostMonitor::record_repair(const std::string& description) {
  const std::scoped_lock guard{mutex_};
  auto repair = std::ranges::find(repairs_, description, &Repair::description);
  if (repair == repairs_.end()) repair = repairs_.insert(repair, {description, time_});
  ++repair->count;
}

std::vector<std::string> HostMonitor::get_notes() const {
  const std::scoped_lock guard{mutex_};
  std::vector<std::string> notes;
  notes.reserve(repairs_.size() + 1);
  for (const auto& [description, first_time, count] : repairs_) {
    notes.push_back(fmt::format("{}, and takt restored it {}at {}. No deadline was guaranteed in between.",
                                description, count > 1 ? fmt::format("{} times, first ", count) : "",
                                to_short_string(first_time)));
  }
  if (failure_) notes.push_back("The " + *failure_ + ".");
  return notes;
}

void HostMonitor::throw_if_failed() const {
  const std::scoped_lock guard{mutex_};
  if (failure_) throw Error{Error::Kind::machine, "the " + *failure_};
}

}  // namespace takt
