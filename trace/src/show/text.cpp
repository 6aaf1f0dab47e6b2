#include <fmt/ranges.h>

#include <ostream>

#include <takt/table.hpp>
#include <takt/task_file.hpp>

#include "cells.hpp"
#include "json.hpp"
#include "show/sentences.hpp"

namespace takt {
namespace {

/// A lock's label or a span's name is the program's, and must not steer the terminal.
std::string printable(std::string text) {
  std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
  return text;
}

std::string describe(const Delay& delay) {
  if (delay.cause == Cause::preemption) return "preemption by " + delay.culprit;
  if (delay.cause == Cause::blocking)
    return fmt::format("blocking on {}, held by {}", printable(delay.lock), printable(delay.culprit));
  if (delay.cause == Cause::throttling) return fmt::format("throttling, after {} overran", delay.culprit);
  return delay.cause == Cause::unaccounted ? "time that takt can't account for"
                                           : std::string{word(delay.cause)};
}

Json json_of(const Delay& delay) {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json(nullptr) : Json(text); };
  return {{"cause", word(delay.cause)},
          {"culprit", or_null(delay.culprit)},
          {"lock", or_null(delay.lock)},
          {"time_ns", delay.time.count()}};
}

}  // namespace

std::string describe(const TraceReport& trace, const MissGroup& group) {
  const Task& task = trace.set.tasks[group.task];
  const ExplainedMiss& worst = group.worst;
  std::string text = fmt::format(
      "{} missed {}, chiefly through {}. The worst, released at {}, took {} for a deadline of {}{}:",
      task.name, group.count == 1 ? "once" : fmt::format("{} times", group.count), describe(group.chief),
      to_string(worst.release), cell(worst.response), cell(task.relative_deadline()),
      worst.longest_span.empty() ? "" : ", longest in " + printable(worst.longest_span));
  for (const Delay& delay : worst.delays)
    text += fmt::format("\n  {:>8}  {}", cell(delay.time), describe(delay));
  return text;
}

std::ostream& operator<<(std::ostream& out, const TraceReport& trace) {
  constexpr std::size_t kMostShown = 20;
  out << trace.report;
  for (std::size_t i = 0; i < std::min(trace.misses.size(), kMostShown); ++i)
    out << '\n' << describe(trace, trace.misses[i]) << '\n';
  if (trace.misses.size() > kMostShown)
    out << fmt::format("\n{} more kinds of miss are in --json.\n", trace.misses.size() - kMostShown);

  Table table{1, {{"the plan assumes", "of", "seen", ""}}};
  std::size_t left_out = 0;
  for (const Assumption& assumption : trace.assumptions) {
    if (assumption.holds && trace.assumptions.size() > kMostShown) {
      ++left_out;
    } else {
      table.rows.push_back({assumption.what, cell(assumption.planned), cell(assumption.seen),
                            assumption.holds ? "" : "broken"});
    }
  }
  if (table.rows.size() > 1) out << '\n' << table;
  if (left_out > 0) out << fmt::format("\n{} assumptions of the plan held.\n", left_out);
  return out;
}

std::string to_json(const TraceReport& trace) {
  Json json = json_of(trace.report);
  json["events"] = trace.events;
  json["lost_events"] = trace.lost_events;
  json["misses"] = json["assumptions"] = Json::array();
  for (const auto& [task, chief, count, worst] : trace.misses) {
    Json delays = Json::array();
    for (const Delay& delay : worst.delays) delays.push_back(json_of(delay));
    Json group{{"task", trace.set.tasks[task].name}, {"count", count}};
    group.update(json_of(chief));
    group["worst"] = {{"release_ns", worst.release.count()},
                      {"response_ns", worst.response.count()},
                      {"longest_span", worst.longest_span},
                      {"delays", delays}};
    json["misses"].push_back(std::move(group));
  }
  for (const auto& [what, planned, seen, holds] : trace.assumptions)
    json["assumptions"].push_back(
        {{"what", what}, {"planned_ns", planned.count()}, {"seen_ns", seen.count()}, {"holds", holds}});
  return dump(json);
}

std::string to_suggestion(const TraceReport& trace) {
  std::string text = fmt::format(
      "# Measured over {}: the longest job, sleep, section, GPU request and wake-up delay, and the usual "
      "overhead, each "
      "with 25% more.\n"
      "# What the trace does not show is as it was.\n",
      cell(trace.report.duration));
  for (const std::string& note : trace.report.notes) text += "# " + printable(note) + '\n';
  return text + to_yaml(trace.suggested);
}

}  // namespace takt
