#pragma once

#include <iosfwd>
#include <string>

#include <takt/advice.hpp>
#include <takt/simulate.hpp>

/// Results as tables, as JSON and as a web page. docs/commands.md describes the JSON.
namespace takt {

/// A task set with all that the analysis says of it.
struct Analysis {
  TaskSet set{};
  Plan plan{};
  Advice advice{};
};

/// `analyze_nearest` and `advise` in one.
Analysis examine(TaskSet set, const AnalysisOptions& options = {});

/// The same jobs under one of several policies.
struct PolicyRun {
  Policy policy = Policy::edf;
  Report report{};
};

std::ostream& operator<<(std::ostream& out, const Analysis& analysis);
std::ostream& operator<<(std::ostream& out, const Report& report);
std::ostream& operator<<(std::ostream& out, const Sweep& sweep);
std::ostream& operator<<(std::ostream& out, const std::vector<PolicyRun>& runs);

/// One object each, with times in integer nanoseconds.
std::string to_json(const Analysis& analysis);
std::string to_json(const Report& report);
std::string to_json(const Sweep& sweep);
std::string to_json(const std::vector<PolicyRun>& runs);

/// One page that needs no network. For its timeline it simulates the plan with `simulation`, as far as a
/// browser can draw, and for its load curve it sweeps. A `report` is shown beside the bounds.
std::string to_html(const Analysis& analysis, std::string_view title, SimulationOptions simulation = {},
                    const Report* report = nullptr);

/// A stretch of a real run.
struct RecordedTimeline {
  Timeline timeline{};  ///< Its times count from `origin`.
  Duration origin{};
  std::vector<std::string> findings{};
};

/// The same page with that in place of the simulation, opening at its worst miss.
std::string to_html(const Analysis& analysis, std::string_view title, const Report& report,
                    const RecordedTimeline& recorded);

/// How much time a page's timeline can hold.
Duration timeline_length(const TaskSet& set);

}  // namespace takt
