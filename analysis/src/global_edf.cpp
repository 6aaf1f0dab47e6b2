#include <takt/global_edf.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

Duration window(const Load& load) { return std::min(load.deadline, load.period); }

/// The most that `load` runs in `length`, if its jobs end at least `slack` before their deadlines.
Duration most_work(const Load& load, Duration slack, Duration length) {
  const Duration stretched = length + window(load) - load.work - slack;
  return load.work * (stretched / load.period) + std::min(load.work, stretched % load.period);
}

/// The most of that work which has a deadline within `length`, and so can come first under EDF.
Duration most_urgent_work(const Load& load, Duration slack, Duration length) {
  return load.work * (length / load.period) + std::clamp(length % load.period - slack, 0ns, load.work);
}

std::optional<Duration> response(std::span<const Load> loads, std::span<const Duration> slacks,
                                 std::size_t index, int cores, Effort& effort) {
  const Load& own = loads[index];
  for (Duration time = own.work; time <= window(own) && effort.spend(4 * loads.size());) {
    const Duration waited = time - own.work + 1ns;
    Wide delay = 0;
    int saturated = 0;
    Duration saturated_until = kNever;
    for (std::size_t i = 0; i < loads.size(); ++i) {
      if (i == index) continue;
      const Duration work =
          std::min(most_work(loads[i], slacks[i], time), most_urgent_work(loads[i], slacks[i], window(own)));
      delay += std::min(work, waited).count();
      if (work >= waited) {
        ++saturated;
        saturated_until = std::min(saturated_until, work);
      }
    }
    Duration next = own.work + saturate(delay / cores);
    if (next <= time) return time;
    // While every core is held by a load that can fill the whole wait, the iteration would creep by
    // nanoseconds, and there is no fixed point to pass.
    if (saturated >= cores) next = std::max(next, own.work + saturated_until);
    // It also creeps where a load's work grows with the window; any time with next ≤ time is a safe bound.
    time = std::max(next, std::min(time + time / 4096, window(own)));
  }
  return std::nullopt;
}

}  // namespace

bool global_density_test(std::span<const Load> loads, int cores) {
  Share total = 0;
  Share greatest = 0;
  for (const Load& load : loads) {
    if (load.work > window(load)) return false;
    const Share density = share(load.work, window(load));
    total += density;
    greatest = std::max(greatest, density);
  }
  return total + (cores - 1) * greatest <= cores * kWhole;
}

std::optional<std::vector<Duration>> global_response_times(std::span<const Load> loads, int cores,
                                                           Effort& effort) {
  if (std::ranges::any_of(loads, [](const Load& load) { return load.work > window(load); })) return {};
  constexpr int kMostRounds = 16;
  std::vector<Duration> slacks(loads.size());
  std::vector<Duration> responses(loads.size(), kNever);
  for (int round = 0; round < kMostRounds; ++round) {
    bool improved = false;
    for (std::size_t i = 0; i < loads.size(); ++i) {
      const auto found = response(loads, slacks, i, cores, effort);
      if (!found || *found >= responses[i]) continue;
      responses[i] = *found;
      slacks[i] = window(loads[i]) - *found;
      improved = true;
    }
    if (std::ranges::find(responses, kNever) == responses.end()) return responses;
    if (!improved) break;
  }
  return std::nullopt;
}

}  // namespace takt
