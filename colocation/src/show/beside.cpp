#include <takt/interference.hpp>
#include <takt/table.hpp>

#include "cells.hpp"
#include "show/estimate.hpp"

namespace takt::colocation {

std::ostream& operator<<(std::ostream& out, const Beside& beside) {
  Table tasks{1, {{"task", "declared wcet", "expected", "allowed for", "raised wcet"}}};
  for (const Beside::Raised& task : beside.tasks) {
    if (task.declared == measure) continue;
    tasks.rows.push_back({task.task, cell(task.declared),
                          task.is_profiled ? "+" + percent(task.expected - 1) : "no profile",
                          "+" + percent(task.applied - 1), cell(task.wcet)});
  }
  Table resources{1, {{"resource", "pressure", "borne alone"}}};
  for (std::size_t r = 0; r < kResources; ++r) {
    const std::optional<double> borne = beside.bears_alone[r];
    resources.rows.push_back(
        {std::string{words(Resource{})[r]}, fmt::format("{:.2f}", beside.pressure[r]),
         borne ? fmt::format("{}{:.2f}", *borne >= beside.searched[r] ? "at least " : "", *borne) : "-"});
  }
  out << beside.analysis << '\n' << tasks << '\n' << resources << '\n';
  if (beside.bears) {
    out << fmt::format(
        "The set bears {}{:.2f} times this pressure. Budgets follow the file, so declare the raised wcet "
        "there.\n",
        *beside.bears >= Beside::kMostMultiple ? "at least " : "", *beside.bears);
  } else {
    out << "The set does not pass even with no neighbour.\n";
  }
  print_notes(out, beside.notes);
  return out;
}

std::string to_json(const Beside& beside) {
  Json own{{"bears", beside.bears ? Json(*beside.bears) : Json{}},
           {"tasks", Json::array()},
           {"notes", beside.notes}};
  for (const Beside::Raised& task : beside.tasks) {
    const auto time = [](Duration value) { return value == measure ? Json{} : Json(value.count()); };
    own["tasks"].push_back({{"name", task.task},
                            {"declared_ns", time(task.declared)},
                            {"wcet_ns", time(task.wcet)},
                            {"expected", task.expected},
                            {"applied", task.applied},
                            {"profiled", task.is_profiled}});
  }
  for (std::size_t r = 0; r < kResources; ++r) {
    const std::string name{words(Resource{})[r]};
    const std::optional<double> borne = beside.bears_alone[r];
    own["pressure"][name] = beside.pressure[r];
    own["bears_alone"][name] = borne ? Json(*borne) : Json{};
  }
  Json json = json_of(beside.analysis);
  json["beside"] = own;
  return dump(json);
}

std::ostream& operator<<(std::ostream& out, const Outlook& outlook) {
  Table table{1, {{"subject", "mean", "tail", "held-out error", "noise"}}};
  for (const Outlook::Row& row : outlook.rows)
    table.rows.push_back({row.subject, show_slowdown(row.mean.slowdown), show_slowdown(row.tail.slowdown),
                          percent(row.error), percent(row.noise)});
  print_notes(out << table, outlook.notes);
  return out;
}

std::string to_json(const Outlook& outlook) {
  Json json{{"subjects", Json::array()}, {"notes", outlook.notes}};
  for (const Outlook::Row& row : outlook.rows)
    json["subjects"].push_back({{"name", row.subject},
                                {"mean", estimate_json(row.mean.slowdown)},
                                {"tail", estimate_json(row.tail.slowdown)},
                                {"beyond", row.mean.beyond},
                                {"held_out_error", row.error},
                                {"noise", row.noise}});
  return dump(json);
}

}  // namespace takt::colocation
