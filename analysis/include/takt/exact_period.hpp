#pragma once

#include <compare>
#include <cstdint>

#include <takt/time.hpp>

namespace takt {

/// A period that need not be a whole number of nanoseconds: `count` periods take exactly `span`. The fraction
/// is in lowest terms, so 300 Hz is {10ms, 3}.
struct ExactPeriod {
  Duration span{};
  std::int64_t count = 1;

  [[nodiscard]] constexpr bool is_whole() const { return count == 1; }
  [[nodiscard]] constexpr Duration round_down() const { return span / count; }
  [[nodiscard]] constexpr Duration round_to_nearest() const { return (span + Duration{count / 2}) / count; }
  [[nodiscard]] double get_hertz() const;

  /// `index` periods, rounded once to the nearest nanosecond, so that no error accumulates.
  [[nodiscard]] Duration get_release_time(std::int64_t index) const noexcept;

  /// The number of indices, from 0 on, whose release time is before `time`.
  [[nodiscard]] std::int64_t count_releases_before(Duration time) const noexcept;

  bool operator==(const ExactPeriod&) const = default;
};

/// The greatest period that divides both `a` and `b`, or 1ns if that is shorter. A zero `span` is neutral.
ExactPeriod get_common_divisor(const ExactPeriod& a, const ExactPeriod& b);

}  // namespace takt
