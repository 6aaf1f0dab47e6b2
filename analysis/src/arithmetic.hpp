#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <utility>

#include <takt/time.hpp>

namespace takt {

using namespace std::chrono_literals;

__extension__ using Wide = __int128;

/// A fraction of a core in fixed point, so that no verdict rests on floating point.
using Share = Wide;
inline constexpr int kShareBits = 56;
inline constexpr Share kWhole = Share{1} << kShareBits;

constexpr Duration saturate(Wide count) {
  return Duration{static_cast<Duration::rep>(std::min<Wide>(count, kNever.count()))};
}

/// For a positive divisor and a dividend of at least zero.
constexpr std::int64_t ceil_div(Duration a, Duration b) { return (a + b - 1ns) / b; }

/// `duration` × `numerator` / `denominator`, rounded up.
constexpr Duration scale(Duration duration, Wide numerator, Wide denominator) {
  return saturate((duration.count() * numerator + denominator - 1) / denominator);
}

/// Rounded up.
constexpr Share share(Duration part, Duration whole) {
  return (part.count() * kWhole + whole.count() - 1) / whole.count();
}

/// Rounded up; for a fraction of at most a few hundred cores.
constexpr Duration portion(Share fraction, Duration whole) {
  return saturate((fraction * whole.count() + kWhole - 1) >> kShareBits);
}

constexpr double to_double(Share fraction) {
  return static_cast<double>(fraction) / static_cast<double>(kWhole);
}

/// `kNever` on overflow.
constexpr Duration common_multiple(Duration a, Duration b) {
  return a == kNever ? kNever : saturate(Wide{a.count() / std::gcd(a.count(), b.count())} * b.count());
}

/// The value nearest `bad` that `holds`, to within `resolution`. `good` is taken to hold and `bad` not to.
template <class Value, class Predicate>
Value bisect(Value good, Value bad, Value resolution, Predicate holds) {
  while (std::max(good, bad) - std::min(good, bad) > resolution) {
    const Value middle = good + (bad - good) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

}  // namespace takt
