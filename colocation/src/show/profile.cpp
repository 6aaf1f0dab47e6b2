#include <fmt/ranges.h>

#include <map>

#include <takt/interference.hpp>

#include "cells.hpp"
#include "charts.hpp"
#include "model/statistics.hpp"
#include "show/estimate.hpp"

namespace takt::colocation {
namespace {

using Curves = std::map<Resource, std::vector<CurvePoint>>;

/// A history has no doses, so its curves are the model's, up to the most pressure that was seen.
Curves curves_by_source(const Profile& profile, std::size_t subject) {
  Curves all;
  for (const CurvePoint& point : curves(profile, subject)) all[point.dose.source].push_back(point);
  const std::vector<Observation> data =
      profile.is_history ? observations(profile, subject, Measure::mean) : std::vector<Observation>{};
  if (data.empty()) return all;
  const Model mean{data};
  const Model tail{observations(profile, subject, Measure::tail)};
  for (std::size_t r = 0; r < kResources; ++r) {
    for (int quarter = 1; quarter <= 4 && mean.seen()[r] > 0; ++quarter) {
      const Dose dose{static_cast<Resource>(r), quarter / 4.0};
      Pressure pressure{};
      pressure[r] = dose.strength * mean.seen()[r];
      all[dose.source].push_back({dose, pressure, data.size(), mean.predict({pressure}).slowdown,
                                  tail.predict({pressure}).slowdown});
    }
  }
  return all;
}

double usual(const Profile& profile, std::size_t subject, double Timing::* figure,
             std::optional<Dose> dose = {}) {
  std::vector<double> values;
  for (const Window& window : profile.windows) {
    const std::optional<Timing>& timing = window.timings[subject];
    if (timing && window.dose == dose) values.push_back((*timing).*figure);
  }
  return median(values);
}

charts::Chart chart_of(Resource source, const std::vector<CurvePoint>& points, bool is_history) {
  charts::Chart chart{std::string{word(source)},
                      is_history ? "pressure, % of the most seen" : "dose, %",
                      "slower by, %",
                      {{"mean", {{}}}, {"tail", {{}}}}};
  for (const CurvePoint& point : points) {
    for (std::size_t line = 0; const Estimate& slowdown : {point.mean, point.tail})
      chart.series[line++].points.push_back({100 * point.dose.strength, 100 * (slowdown.value - 1),
                                             std::pair{100 * (slowdown.low - 1), 100 * (slowdown.high - 1)}});
  }
  return chart;
}

charts::Section subject_section(const Profile& profile, std::size_t subject) {
  const std::vector<Observation> data = observations(profile, subject, Measure::mean);
  if (data.empty()) return {profile.subjects[subject], "too few of its jobs ended to tell anything"};
  const auto time = [&](double Timing::* figure) {
    return to_short_string(Duration{std::llround(usual(profile, subject, figure))});
  };
  const double cpi = usual(profile, subject, &Timing::cpi);
  charts::Section section{
      profile.subjects[subject],
      fmt::format(
          "mean {}, tail {}{}; the model's error on data it was not fitted to is {}, and the noise {}",
          time(&Timing::mean), time(&Timing::tail),
          cpi > 0 ? fmt::format(", {:.2f} cycles an instruction", cpi) : "",
          percent(Model::held_out_error(data)), percent(noise(profile, subject, Measure::mean))),
      {1, {{"source", "pressure", "mean", "tail", "windows"}}}};
  if (cpi > 0) section.table.rows[0].emplace_back("CPI");
  for (const auto& [source, points] : curves_by_source(profile, subject)) {
    const CurvePoint& full = points.back();
    section.table.rows.push_back(
        {std::string{word(source)}, fmt::format("{:.2f}", full.pressure[static_cast<std::size_t>(source)]),
         show_slowdown(full.mean), show_slowdown(full.tail), cell(std::uint64_t{full.windows})});
    if (cpi > 0)
      section.table.rows.back().push_back(
          profile.is_history ? "-" : fmt::format("{:.2f}", usual(profile, subject, &Timing::cpi, full.dose)));
    section.charts.push_back(chart_of(source, points, profile.is_history));
  }
  return section;
}

charts::Section scaling_section(const std::string& unit,
                                const std::vector<std::pair<std::uint64_t, double>>& speeds, unsigned shift) {
  charts::Section section{"Speed against " + unit,
                          "relative to its best",
                          {0, {{unit, "speed"}}},
                          {{"", unit, "speed", {{"speed"}}}}};
  for (const auto& [amount, speed] : speeds) {
    section.table.rows.push_back({cell(amount >> shift), fmt::format("{:.2f}", speed)});
    section.charts[0].series[0].points.push_back({static_cast<double>(amount >> shift), speed});
  }
  return section;
}

std::vector<charts::Section> sections_of(const Profile& profile) {
  std::vector<charts::Section> sections;
  sections.reserve(profile.subjects.size());
  for (std::size_t subject = 0; subject < profile.subjects.size(); ++subject)
    sections.push_back(subject_section(profile, subject));
  if (profile.pressure) {
    Table table{1, {{"resource", "pressure", "from", "to"}}};
    for (std::size_t r = 0; const auto& [value, low, high] : *profile.pressure)
      table.rows.push_back({std::string{words(Resource{})[r++]}, fmt::format("{:.2f}", value),
                            fmt::format("{:.2f}", low), fmt::format("{:.2f}", high)});
    sections.push_back(
        {"The pressure that it causes", "at 1.00 the reporter's probe takes twice as long", table});
  }
  if (!profile.scaling.cores.empty()) {
    sections.push_back(scaling_section("cores", profile.scaling.cores, 0));
    sections.push_back(scaling_section("MiB", profile.scaling.memory, 20));
  }
  return sections;
}

std::string title_of(const Profile& profile) {
  return fmt::format("{} on {} with {} cores", name_of(profile), profile.hardware.processor,
                     profile.hardware.cores);
}

}  // namespace

std::string to_html(const Profile& profile) {
  return charts::to_html(title_of(profile), profile.notes, sections_of(profile));
}

std::ostream& operator<<(std::ostream& out, const Profile& profile) {
  out << title_of(profile) << '\n';
  for (const charts::Section& section : sections_of(profile))
    out << '\n' << section.heading << ": " << section.hint << '\n' << section.table;
  print_notes(out, profile.notes);
  return out;
}

}  // namespace takt::colocation
