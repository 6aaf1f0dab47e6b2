#pragma once

#include <map>

#include <takt/interference.hpp>

namespace takt::colocation {

/// One figure of each window, against the quiet windows on either side of it, so that drift cancels.
struct Contrast {
  /// `figure` gives zero where a window has none.
  Contrast(const std::vector<Window>& windows, const std::function<double(const Window&)>& figure);

  [[nodiscard]] Estimate at(const Dose& dose) const;

  std::vector<double> quiet;  ///< Logarithms of ratios.
  std::map<Dose, std::vector<double>> dosed;
  double noise = 0;
};

Contrast contrast_of(const std::vector<Window>& windows, std::size_t subject, Measure measure);

/// What the reporter saw of each dose.
std::map<Dose, std::array<Estimate, kResources>> pressure_by_dose(const std::vector<Window>& windows);

Pressure values_of(const std::array<Estimate, kResources>& estimates);

}  // namespace takt::colocation
