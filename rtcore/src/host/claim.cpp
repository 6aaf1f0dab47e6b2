#include "host/claim.hpp"

#include <fmt/format.h>
#include <linux/capability.h>
#include <unistd.h>

#include <algorithm>
#include <set>
#include <thread>

#include "host/kernel_limits.hpp"
#include "host/kernel_settings.hpp"
#include "host/occupants.hpp"
#include "host/topology.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// The kernel frees a reservation up to a period after its thread ends.
constexpr Duration kLongestKernelPeriod = 4200ms;

[[noreturn]] void refuse(const std::string& reason) { throw Error{Error::Kind::machine, reason}; }

void require_sys_nice() {
  if (!has_capability(CAP_SYS_NICE))
    refuse(fmt::format("SCHED_DEADLINE needs CAP_SYS_NICE: {}", kGrantSysNice));
}

template <class Body>
std::error_code on_scratch_thread(Body body) {
  std::error_code error;
  Thread{Thread::kSmallStack,
         [&] {
           error = body();
           std::ignore = set_ordinary();
         }}
      .join();
  return error;
}

/// The kernel charges a SCHED_DEADLINE thread's runtime in proportion to its core's capacity
/// (dl_scaled_delta_exec), so on a smaller core an overrunning lane would outlast its reservation.
void require_full_capacity(int core) {
  const int capacity = read_core_speed(core).capacity;
  if (capacity >= CoreSpeed::kFullCapacity) return;
  refuse(
      fmt::format("core {} has a cpu_capacity of {} out of {}, and SCHED_DEADLINE budgets hold only at full "
                  "capacity; choose the fastest cores",
                  core, capacity, CoreSpeed::kFullCapacity));
}

}  // namespace

std::vector<int> busy_cores(const Plan& plan) {
  std::set<int> cores;
  for (const Lane& lane : plan.lanes) {
    if (lane.core) cores.insert(*lane.core);
  }
  return {cores.begin(), cores.end()};
}

std::vector<int> cores_beside(const Plan& plan) {
  std::vector<int> cores = affinity();
  if (plan.scheduler == Scheduler::global && cores.size() <= std::min(plan.cores.size(), plan.lanes.size())) {
    return {};
  }
  if (plan.scheduler == Scheduler::none) return cores;
  for (const int core : busy_cores(plan)) std::erase(cores, core);
  return cores;
}

Claim::Claim(const Plan& plan) : cores_{busy_cores(plan)}, spare_{cores_beside(plan)} {
  require_online(cores_, Error::Kind::machine);
  if (plan.scheduler == Scheduler::none) return;
  cpusets_ = Cpusets::find();
  if (plan.scheduler == Scheduler::deadline) claim_deadline(plan);
  if (plan.scheduler == Scheduler::fifo) claim_fifo(plan);
  if (plan.scheduler == Scheduler::global) claim_global(plan);
  if (janitor_) janitor_->seal();
  idle_latency_ = disable_deep_idle();
  add_latency_notes();
  std::ranges::copy_if(cores_, std::back_inserter(partitioned_cores_), [&](int core) {
    return cpusets_ && cpusets_->has_partition(core) && !cpusets_->find_fault(core);
  });
}

void Claim::add_latency_notes() {
  if (!is_preempt_rt()) {
    notes_.emplace_back(
        "The kernel is not PREEMPT_RT, so wake-ups can be milliseconds late and no deadline was guaranteed. "
        "`takt doctor` gives the fix.");
  }
  if (!idle_latency_) {
    notes_.push_back(fmt::format(
        "Deep idle states stayed on, because this process cannot write {}, so wake-ups can be later than "
        "platform.latency. `takt doctor` gives the fix.",
        kIdleLatencyDevice));
  }
}

std::error_code Claim::enter(int core) const {
  const PinnedThread pinned{::gettid(), core};
  if (const std::error_code error = pin_thread(pinned)) return error;
  const std::scoped_lock guard{pinned_threads_mutex_};
  pinned_threads_.push_back(pinned);
  return {};
}

std::vector<Claim::PinnedThread> Claim::get_pinned_threads() const {
  const std::scoped_lock guard{pinned_threads_mutex_};
  return pinned_threads_;
}

std::error_code Claim::pin_thread(const PinnedThread& pinned) const {
  const std::error_code error = cpusets_ ? cpusets_->join(pinned.core, pinned.thread) : std::error_code{};
  return error ? error : set_affinity({&pinned.core, 1}, pinned.thread);
}

std::optional<std::string> Claim::find_partition_fault(int core) const {
  return cpusets_ ? cpusets_->find_fault(core) : std::nullopt;
}

void Claim::repair_partition(int core) const {
  if (!cpusets_) return;
  const Descriptor lock = cpusets_->lock();
  cpusets_->repair_partition(core);
}

std::optional<fs::path> Claim::restore_process_cgroup() const {
  return cpusets_ && !partitioned_cores_.empty() ? cpusets_->restore_process_cgroup() : std::nullopt;
}

void Claim::claim_deadline(const Plan& plan) {
  require_sys_nice();
  // A core without a watchdog has one lane, whose overrun delays no other.
  for (const Watchdog& watchdog : plan.watchdogs) require_full_capacity(watchdog.core.value_or(0));
  for (const int core : cores_) locks_.lock_core(core);
  janitor_.emplace(cpusets_ ? cpusets_->root() : fs::path{}, locks_.get_descriptors());
  partition_cores();
  refuse_other_reservations(true);
  for (const CorePlan& core : plan.cores) {
    if (std::ranges::count(cores_, core.core) > 0) wait_for_bandwidth(core.core, core.reserved);
  }
  request_hrtick(plan);
}

/// A core that is alone in its scheduling domain needs no partition: on a one-core machine, as the only
/// isolated core, or as the last one left. Going from the top down makes that last one core 0.
void Claim::partition_cores() {
  const Descriptor lock = cpusets_ ? cpusets_->lock() : Descriptor{};
  const std::vector<int> isolated = isolated_cores();
  bool settled = false;
  for (auto core = cores_.rbegin(); core != cores_.rend(); ++core) {
    const auto is_allowed = [&] {
      const std::error_code error = probe_deadline(*core, 0);
      return !error || error == std::errc::device_or_resource_busy;
    };
    if (!(cpusets_ && cpusets_->has_partition(*core)) && is_allowed()) continue;
    if (isolated.size() > 1 && std::ranges::count(isolated, *core) > 0) {
      refuse(fmt::format(
          "isolcpus puts cores {} in one scheduling domain, where a SCHED_DEADLINE thread cannot be "
          "pinned; remove that boot option, since takt sets cores aside itself",
          format_core_list(isolated)));
    }
    if (!cpusets_ || !janitor_)
      refuse("pinning needs a cpuset partition, and no cgroup hierarchy has that controller");
    try {
      if (!std::exchange(settled, true)) cpusets_->settle(cores_, *janitor_);
      cpusets_->partition(*core, *janitor_);
    } catch (const Error& error) {
      refuse(fmt::format(
          "{}; pinning needs a cpuset partition: run as root, or once run `sudo takt cores reserve {} "
          "--user $USER`",
          error.what(), format_core_list(cores_)));
    }
  }
}

void Claim::claim_fifo(const Plan& plan) {
  require_rttime(plan);
  int highest = 1;
  for (const Watchdog& watchdog : plan.watchdogs) highest = std::max(highest, watchdog.priority);
  if (const std::error_code error = on_scratch_thread([&] { return set_fifo(highest); })) {
    refuse(
        has_capability(CAP_SYS_NICE)
            ? "the kernel refuses SCHED_FIFO in this cgroup; give it a cpu.rt_runtime_us (Docker: "
              "--cpu-rt-runtime)"
            : fmt::format(
                  "SCHED_FIFO needs CAP_SYS_NICE or an rtprio limit of {}: run `echo \"$USER - rtprio 90\" "
                  "| sudo tee /etc/security/limits.d/takt.conf` and log in again",
                  highest));
  }
  for (const int core : cores_) locks_.lock_core(core);
  if (cpusets_ && cpusets_->version() == 2 &&
      std::ranges::any_of(cores_, [&](int core) { return cpusets_->has_partition(core); })) {
    janitor_.emplace(cpusets_->root(), locks_.get_descriptors());
    const Descriptor lock = cpusets_->lock();
    cpusets_->settle(cores_, *janitor_);
  }
  for (const int core : cores_) {
    require(on_scratch_thread([&] { return pin_thread({0, core}); }),
            fmt::format("run on core {} from this cpuset", core));
  }
  refuse_other_reservations(false);
}

void Claim::claim_global(const Plan& plan) {
  require_sys_nice();
  const std::vector<int> cores = affinity();
  if (cores.size() < plan.cores.size()) {
    refuse(
        fmt::format("the plan needs {} cores, and this process may use {}", plan.cores.size(), cores.size()));
  }
  for (const int core : cores) require_full_capacity(core);
  for (const int core : cores) locks_.lock_core(core, true);
  // Another program's thread can take at most one core at a time.
  const std::vector<std::string> others = deadline_threads_on(cores, false);
  if (cores.size() < plan.cores.size() + others.size()) throw Taken{others.front() + "; stop it"};
  janitor_.emplace(fs::path{}, locks_.get_descriptors());
  wait_for_bandwidth(std::nullopt, plan.cores.front().reserved);
  request_hrtick(plan);
}

void Claim::refuse_other_reservations(bool partitioned) const {
  // They may be the last threads of a program that was killed.
  for (const TimePoint limit = Clock::now() + 1s;; std::this_thread::sleep_for(50ms)) {
    const std::vector<std::string> others = deadline_threads_on(cores_, partitioned);
    if (others.empty()) return;
    if (Clock::now() > limit) throw Taken{others.front() + "; stop it, or choose another core"};
  }
}

std::error_code Claim::probe_deadline(std::optional<int> core, double share) const {
  constexpr Duration kPeriod = 10ms;
  const auto runtime = std::chrono::duration_cast<Duration>(kPeriod * std::max(share, 0.05));
  return on_scratch_thread([&] {
    const std::error_code error = core ? pin_thread({0, *core}) : std::error_code{};
    return error ? error : set_deadline({runtime, kPeriod, kPeriod});
  });
}

void Claim::wait_for_bandwidth(std::optional<int> core, double share) const {
  const std::string where = core ? fmt::format("on core {}", *core) : "without pinning";
  for (const TimePoint limit = Clock::now() + kLongestKernelPeriod;; std::this_thread::sleep_for(10ms)) {
    const std::error_code error = probe_deadline(core, share);
    if (error != std::errc::device_or_resource_busy) return require(error, "use SCHED_DEADLINE " + where);
    if (Clock::now() < limit) continue;
    int available_permille = 0;
    for (int step = 512; step > 0; step /= 2) {
      const double trial = (available_permille + step) / 1000.0;
      if (trial < share && !probe_deadline(core, trial)) available_permille += step;
    }
    throw BandwidthError{
        fmt::format("the kernel has {:.1f}% of a core left for SCHED_DEADLINE {}; another program or the "
                    "kernel's own servers hold the rest of kernel.sched_rt_runtime_us",
                    available_permille / 10.0, where),
        available_permille};
  }
}

void Claim::request_hrtick(const Plan& plan) {
  const std::optional<int> first_core = cores_.empty() ? std::nullopt : std::optional{cores_.front()};
  if ((janitor_ && enable_hrtick(*janitor_, first_core)) || plan.watchdogs.empty()) return;
  notes_.emplace_back(
      "HRTICK_DL could not be turned on, so a job that both sleeps midway and overruns can hold up its "
      "neighbours for a tick. `takt doctor` gives the fix.");
}

}  // namespace takt
