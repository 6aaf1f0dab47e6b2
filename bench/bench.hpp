#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include <takt/table.hpp>
#include <takt/takt.hpp>

namespace bench {

using namespace std::chrono_literals;
using takt::Clock;
using takt::Duration;

template <class T>
T quantile(std::vector<T> samples, double share) {
  std::ranges::sort(samples);
  return samples.at(static_cast<std::size_t>(share * static_cast<double>(samples.size() - 1)));
}

/// The mean of as many calls as fit in `budget`, and at least one.
template <class Action>
Duration time_of(Action action, Duration budget = 20ms) {
  const auto start = Clock::now();
  for (int calls = 1;; ++calls) {
    action();
    if (const Duration elapsed = Clock::now() - start; elapsed >= budget) return elapsed / calls;
  }
}

inline double ratio(Duration a, Duration b) {
  return static_cast<double>(a.count()) / static_cast<double>(b.count());
}
inline std::string show(Duration duration) { return takt::to_short_string(duration); }

/// Runs a benchmark's body as its main function.
template <class Body>
int guarded(Body body) noexcept {
  try {
    body();
    return 0;
  } catch (const std::exception& error) {
    std::fputs(error.what(), stderr);
    return 1;
  }
}

}  // namespace bench
