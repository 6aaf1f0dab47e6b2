#include <algorithm>
#include <sstream>

#include <takt/table.hpp>
#include <takt/top.hpp>

#include "cells.hpp"
#include "linux/procfs.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

bool starts_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0U) != 0x80; }

std::string clipped(const std::string& text, std::size_t width) {
  std::size_t characters = 0;
  return {text.begin(), std::ranges::find_if(
                            text, [&](char byte) { return starts_character(byte) && ++characters > width; })};
}

std::string hertz(double rate) {
  return rate < 100 ? fmt::format("{:.1f}", rate) : fmt::format("{:.0f}", rate);
}

/// The columns come in order of importance.
void add_table(std::vector<std::string>& lines, Table table, std::size_t columns) {
  if (table.rows.size() < 2) return;
  for (auto& row : table.rows) row[0] = clipped(row[0], std::max<std::size_t>(columns / 3, 8));
  const auto is_too_wide = [&](const std::string& line) { return clipped(line, columns) != line; };
  std::vector<std::string> drawn;
  for (;; std::ranges::for_each(table.rows, [](auto& row) { row.pop_back(); })) {
    std::ostringstream out;
    out << table;
    drawn = split(out.str(), '\n');
    if (table.rows[0].size() <= 2 || std::ranges::none_of(drawn, is_too_wide)) break;
  }
  lines.insert(lines.end(), drawn.begin(), drawn.end());
  lines.emplace_back();
}

Table server_table(const ExecutorStatus& executor) {
  Table table{1, {{"server", "budget use", "refused", "queued", "jobs/s", "response p99", "core"}}};
  for (const auto& [counts, budget, period, rate, use] : executor.servers)
    table.rows.push_back({counts.name, percent(use), cell(counts.refused), cell(counts.unfinished),
                          hertz(rate), cell(counts.response.p99), cell(counts.core)});
  return table;
}

Table lock_table(const ExecutorStatus& executor) {
  Table table{1, {{"lock", "longest wait", "longest hold", "overlong", "undeclared", "taken"}}};
  for (const LockReport& lock : executor.locks)
    table.rows.push_back({lock.name, cell(lock.longest_wait), cell(lock.longest_hold), cell(lock.overlong),
                          cell(lock.undeclared), cell(lock.taken)});
  return table;
}

Table gpu_table(const ExecutorStatus& executor) {
  Table table{1, {{"GPU task", "postponed", "longest job", "budget", "of the GPU"}}};
  for (const TaskStatus& task : executor.tasks) {
    if (const std::optional<GpuReport>& gpu = task.counts.gpu)
      table.rows.push_back({task.counts.name, cell(gpu->postponed), cell(gpu->longest_job),
                            cell(task.gpu_budget),
                            percent(static_cast<double>(gpu->used.count()) /
                                    static_cast<double>(executor.duration.count() + 1))});
  }
  return table;
}

/// Those that have missed come first.
Table task_table(std::vector<TaskStatus> tasks) {
  std::ranges::stable_sort(tasks, std::greater{}, [](const TaskStatus& task) { return task.counts.missed; });
  Table table{1,
              {{"task", "missed", "slack", "jobs/s", "peak use", "overruns", "skipped", "response p99",
                "deadline", "core", "completed"}}};
  for (const auto& [counts, deadline, wcet, cpu, rate, gpu_budget, detail] : tasks) {
    const bool has_use = wcet && cpu > 0ns;
    table.rows.push_back(
        {counts.name, cell(counts.missed), counts.completed > 0 ? cell(deadline - counts.response.max) : "-",
         hertz(rate),
         has_use ? percent(static_cast<double>(cpu.count()) / static_cast<double>(wcet->count())) : "-",
         cell(counts.overruns), cell(counts.skipped), cell(counts.response.p99), cell(deadline),
         cell(counts.core), cell(counts.completed)});
  }
  return table;
}

}  // namespace

std::vector<std::string> to_lines(const std::vector<ExecutorStatus>& executors, std::size_t columns) {
  std::vector<std::string> lines;
  if (executors.empty()) lines.emplace_back("No executor of yours is running.");
  for (const ExecutorStatus& executor : executors) {
    std::uint64_t missed = 0;
    for (const TaskStatus& task : executor.tasks) missed += task.counts.missed;
    lines.push_back(fmt::format("{} ({}): {} missed in {} under {}", executor.program, executor.process,
                                missed, cell(executor.duration), word(executor.scheduler)));
    lines.emplace_back();
    // The few before the many, so that they stay on the screen.
    add_table(lines, server_table(executor), columns);
    add_table(lines, gpu_table(executor), columns);
    add_table(lines, lock_table(executor), columns);
    add_table(lines, task_table(executor.tasks), columns);
  }
  for (std::string& line : lines) line = clipped(line, columns);
  return lines;
}

}  // namespace takt
