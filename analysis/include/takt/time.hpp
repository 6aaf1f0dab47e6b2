#pragma once

#include <chrono>
#include <string>

namespace takt {

using Duration = std::chrono::nanoseconds;

/// CLOCK_MONOTONIC, which setting the wall clock does not move.
using Clock = std::chrono::steady_clock;
using TimePoint = Clock::time_point;

/// The longest time that a task set may state.
inline constexpr Duration kLongestDuration = std::chrono::hours{24 * 30};

/// Later than anything that happens, yet safe to add to.
inline constexpr Duration kNever{Duration::rep{1} << 61};

constexpr double in_seconds(Duration time) { return std::chrono::duration<double>(time).count(); }

/// Every digit, in a form that a task file reads back: "1.5ms".
std::string to_string(Duration duration);

/// About three digits, for tables: "1.23ms".
std::string to_short_string(Duration duration);

/// The nearest duration with three significant digits, on the named side.
Duration round_down(Duration duration);
Duration round_up(Duration duration);

}  // namespace takt
