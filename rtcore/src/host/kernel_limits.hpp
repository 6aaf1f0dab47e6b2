#pragma once

#include <takt/plan.hpp>

#include "linux/file.hpp"

/// The limits that the kernel puts on this process's real-time threads.
namespace takt {

struct MachineLimits {
  KernelLimits kernel{};
  std::string cause{};  ///< Names each setting that made `kernel` stricter than the default, and its fix.

  /// Real-time threads get `runtime` of every `period`. A negative `runtime` means no limit.
  void apply_bandwidth(Duration runtime, Duration period, const std::string& setting, const std::string& fix);

  /// Applies cpu.rt_runtime_us, which only cgroup v1 with CONFIG_RT_GROUP_SCHED has.
  void apply_cgroup(const fs::path& group);

  void apply_tick(Duration tick);
  void add_cause(const std::string& text);
};

/// Only the limits on bandwidth that apply to `scheduler`.
MachineLimits read_bandwidth_limits(Scheduler scheduler);

/// Those, and the scheduler tick.
MachineLimits read_machine_limits(Scheduler scheduler);

/// Whether the budgets of a `fifo` plan, with their headroom, stay within `limits`.
bool fits_bandwidth_limit(const Plan& plan, const KernelLimits& limits);

bool is_preempt_rt();

/// RLIMIT_RTTIME: the kernel kills a process if one of its SCHED_FIFO threads runs that long without
/// blocking.
std::optional<Duration> get_rttime_limit();

inline constexpr const char* kRttimeFix =
    "start the program with `prlimit --rttime=unlimited`, or set LimitRTTIME=infinity in the unit";

/// Throws `Error` if a lane of `plan` can reach RLIMIT_RTTIME.
void require_rttime(const Plan& plan);

}  // namespace takt
