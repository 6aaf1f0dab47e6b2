#include <takt/edf.hpp>

#include "envelope.hpp"

namespace takt {
namespace {

/// Quick processor-demand analysis (Zhang and Burns, 2009): demand never falls as the interval grows, so
/// an interval with demand h clears all those from h up to itself. Searches (`above`, `top`] downwards.
DemandResult scan(const Workload& workload, Duration above, Duration top, Duration margin, Effort& effort) {
  for (Duration interval = top; interval > above;) {
    if (!effort.spend(pass_cost(workload))) return {Verdict::unknown};
    const Duration work = demand(workload, interval);
    if (work + margin > interval) return {Verdict::unschedulable, interval, work};
    interval = work + margin - 1ns;
  }
  return {};
}

/// Moves an overloaded interval's end back to the deadline that is missed.
DemandResult ending_at_deadline(const Workload& workload, const DemandResult& found, Duration from) {
  Duration end = from;
  for (const Load& load : workload.loads) {
    if (load.deadline <= found.interval) {
      end = std::max(end, found.interval - (found.interval - load.deadline) % load.period);
    }
  }
  const Duration work = demand(workload, end);
  return work > end ? DemandResult{found.verdict, end, work} : found;
}

/// Searches in doubling stretches, which costs no more than one long one and finds the early overloads,
/// the ones worth showing, first.
DemandResult search(const Workload& workload, Duration from, Duration horizon, Duration margin,
                    Effort& effort) {
  for (Duration cleared = from - 1ns; cleared < horizon;) {
    const Duration top = std::min(cleared < from ? from : 2 * cleared, horizon);
    const DemandResult result = scan(workload, cleared, top, margin, effort);
    if (result.verdict == Verdict::unschedulable) return ending_at_deadline(workload, result, from);
    if (result.verdict == Verdict::unknown) return result;
    cleared = top;
  }
  return {horizon < kNever ? Verdict::schedulable : Verdict::unknown};
}

/// The verdict is certain; this only looks briefly for an interval to show, and else gives the long-run rate.
DemandResult overfull(const Workload& workload, const Envelope& envelope, Duration from) {
  Effort brief{200 * static_cast<std::int64_t>(pass_cost(workload))};
  const Share rate = std::min(envelope.rate(), 1'000'000 * kWhole);
  if (rate < 16 * kWhole) {
    const DemandResult found = search(workload, from, kLongestDuration, 0ns, brief);
    if (found.verdict == Verdict::unschedulable) return found;
  }
  return {Verdict::unschedulable, 1s, portion(rate, 1s)};
}

}  // namespace

double utilization(const Workload& workload) {
  Share total = 0;
  for (const Load& load : workload.loads) total += share(load.work, load.period);
  return to_double(total);
}

double density(const Workload& workload) {
  Share total = 0;
  for (const Load& load : workload.loads) total += share(load.work, std::min(load.deadline, load.period));
  return to_double(total);
}

Duration demand(const Workload& workload, Duration interval) {
  Duration total = blocking(workload, interval) + interference(workload, interval);
  for (const Load& load : workload.loads) {
    if (load.fluid) [[unlikely]] {
      // On waking, the kernel cuts the runtime to what the rest of the deadline earns (Abeni, Lipari and
      // Lelli, 2015).
      const Duration rest = std::min(interval % load.period, load.deadline);
      total += load.once + load.work * (interval / load.period) +
               scale(load.work, rest.count(), load.deadline.count());
    } else if (interval >= load.deadline) {
      total += load.once + load.work * ((interval - load.deadline) / load.period + 1);
    }
  }
  return total;
}

DemandResult demand_test(const Workload& workload, Effort& effort, Duration from, Duration margin) {
  if (workload.loads.empty()) return {};
  effort.spend(4 * pass_cost(workload));
  const Envelope envelope{workload};
  from = std::max(from, envelope.first_deadline());
  if (std::is_gt(envelope.fullness())) return overfull(workload, envelope, from);

  Duration horizon = envelope.crossing(margin);
  if (envelope.is_far(horizon)) horizon = std::min(horizon, envelope.repetition(effort) + from);
  return search(workload, from, horizon, margin, effort);
}

}  // namespace takt
