#pragma once

#include <optional>
#include <vector>

#include <takt/time.hpp>
#include <takt/verdict.hpp>

/// Feasibility tests and response times for EDF on one core. Most users want `takt::analyze`, which
/// builds these models from a task set.
namespace takt {

/// A sporadic source of jobs. The deadline may be below, at or above the period.
struct Load {
  Duration work{};
  Duration deadline{};
  Duration period{};
  Duration once{};     ///< More work, at most once in any interval: a budget's overshoot.
  bool fluid = false;  ///< May sleep and wake with part of its deadline left, and that part of its work.
};

/// Work that runs ahead of every load, whatever their deadlines.
struct Interference {
  Duration work{};
  Duration period{};
  Duration jitter{};
  Duration once{};

  /// The most that it runs in an interval.
  [[nodiscard]] Duration within(Duration interval) const {
    Duration::rep total = 0;
    const bool overflows =
        __builtin_mul_overflow(work.count(), (interval + jitter + period - Duration{1}) / period, &total);
    return overflows || total >= kNever.count() ? kNever : once + Duration{total};
  }
};

/// A lock section that keeps jobs from starting, once in an interval whose length is in a range (Baker,
/// 1991). If the range ends, a load of at least this length must be due there.
struct Blocking {
  Duration length{};
  Duration from{};
  Duration until = kNever;
};

struct Workload {
  std::vector<Load> loads{};
  std::vector<Interference> above{};
  bool preemptive = true;  ///< Otherwise a job that has started runs to its end.
  Duration start_delay{};  ///< From a release on an idle core to the start of work.
  std::vector<Blocking> sections{};
};

struct DemandResult {
  Verdict verdict = Verdict::schedulable;
  Duration interval{};  ///< If unschedulable: an interval that is overloaded,
  Duration demand{};    ///< and the work that must be done within it.
};

/// For display. The tests use exact sums.
double utilization(const Workload& workload);
double density(const Workload& workload);

/// The most work that is both released and due within an interval, with all that can delay it.
Duration demand(const Workload& workload, Duration interval);

/// Whether demand + `margin` ≤ interval for every interval from `from` on that holds a deadline. Exact
/// for plain loads, preemptive or not.
DemandResult demand_test(const Workload& workload, Effort& effort, Duration from = {}, Duration margin = {});

/// Each load's longest response, with equal deadlines going against it; exact for plain preemptive
/// loads. Empty where there is no bound or the effort ran out. Loads must not be fluid.
std::vector<std::optional<Duration>> response_times(const Workload& workload, Effort& effort);

}  // namespace takt
