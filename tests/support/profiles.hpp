#pragma once

#include <takt/interference.hpp>

#include "measure/sampler.hpp"
#include "support/common.hpp"

namespace takt::test {

using colocation::Pressure;
using colocation::Resource;

constexpr std::size_t at(Resource resource) { return static_cast<std::size_t>(resource); }

inline Pressure only(Resource resource, double amount) {
  Pressure pressure{};
  pressure[at(resource)] = amount;
  return pressure;
}

/// What the sampler would gather from a task with a known slowdown, on a machine whose speed drifts by a
/// fifth. Each source presses on its own resource, up to 1, and memory on the last cache too.
inline colocation::Profile synthetic_profile(const std::function<double(const Pressure&)>& slowdown,
                                             double noise, unsigned seed = 1) {
  colocation::Profile profile{{"test processor", 4, {}}, {"robot"}, true, false, {"control"}};
  std::mt19937 random{seed};
  const auto measure_under = [&](std::optional<colocation::Dose> dose) {
    const double drift = 1 + 0.1 * std::sin(static_cast<double>(profile.windows.size()) / 25);
    const auto blur = [&] { return drift * std::exp(noise * std::normal_distribution{}(random)); };
    Pressure pressure = dose ? only(dose->source, dose->strength) : Pressure{};
    pressure[at(Resource::l3)] += pressure[at(Resource::memory)] / 2;
    colocation::Window window{dose, {}, 1};
    for (std::size_t r = 0; r < pressure.size(); ++r) window.reading[r] = 1000 * (1 + pressure[r]) * blur();
    const double time = 1e6 * slowdown(pressure) * blur();
    window.timings = {colocation::Timing{time, 1.2 * time, 100}};
    profile.windows.push_back(window);
  };
  std::vector<Resource> sources(colocation::kResources);
  for (std::size_t r = 0; r < sources.size(); ++r) sources[r] = static_cast<Resource>(r);
  measure_under(std::nullopt);
  while (const auto dose = profile.windows.size() < 300 ? next_dose(profile, sources) : std::nullopt) {
    measure_under(dose);
    measure_under(std::nullopt);
  }
  return profile;
}

inline colocation::Profile neighbour_with(const Pressure& pressure) {
  colocation::Profile profile{{"test processor", 4, {}}, {"make"}};
  std::ranges::transform(pressure, profile.pressure.emplace().begin(),
                         [](double value) { return colocation::Estimate{value, value, value}; });
  return profile;
}

}  // namespace takt::test
