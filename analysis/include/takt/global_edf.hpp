#pragma once

#include <optional>
#include <span>
#include <vector>

#include <takt/edf.hpp>

/// Sufficient tests for preemptive EDF over several identical cores. A deadline above its period counts as
/// the period.
namespace takt {

/// Σ density ≤ cores − (cores − 1) × the greatest density (Goossens, Funk and Baruah, 2003).
bool global_density_test(std::span<const Load> loads, int cores);

/// Bertogna and Cirinei's response times (RTSS 2007), with their slack refinement. Empty unless every load
/// meets its deadline.
std::optional<std::vector<Duration>> global_response_times(std::span<const Load> loads, int cores,
                                                           Effort& effort);

}  // namespace takt
