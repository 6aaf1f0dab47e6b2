#include "model/observations.hpp"

#include "model/statistics.hpp"

namespace takt::colocation {
namespace {

double time_in(const Window& window, std::size_t subject, Measure measure) {
  const Timing timing = window.timings.at(subject).value_or(Timing{});
  return measure == Measure::mean ? timing.mean : timing.tail;
}

/// With no injection, the calmest tenth of the readings stands for none.
std::vector<Observation> observe_history(const Profile& profile, std::size_t subject, Measure measure) {
  Pressure calm{};
  for (std::size_t r = 0; r < kResources; ++r) {
    std::vector<double> readings;
    for (const Window& window : profile.windows) {
      if (window.reading[r] > 0) readings.push_back(window.reading[r]);
    }
    calm[r] = quantile(readings, 0.1);
  }
  std::vector<Observation> data;
  for (const Window& window : profile.windows) {
    const std::optional<Timing>& timing = window.timings.at(subject);
    if (!timing) continue;
    Observation& seen = data.emplace_back(
        Observation{{}, timing->load, static_cast<double>(window.cores), time_in(window, subject, measure)});
    for (std::size_t r = 0; r < kResources; ++r)
      seen.pressure[r] = calm[r] > 0 ? std::max(window.reading[r] / calm[r] - 1, 0.0) : 0;
  }
  return data;
}

}  // namespace

Contrast::Contrast(const std::vector<Window>& windows, const std::function<double(const Window&)>& figure) {
  std::vector<std::pair<std::size_t, double>> references;
  for (std::size_t i = 0; i < windows.size(); ++i) {
    if (!windows[i].dose && figure(windows[i]) > 0) references.emplace_back(i, std::log(figure(windows[i])));
  }
  for (std::size_t k = 0; k + 1 < references.size(); ++k) {
    const auto [start, before] = references[k];
    const auto [end, after] = references[k + 1];
    if (k > 0) quiet.push_back(before - (references[k - 1].second + after) / 2);
    for (std::size_t i = start + 1; i < end; ++i) {
      const std::optional<Dose>& dose = windows[i].dose;
      if (dose && figure(windows[i]) > 0)
        dosed[*dose].push_back(std::log(figure(windows[i])) - (before + after) / 2);
    }
  }
  noise = deviation(quiet);
}

Estimate Contrast::at(const Dose& dose) const {
  const auto found = dosed.find(dose);
  return estimate_ratio(found == dosed.end() ? std::vector<double>{} : found->second, noise);
}

Contrast contrast_of(const std::vector<Window>& windows, std::size_t subject, Measure measure) {
  return {windows, [&](const Window& window) { return time_in(window, subject, measure); }};
}

std::map<Dose, std::array<Estimate, kResources>> pressure_by_dose(const std::vector<Window>& windows) {
  std::map<Dose, std::array<Estimate, kResources>> all;
  for (std::size_t r = 0; r < kResources; ++r) {
    const Contrast readings{windows, [&](const Window& window) { return window.reading[r]; }};
    for (const auto& entry : readings.dosed) all[entry.first][r] = as_pressure(readings.at(entry.first));
  }
  return all;
}

Pressure values_of(const std::array<Estimate, kResources>& estimates) {
  Pressure pressure{};
  std::ranges::transform(estimates, pressure.begin(), &Estimate::value);
  return pressure;
}

/// A window's own reading is noisy, which would flatten the fit. That of all windows with its dose is not.
std::vector<Observation> observations(const Profile& profile, std::size_t subject, Measure measure) {
  if (profile.is_history) return observe_history(profile, subject, measure);
  Observation usual;
  std::vector<double> loads;
  for (const Window& window : profile.windows) {
    if (const std::optional<Timing>& timing = window.timings.at(subject)) loads.push_back(timing->load);
    usual.cores = window.cores;
  }
  usual.load = median(loads);
  const Contrast times = contrast_of(profile.windows, subject, measure);
  auto pressures = pressure_by_dose(profile.windows);
  std::vector<Observation> data;
  data.reserve(profile.windows.size());
  for (const double log : times.quiet) data.push_back({{}, usual.load, usual.cores, std::exp(log)});
  for (const auto& [dose, logs] : times.dosed) {
    for (const double log : logs)
      data.push_back({values_of(pressures[dose]), usual.load, usual.cores, std::exp(log)});
  }
  return data;
}

double noise(const Profile& profile, std::size_t subject, Measure measure) {
  const std::vector<double> logs = contrast_of(profile.windows, subject, measure).quiet;
  double mean = 0;
  for (const double log : logs) mean += std::abs(std::expm1(-log)) / static_cast<double>(logs.size());
  return mean;
}

std::vector<CurvePoint> curves(const Profile& profile, std::size_t subject) {
  const Contrast means = contrast_of(profile.windows, subject, Measure::mean);
  const Contrast tails = contrast_of(profile.windows, subject, Measure::tail);
  auto pressures = pressure_by_dose(profile.windows);
  std::vector<CurvePoint> points;
  points.reserve(means.dosed.size());
  for (const auto& [dose, logs] : means.dosed)
    points.push_back({dose, values_of(pressures[dose]), logs.size(), means.at(dose), tails.at(dose)});
  return points;
}

}  // namespace takt::colocation
