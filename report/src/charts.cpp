#include "charts.hpp"

#include <kChartsScript.hpp>

#include "document.hpp"

namespace takt::charts {
namespace {

Json chart_json(const Chart& chart) {
  Json lines = Json::array();
  for (const Series& series : chart.series) {
    std::vector<std::array<double, 4>> points;
    for (const auto& [x, y, interval] : series.points) {
      const auto [low, high] = interval.value_or(std::pair{y, y});
      points.push_back({x, y, low, high});
    }
    lines.push_back({{"name", series.name}, {"points", points}});
  }
  return {{"title", chart.title}, {"across", chart.across}, {"up", chart.up}, {"series", lines}};
}

}  // namespace

std::string to_html(const std::string& title, const std::vector<std::string>& notes,
                    const std::vector<Section>& sections) {
  Json parts = Json::array();
  for (const Section& section : sections) {
    Json drawn = Json::array();
    for (const Chart& chart : section.charts) drawn.push_back(chart_json(chart));
    parts.push_back({{"heading", section.heading},
                     {"hint", section.hint},
                     {"rows", section.table.rows},
                     {"charts", drawn}});
  }
  return document("<main><noscript>This page draws its report with JavaScript.</noscript></main>\n",
                  {{"title", title}, {"notes", notes}, {"sections", parts}}, kChartsScript);
}

}  // namespace takt::charts
