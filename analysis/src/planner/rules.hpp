#pragma once

#include <memory>

#include <takt/detail/lane_order.hpp>
#include <takt/plan.hpp>

#include "arithmetic.hpp"
#include "planner/chains.hpp"
#include "planner/gpu_plan.hpp"
#include "planner/lock_sites.hpp"

namespace takt {

/// The kernel keeps 5% of a core for ordinary threads, and since 6.12 another 5% for its own server. The
/// last tenth of a percent covers its rounding.
inline constexpr Share kCapacity = kWhole * KernelLimits{}.capacity_permille / 1000;

/// The kernel's limits on a reservation (kernel/sched/deadline.c). It accepts periods up to 4.19 s, but above
/// 3.03 s runtime × period can overflow in task_non_contending(), and bandwidth is then held for seconds.
inline constexpr Duration kLeastRuntime = 1024ns;
inline constexpr Duration kLeastPeriod = 100us;
inline constexpr Duration kLongestPeriod = 3s;

/// The scheduler tick at HZ=250.
inline constexpr Duration kTick = KernelLimits{}.tick;

/// The default reservation of the kernel's server for ordinary threads, on each core since Linux 6.12.
inline constexpr Reservation kFairServer{50ms, 1s, 1s};

/// What a plan is made under: one scheduler, and the platform's costs.
struct Rules {
  Scheduler scheduler = Scheduler::deadline;
  bool ideal = false;
  Duration latency{};
  Duration overhead{};
  Priorities priorities{};
  KernelLimits kernel{};
  int cores = 1;                   ///< How many cores the lanes move between: above 1 only under `global`.
  std::int64_t pooled_events = 0;  ///< The most event tasks in a core's lane under `lanes: per-core`.
  std::shared_ptr<const LockSites> locks{};                               ///< Null if locks are left out.
  std::shared_ptr<const GpuPlan> gpu{};                                   ///< Null if no task uses it.
  std::shared_ptr<const std::vector<detail::LaneOrderKey>> order_keys{};  ///< Null if there are no chains.
  bool catches_up = false;  ///< Event tasks count at `Task::get_catch_up_gap`.
  /// Catching up lengthens response bounds, so it is not tried where those decide a chain's verdict.
  bool may_catch_up = false;

  /// The least time between two releases. The textbook model has no drift and no rounding.
  [[nodiscard]] Duration get_min_gap(const Task& task) const {
    if (ideal) return task.period - task.max_shift - task.jitter;
    return catches_up ? task.get_catch_up_gap() : task.least_gap();
  }

  [[nodiscard]] Share get_capacity() const { return kWhole * kernel.capacity_permille / 1000; }

  /// What the running lane is charged when a thread wakes that does not preempt it.
  [[nodiscard]] Duration interrupt() const { return scale(overhead, 1, 5); }

  /// What it is charged when it is preempted. SCHED_DEADLINE has more to account for, and a timer to set.
  [[nodiscard]] Duration preemption() const {
    return scheduler == Scheduler::fifo ? scale(overhead, 3, 5) : overhead;
  }

  /// How much of its own work a lane gets done from one beat of the watchdog to the next.
  [[nodiscard]] Duration between_beats(const Reservation& watchdog) const {
    return std::max(watchdog.period - watchdog.runtime - preemption(), watchdog.period / 8);
  }

  /// The least time between a server's wake-ups while they land on a job. It holds their cost to 1% of the
  /// job's deadline, unless the server's period is shorter.
  [[nodiscard]] Duration wake_gap(Duration period) const {
    return overhead == 0ns ? 0ns : std::clamp(100 * overhead, period / 8, period);
  }

  /// A busy lane looks for events after each job.
  [[nodiscard]] Duration look(std::int64_t event_tasks) const {
    return interrupt() * ((event_tasks + 15) / 16);
  }

  /// Taking and leaving a named lock, with a reading of the CPU clock.
  [[nodiscard]] Duration locking() const { return scale(overhead, 2, 5); }

  /// Going to sleep at the gate and waking there, or opening it for those who did.
  [[nodiscard]] Duration gating() const { return 2 * overhead; }

  /// Changing a thread's policy, with finding out that it is needed.
  [[nodiscard]] Duration policy_change() const { return 3 * overhead; }

  /// Taking one job from a lane's queue and recording it.
  [[nodiscard]] Duration dispatch() const { return scale(overhead, 1, 25); }
};

/// A server's bandwidth, at a period that the kernel accepts.
inline Reservation server_reservation(Duration budget, Duration period, const Rules& rules) {
  if (rules.ideal) return {budget, period, period};
  const Duration enough = scale(period, kLeastRuntime.count(), budget.count());
  const Duration allowed = std::clamp(std::max(period, enough), kLeastPeriod, kLongestPeriod);
  return {std::max(scale(budget, allowed.count(), period.count()), kLeastRuntime), allowed, allowed};
}

inline Rules rules_for(const TaskSet& set, Scheduler scheduler, bool ideal) {
  const Platform& platform = set.platform;
  if (ideal) return {.scheduler = scheduler, .ideal = true};
  return {.scheduler = scheduler,
          .latency = platform.latency,
          .overhead = platform.overhead,
          .priorities = platform.priorities.value_or(Priorities{}),
          .kernel = platform.kernel,
          .pooled_events =
              std::ranges::count_if(set.tasks, [](const Task& t) { return t.is_event() && t.lane.empty(); }),
          .order_keys = set.chains.empty() ? nullptr
                                           : std::make_shared<const std::vector<detail::LaneOrderKey>>(
                                                 detail::get_lane_order_keys(set)),
          .may_catch_up = !may_chains_fail(set)};
}

}  // namespace takt
