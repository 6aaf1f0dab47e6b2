#pragma once

#include <fmt/format.h>

#include <optional>

#include <takt/time.hpp>

/// Values as a table shows them.
namespace takt {

inline std::string cell(std::optional<Duration> duration) {
  return duration ? to_short_string(*duration) : "-";
}
inline std::string cell(std::optional<int> core) { return core ? std::to_string(*core) : "any"; }
inline std::string cell(std::uint64_t count) { return std::to_string(count); }
inline std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

}  // namespace takt
