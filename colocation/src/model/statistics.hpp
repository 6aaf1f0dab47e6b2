#pragma once

#include <algorithm>
#include <cmath>
#include <vector>

#include <takt/profile.hpp>

namespace takt::colocation {

/// Between neighbours it interpolates. Zero if there are no values.
inline double quantile(std::vector<double> values, double share) {
  if (values.empty()) return 0;
  const double place = share * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(values, below);
  const double part = place - std::floor(place);
  return part > 0 ? std::lerp(*below, *std::min_element(below + 1, values.end()), part) : *below;
}

inline double median(const std::vector<double>& values) { return quantile(values, 0.5); }

/// The standard deviation of normal data, from the median distance to the median, so that outliers don't
/// count.
inline double deviation(std::vector<double> values) {
  const double middle = median(values);
  for (double& value : values) value = std::abs(value - middle);
  return 1.4826 * median(values);
}

/// The median of ratios, given their logarithms. A few values can agree by luck, so they are taken to scatter
/// at least by `noise`. The standard error of a median is 1.25 times that of a mean.
inline Estimate estimate_ratio(const std::vector<double>& logs, double noise) {
  const double middle = median(logs);
  const double margin = 2 * 1.2533 * std::max(deviation(logs), noise) /
                        std::sqrt(std::max(static_cast<double>(logs.size()), 1.0));
  return {std::exp(middle), std::exp(middle - margin), std::exp(middle + margin)};
}

/// From the reporter's ratios. A slowdown that may be none is none.
inline Estimate as_pressure(const Estimate& ratio) {
  return {ratio.low > 1 ? ratio.value - 1 : 0, std::max(ratio.low - 1, 0.0), std::max(ratio.high - 1, 0.0)};
}

}  // namespace takt::colocation
