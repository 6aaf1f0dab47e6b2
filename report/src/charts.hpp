#pragma once

#include <optional>

#include <takt/table.hpp>

/// A self-contained page of tables and line charts.
namespace takt::charts {

struct Point {
  double x = 0;
  double y = 0;
  std::optional<std::pair<double, double>> interval{};
};

struct Series {
  std::string name{};
  std::vector<Point> points{};
};

struct Chart {
  std::string title{};
  std::string across{};
  std::string up{};
  std::vector<Series> series{};
};

struct Section {
  std::string heading{};
  std::string hint{};
  Table table{};
  std::vector<Chart> charts{};
};

std::string to_html(const std::string& title, const std::vector<std::string>& notes,
                    const std::vector<Section>& sections);

}  // namespace takt::charts
