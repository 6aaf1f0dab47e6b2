#include <fmt/format.h>
#include <linux/capability.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>

#include <takt/machine.hpp>

#include "doctor/interrupts.hpp"
#include "host/admission.hpp"
#include "host/kernel_limits.hpp"
#include "host/kernel_settings.hpp"
#include "host/memory_lock.hpp"
#include "host/stale_state.hpp"
#include "host/topology.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;
using Status = Check::Status;

Check check_kernel() {
  utsname system{};
  ::uname(&system);
  const std::string release = static_cast<const char*>(system.release);
  if (is_preempt_rt()) {
    return {"kernel", Status::ok, fmt::format("Linux {} is PREEMPT_RT", release)};
  }
  return {
      "kernel", Status::warning,
      fmt::format("Linux {} is not PREEMPT_RT, so wake-ups can be milliseconds late", release),
      "boot a real-time kernel: `sudo apt install linux-image-rt-$(dpkg --print-architecture)` on Debian, "
      "`sudo pro enable realtime-kernel` on Ubuntu"};
}

Check check_privileges() {
  if (has_capability(CAP_SYS_NICE)) return {"privileges", Status::ok, "this process has CAP_SYS_NICE"};
  return {"privileges", Status::warning, "without CAP_SYS_NICE, only fifo is possible",
          fmt::format("{}. Avoid setcap: it makes the loader ignore LD_LIBRARY_PATH, which ROS needs",
                      kGrantSysNice)};
}

Check check_memory_limit() {
  constexpr std::uint64_t kAmple = std::uint64_t{1} << 30;
  const auto limit = MemoryLock::limit();
  if (!limit) return {"memory lock", Status::ok, "there is no limit"};
  return {
      "memory lock", *limit < kAmple ? Status::problem : Status::warning,
      fmt::format("the limit is {} KiB, and memory allocated after the start is not locked", *limit / 1024),
      MemoryLock::kFix};
}

Check check_compaction() {
  if (leading_number(read_text("/proc/sys/vm/compact_unevictable_allowed")).value_or(0) == 0)
    return {"compaction", Status::ok, "locked pages stay where they are"};
  return {"compaction", Status::warning, "the kernel may move locked pages, and a job that meets one faults",
          "sudo sysctl vm.compact_unevictable_allowed=0"};
}

Check check_throttling() {
  const MachineLimits limits = read_bandwidth_limits(Scheduler::fifo);
  if (limits.cause.empty())
    return {"throttling", Status::ok, "real-time threads may use at least 95% of each second"};
  return {"throttling", Status::problem,
          fmt::format("a run may use only {:.1f}% of every {}, so it may refuse what `takt analyze` admits",
                      limits.kernel.capacity_permille / 10.0, to_string(limits.kernel.throttling_period)),
          limits.cause};
}

Check check_rttime() {
  const std::optional<Duration> limit = get_rttime_limit();
  if (!limit) return {"RTTIME", Status::ok, "there is no limit"};
  return {"RTTIME", Status::warning,
          fmt::format("RLIMIT_RTTIME is {}, so fifo refuses servers and lanes with a longer budget",
                      to_string(*limit)),
          kRttimeFix};
}

Check check_cgroups(const std::vector<int>& cores) {
  const auto cpusets = Cpusets::find();
  if (!cpusets) {
    return {"cgroups", Status::warning,
            "no hierarchy has the cpuset controller, which pinning SCHED_DEADLINE needs",
            "mount cgroup2 on /sys/fs/cgroup, and remove cgroup_disable=cpuset from the boot options"};
  }
  const std::string found =
      fmt::format("cpusets are cgroup v{} at {}", cpusets->version(), cpusets->root().string());
  const std::vector<int> kept = cpusets->kept_cores();
  for (const int core : kept) {
    const std::optional<std::string> fault = cpusets->find_fault(core);
    if (!fault) continue;
    return {"cgroups", Status::problem,
            fmt::format("the partition of core {} is not in effect: {}", core, *fault),
            fmt::format("sudo takt cores reserve {}", core)};
  }
  if (std::ranges::includes(kept, cores))
    return {"cgroups", Status::ok, found + ", and these cores are reserved"};
  if (::access(cpusets->root().c_str(), W_OK) == 0)
    return {"cgroups", Status::ok, found + ", and takt can make partitions"};
  return {"cgroups", Status::warning, found + ", which this process cannot change",
          fmt::format("sudo takt cores reserve {} --user $USER", format_core_list(cores))};
}

Check check_isolation() {
  const std::vector<int> isolated = isolated_cores();
  if (isolated.empty()) return {"isolcpus", Status::ok, "not set, and not needed"};
  if (isolated.size() == 1)
    return {"isolcpus", Status::ok, fmt::format("core {} is isolated", isolated.front())};
  return {"isolcpus", Status::warning,
          fmt::format("cores {} share one scheduling domain, which rules out deadline on them; they get fifo",
                      format_core_list(isolated)),
          "remove isolcpus from the boot options: takt sets cores aside itself"};
}

Check check_hrtick() {
  if (is_hrtick_enabled()) return {"HRTICK_DL", Status::ok, "on"};
  if (Janitor janitor{{}, {}}; enable_hrtick(janitor, std::nullopt))
    return {"HRTICK_DL", Status::ok, "off, and takt turns it on for a run"};
  // Lockdown refuses open(2), whatever the file's permissions allow.
  const bool is_locked_down = ::access(kFeaturesFile, W_OK) == 0 && read_text(kFeaturesFile).empty();
  return {
      "HRTICK_DL", Status::warning,
      "out of reach; if it is off, a job that both sleeps midway and overruns can hold up others for a tick",
      is_locked_down
          ? "kernel lockdown closes debugfs: boot without the option lockdown=, and without Secure Boot"
          : fmt::format("sudo mount -t debugfs none /sys/kernel/debug; echo HRTICK_DL | sudo tee {}",
                        kFeaturesFile)};
}

Check check_idle_states(const std::vector<int>& cores) {
  if (disable_deep_idle()) return {"idle states", Status::ok, "takt turns the deep ones off for a run"};
  return {"idle states", Status::warning,
          fmt::format("deep idle states stay on, since this process cannot write {}", kIdleLatencyDevice),
          fmt::format("sudo takt cores reserve {} --user $USER; in Docker, add --device {}",
                      format_core_list(cores), kIdleLatencyDevice)};
}

Check check_governor(const std::vector<int>& cores) {
  for (const int core : cores) {
    const std::string governor = read_text(core_folder(core) / "cpufreq/scaling_governor");
    if (governor.empty() || governor == "performance") continue;
    return {"governor", Status::warning,
            fmt::format("core {} runs under {}, so a job's CPU time varies", core, governor),
            fmt::format("sudo cpupower -c {} frequency-set -g performance", format_core_list(cores))};
  }
  return {"governor", Status::ok, "the kernel does not slow these cores down"};
}

Check check_siblings(const std::vector<int>& cores) {
  for (const int core : cores) {
    const std::vector<int> siblings = siblings_of(core);
    if (siblings.empty()) continue;
    return {"SMT", Status::warning,
            fmt::format("core {} shares its hardware with {}, whose work slows its jobs", core,
                        format_core_list(siblings)),
            "echo off | sudo tee /sys/devices/system/cpu/smt/control"};
  }
  return {"SMT", Status::ok, "these cores have no sibling"};
}

/// The only sure way to know is to claim the cores as a run would.
Check try_scheduler(Scheduler scheduler, Diagnosis& diagnosis) {
  TaskSet set;
  set.platform.core_count = static_cast<int>(diagnosis.cores.size());
  set.platform.scheduler = scheduler;
  for (const int core : diagnosis.cores) {
    set.tasks.push_back({.name = fmt::format("probe{}", core), .period = 10ms, .wcet = 100us});
    if (scheduler != Scheduler::global) set.tasks.back().core = core;
  }
  try {
    admit(set);
    diagnosis.schedulers.push_back(scheduler);
    return {std::string{word(scheduler)}, Status::ok, "allowed"};
  } catch (const Error& error) {
    return {std::string{word(scheduler)}, Status::warning, "not allowed", error.what()};
  }
}

}  // namespace

Diagnosis diagnose(std::vector<int> cores) {
  remove_stale_state();
  if (cores.empty()) cores.push_back(usable_cores().front());
  std::ranges::sort(cores);
  cores.erase(std::unique(cores.begin(), cores.end()), cores.end());
  require_online(cores, Error::Kind::input);
  Diagnosis diagnosis{
      .cores = cores,
      .checks = {check_kernel(), check_privileges(), check_memory_limit(), check_compaction(),
                 check_throttling(), check_rttime(), check_cgroups(cores), check_isolation(), check_hrtick(),
                 check_idle_states(cores), check_governor(cores), check_siblings(cores),
                 check_interrupts(cores), check_interrupt_threads(cores)}};
  for (const Scheduler scheduler : {Scheduler::deadline, Scheduler::fifo, Scheduler::global}) {
    diagnosis.checks.push_back(try_scheduler(scheduler, diagnosis));
  }
  return diagnosis;
}

}  // namespace takt
