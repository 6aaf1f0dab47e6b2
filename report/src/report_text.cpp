#include <algorithm>
#include <ostream>
#include <utility>

#include <takt/print.hpp>
#include <takt/table.hpp>

#include "cells.hpp"
#include "headline.hpp"

namespace takt {
namespace {

/// Plain where YAML reads that back as the same text.
std::string yaml_scalar(const std::string& text) {
  const auto is_plain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_'; };
  if (std::ranges::all_of(text, is_plain) && text != "null") return text;
  std::string quoted = "'";
  for (const char c : text) quoted.append(c == '\'' ? 2 : 1, c);
  return quoted + "'";
}

void add_times(Table& table, const Distribution& times) {
  for (const Duration time : {times.p50, times.p99, times.max})
    table.rows.back().push_back(times.histogram.empty() ? "-" : cell(time));
}

Table task_table(const Report& report) {
  Table table{1,
              {{"task", "core", "released", "completed", "skipped", "unfinished", "missed", "overruns",
                "latency p50", "p99", "max", "response p50", "p99", "max"}}};
  for (const TaskReport& task : report.tasks) {
    table.rows.push_back({task.name, cell(task.core), cell(task.released), cell(task.completed),
                          cell(task.skipped), cell(task.unfinished), cell(task.missed), cell(task.overruns)});
    add_times(table, task.latency);
    add_times(table, task.response);
  }
  return table;
}

Table event_table(const Report& report) {
  Table table{1, {{"events of", "deferred", "merged", "timeouts"}}};
  for (const TaskReport& task : report.tasks) {
    if (task.deferred + task.merged + task.timeouts > 0)
      table.rows.push_back({task.name, cell(task.deferred), cell(task.merged), cell(task.timeouts)});
  }
  return table;
}

Table server_table(const Report& report) {
  Table table{1,
              {{"server", "core", "completed", "unfinished", "refused", "late", "CPU", "response p50", "p99",
                "max", "mean"}}};
  for (const ServerReport& server : report.servers) {
    const double share =
        static_cast<double>(server.cpu.count()) / static_cast<double>(report.duration.count() + 1);
    table.rows.push_back({server.name, cell(server.core), cell(server.completed), cell(server.unfinished),
                          cell(server.refused), cell(server.late), percent(share)});
    add_times(table, server.response);
    table.rows.back().push_back(server.completed > 0 ? cell(server.response.mean) : "-");
  }
  return table;
}

Table gpu_table(const Report& report) {
  Table table{1,
              {{"GPU (" + report.gpu + ")", "requests", "use", "longest job", "longest request",
                "longest wait", "overruns", "overlong", "postponed"}}};
  for (const TaskReport& task : report.tasks) {
    if (!task.gpu) continue;
    const GpuReport& gpu = *task.gpu;
    table.rows.push_back(
        {task.name, cell(gpu.requests),
         percent(static_cast<double>(gpu.used.count()) / static_cast<double>(report.duration.count() + 1)),
         cell(gpu.longest_job), cell(gpu.longest_request), cell(gpu.longest_wait), cell(gpu.overruns),
         cell(gpu.overlong), cell(gpu.postponed)});
  }
  return table;
}

Table lock_table(const Report& report) {
  Table table{1, {{"lock", "taken", "longest hold", "longest wait", "overlong", "undeclared"}}};
  for (const LockReport& lock : report.locks) {
    table.rows.push_back({lock.name, cell(lock.taken), cell(lock.longest_hold), cell(lock.longest_wait),
                          cell(lock.overlong), cell(lock.undeclared)});
  }
  return table;
}

Table chain_table(const Report& report) {
  Table table{1, {{"chain", "missed", "reaction p50", "p99", "max", "data age p50", "p99", "max"}}};
  for (const ChainReport& chain : report.chains) {
    table.rows.push_back({chain.name, cell(chain.missed)});
    add_times(table, chain.reaction);
    add_times(table, chain.age);
  }
  return table;
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Report& report) {
  out << fmt::format("{} for {} under {}", report.simulated ? "simulated" : "ran", cell(report.duration),
                     word(report.scheduler));
  if (report.cpu) out << ", using " << cell(report.cpu) << " of CPU time";
  out << '\n';
  for (const Table& table : {task_table(report), event_table(report), gpu_table(report), server_table(report),
                             chain_table(report), lock_table(report)}) {
    if (table.rows.size() > 1) out << '\n' << table;
  }
  if (!report.notes.empty()) out << '\n';
  for (const std::string& note : report.notes) out << note << '\n';

  for (const std::string& graph : report.deadlocks) out << '\n' << graph;

  const char* heading =
      "\nPaste these into the task file. Each is the longest job that was seen and a quarter more.\n";
  for (const TaskReport& task : report.tasks) {
    if (!task.suggested_wcet) continue;
    out << fmt::format("{}  - name: {}\n    wcet: {}\n", std::exchange(heading, ""), yaml_scalar(task.name),
                       to_string(*task.suggested_wcet));
  }
  return out;
}

std::ostream& operator<<(std::ostream& out, const Sweep& sweep) {
  Table table{2, {{"utilization", "verdict", "mean response", "p99 response", "missed"}}};
  for (const SweepPoint& point : sweep.points) {
    table.rows.push_back({percent(point.utilization), format_verdict(point.verdict, sweep.ideal),
                          cell(point.mean_response), cell(point.p99_response), percent(point.late_share),
                          &point == &sweep.points[sweep.knee] ? "<- the curve turns here" : ""});
  }
  return out << fmt::format("simulated under {} with the plan for {}, every job scaled and none skipped\n\n",
                            word(sweep.scheduler), percent(sweep.planned_utilization))
             << table;
}

std::ostream& operator<<(std::ostream& out, const std::vector<PolicyRun>& runs) {
  Table table{2, {{"task", "policy", "released", "missed", "skipped", "response p50", "p99", "max"}}};
  for (std::size_t i = 0; !runs.empty() && i < runs.front().report.tasks.size(); ++i) {
    for (const auto& [policy, report] : runs) {
      const TaskReport& task = report.tasks[i];
      table.rows.push_back({&report == &runs.front().report ? task.name : "", std::string{word(policy)},
                            cell(task.released), cell(task.missed), cell(task.skipped),
                            cell(task.response.p50), cell(task.response.p99), cell(task.response.max)});
    }
  }
  return out << "simulated, with the same jobs under each policy\n\n" << table;
}

}  // namespace takt
