#pragma once

#include <fmt/format.h>

#include <ostream>

#include <takt/profile.hpp>

#include "json.hpp"

namespace takt::colocation {

inline Json estimate_json(const Estimate& estimate) {
  return {{"value", estimate.value}, {"low", estimate.low}, {"high", estimate.high}};
}

/// "+12.0% ±1.5"
inline std::string show_slowdown(const Estimate& slowdown) {
  return fmt::format("{:+.1f}% \u00b1{:.1f}", 100 * (slowdown.value - 1),
                     50 * (slowdown.high - slowdown.low));
}

inline void print_notes(std::ostream& out, const std::vector<std::string>& notes) {
  for (const std::string& note : notes) out << "note: " << note << '\n';
}

}  // namespace takt::colocation
