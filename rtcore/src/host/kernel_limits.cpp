#include "host/kernel_limits.hpp"

#include <fmt/format.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "host/cgroups.hpp"
#include "linux/procfs.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// The default plan stays this far below the default limit of 95%, for the fair server and for rounding.
constexpr int kMarginPermille = 950 - KernelLimits{}.capacity_permille;

/// Negative if the file cannot be read.
Duration read_microseconds(const fs::path& file) {
  return std::chrono::microseconds{leading_number(read_text(file)).value_or(-1)};
}

/// The coarse clocks advance once per scheduler tick.
Duration get_tick() {
  timespec resolution{};
  ::clock_getres(CLOCK_MONOTONIC_COARSE, &resolution);
  return Duration{resolution.tv_nsec};
}

/// Linux 6.12 replaced RT throttling with the fair server. There the sysctl bounds only SCHED_DEADLINE, which
/// the claim probes.
bool has_rt_throttling() {
  utsname system{};
  ::uname(&system);
  const std::vector<std::string> version = split(static_cast<const char*>(system.release), '.');
  return std::pair{leading_number(version.at(0)).value_or(0), leading_number(version.at(1)).value_or(0)} <
         std::pair{6, 12};
}

/// On Linux 6.12 even a read of these sysctls resets the kernel's sum of SCHED_DEADLINE bandwidth. The sum
/// then underflows when a thread's bandwidth is freed, and small reservations get EBUSY. So this is not
/// called there.
MachineLimits read_sysctl_limits() {
  MachineLimits limits;
  limits.apply_bandwidth(read_microseconds("/proc/sys/kernel/sched_rt_runtime_us"),
                         read_microseconds("/proc/sys/kernel/sched_rt_period_us"),
                         "kernel.sched_rt_runtime_us",
                         "restore the default with `sudo sysctl kernel.sched_rt_period_us=1000000 "
                         "kernel.sched_rt_runtime_us=950000`");
  return limits;
}

}  // namespace

void MachineLimits::add_cause(const std::string& text) { cause += (cause.empty() ? "" : "; ") + text; }

void MachineLimits::apply_bandwidth(Duration runtime, Duration period, const std::string& setting,
                                    const std::string& fix) {
  if (runtime < 0ns || runtime >= period) return;
  const KernelLimits before = kernel;
  kernel.capacity_permille =
      std::clamp(static_cast<int>(runtime * 1000 / period) - kMarginPermille, 0, kernel.capacity_permille);
  // A share that holds in every interval of a common divisor holds in both periods.
  kernel.throttling_period = Duration{std::gcd(kernel.throttling_period.count(), period.count())};
  if (kernel == before) return;
  add_cause(fmt::format("{} limits real-time threads to {}us of every {}us ({})", setting, runtime / 1us,
                        period / 1us, fix));
}

void MachineLimits::apply_cgroup(const fs::path& group) {
  const fs::path runtime_file = group / "cpu.rt_runtime_us";
  apply_bandwidth(read_microseconds(runtime_file), read_microseconds(group / "cpu.rt_period_us"),
                  runtime_file.string(), "raise it; in Docker, with --cpu-rt-runtime");
}

void MachineLimits::apply_tick(Duration tick) {
  if (tick <= 0ns || tick >= kernel.tick) return;
  add_cause(fmt::format("this kernel's scheduler tick is {}, where `takt analyze` assumes {}",
                        to_short_string(tick), to_short_string(kernel.tick)));
  kernel.tick = tick;
}

MachineLimits read_bandwidth_limits(Scheduler scheduler) {
  if (scheduler == Scheduler::none) return {};
  MachineLimits limits = has_rt_throttling() ? read_sysctl_limits() : MachineLimits{};
  const auto hierarchy = scheduler == Scheduler::fifo ? Hierarchy::with("cpu") : std::nullopt;
  if (!hierarchy) return limits;
  for (const fs::path& group : hierarchy->path_to(hierarchy->cgroup_of())) limits.apply_cgroup(group);
  return limits;
}

MachineLimits read_machine_limits(Scheduler scheduler) {
  MachineLimits limits = read_bandwidth_limits(scheduler);
  if (scheduler != Scheduler::none) limits.apply_tick(get_tick());
  return limits;
}

bool fits_bandwidth_limit(const Plan& plan, const KernelLimits& limits) {
  const Duration window = limits.throttling_period;
  std::map<std::optional<int>, Duration> busy_times;
  const auto add_demand = [&](std::optional<int> core, const Reservation& reservation) {
    // A window can hold a part of one more period at each end.
    if (reservation.period > 0ns) busy_times[core] += reservation.runtime * (window / reservation.period + 2);
  };
  for (const Lane& lane : plan.lanes) add_demand(lane.core, lane.reservation);
  for (const Watchdog& watchdog : plan.watchdogs) add_demand(watchdog.core, watchdog.reservation);
  return std::ranges::all_of(busy_times, [&](const auto& entry) {
    return entry.second <= window * limits.capacity_permille / 1000;
  });
}

/// /sys/kernel/realtime exists only where the kernel carries the patch set, but the version string always
/// tells.
bool is_preempt_rt() {
  utsname system{};
  ::uname(&system);
  return std::ranges::count(split(static_cast<const char*>(system.version)), "PREEMPT_RT") > 0;
}

std::optional<Duration> get_rttime_limit() {
  rlimit limit{};
  ::getrlimit(RLIMIT_RTTIME, &limit);
  if (limit.rlim_cur >= static_cast<rlim_t>(kNever / 1us)) return std::nullopt;
  return std::chrono::microseconds{limit.rlim_cur};
}

void require_rttime(const Plan& plan) {
  const std::optional<Duration> limit = get_rttime_limit();
  if (!limit || plan.scheduler != Scheduler::fifo) return;
  for (const Lane& lane : plan.lanes) {
    const auto watchdog = std::ranges::find(plan.watchdogs, lane.core, &Watchdog::core);
    if (lane.kind == Lane::Kind::unreserved || watchdog == plan.watchdogs.end()) continue;
    // The watchdog demotes a lane at the end of its budget, and the kernel counts in whole ticks. A server
    // with a backlog is promoted again without having blocked, so its count is never reset.
    const Duration longest_run =
        lane.reservation.runtime + watchdog->reservation.period + lane.longest_hold + 2 * get_tick();
    if (!lane.server && longest_run < *limit) continue;
    throw Error{
        Error::Kind::machine,
        fmt::format("lane {} can run for {} without blocking, and the kernel kills the process at its "
                    "RLIMIT_RTTIME of {}; {}",
                    lane.name, lane.server ? "any time" : to_short_string(longest_run), to_string(*limit),
                    kRttimeFix)};
  }
}

}  // namespace takt
