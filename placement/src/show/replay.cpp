#include <fmt/format.h>

#include <cmath>
#include <ostream>

#include <takt/replay.hpp>

#include "charts.hpp"
#include "json.hpp"

namespace takt::placement {
namespace {

std::string show_seconds(double time) {
  return time < 100    ? fmt::format("{:.3g}s", time)
         : time < 6000 ? fmt::format("{:.3g}min", time / 60)
                       : fmt::format("{:.1f}h", time / 3600);
}

Table table_of(const Replay& replay) {
  Table table{1,
              {{"policy, simulated", "mean completion", "p99", "first feedback", "makespan",
                "useful throughput", "moves"}}};
  for (const Replay::Run& run : replay.runs)
    table.rows.push_back({std::string{word(run.policy)}, show_seconds(run.mean), show_seconds(run.p99),
                          show_seconds(run.feedback), show_seconds(run.makespan),
                          fmt::format("{:.3f}", run.throughput), std::to_string(run.moves)});
  return table;
}

/// At most a hundred of `count` points, the first and the last among them.
template <class At>
charts::Series thinned(Policy policy, std::size_t count, At at) {
  charts::Series series{std::string{word(policy)}};
  const std::size_t shown = std::min<std::size_t>(count, 100);
  for (std::size_t i = 0; i < shown; ++i)
    series.points.push_back(at(i * (count - 1) / std::max<std::size_t>(shown - 1, 1)));
  return series;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Replay& replay) { return out << table_of(replay); }

std::string to_json(const Replay& replay) {
  Json runs = Json::array();
  const auto time = [](double seconds) { return std::llround(std::min(seconds, 9e9) * 1e9); };
  for (const Replay::Run& run : replay.runs)
    runs.push_back({{"policy", word(run.policy)},
                    {"completion_ns", {{"mean", time(run.mean)}, {"p99", time(run.p99)}}},
                    {"first_feedback_ns", time(run.feedback)},
                    {"makespan_ns", time(run.makespan)},
                    {"useful_throughput", run.throughput},
                    {"moves", run.moves}});
  return dump({{"policies", runs}});
}

std::string to_html(const Replay& replay, const std::string& title) {
  charts::Chart completions{"Completion time", "hours from arrival", "jobs done, %"};
  charts::Chart backlog{"Jobs in the system", "hours", "jobs"};
  for (const Replay::Run& run : replay.runs) {
    completions.series.push_back(thinned(run.policy, run.completions.size(), [&](std::size_t i) {
      return charts::Point{run.completions[i] / 3600,
                           100.0 * static_cast<double>(i + 1) / static_cast<double>(run.completions.size())};
    }));
    backlog.series.push_back(thinned(run.policy, run.backlog.size(), [&](std::size_t i) {
      return charts::Point{run.backlog[i].first / 3600, run.backlog[i].second};
    }));
  }
  return charts::to_html(title, {},
                         {{"Replay, simulated",
                           "Each policy has all of the one before it.",
                           table_of(replay),
                           {completions, backlog}}});
}

}  // namespace takt::placement
