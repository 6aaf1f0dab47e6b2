#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <ostream>

#include <takt/locks.hpp>
#include <takt/print.hpp>
#include <takt/table.hpp>

#include "blocking.hpp"
#include "cells.hpp"
#include "headline.hpp"

namespace takt {
namespace {

Table core_table(const Plan& plan) {
  Table table{1, {{"core", "utilization"}}};
  if (!plan.ideal) table.rows[0].insert(table.rows[0].end(), {"reserved", "watchdog"});
  for (const CorePlan& core : plan.cores) {
    table.rows.push_back({std::to_string(core.core), percent(core.utilization)});
    if (plan.ideal) continue;
    const auto watchdog = std::ranges::find_if(
        plan.watchdogs, [&](const Watchdog& w) { return w.core.value_or(core.core) == core.core; });
    table.rows.back().push_back(percent(core.reserved));
    table.rows.back().push_back(
        watchdog == plan.watchdogs.end() ? "-" : "every " + to_string(watchdog->reservation.period));
  }
  return table;
}

std::string describe_budget(const Plan& plan, const Lane& lane) {
  const auto& [runtime, deadline, period] = lane.reservation;
  if (lane.kind == Lane::Kind::unreserved) return "-";
  if (plan.scheduler == Scheduler::fifo)
    return fmt::format("{} at priority {}", cell(runtime), lane.priority);
  return fmt::format("{}/{}/{}", cell(runtime), cell(deadline), cell(period));
}

Table task_table(const Analysis& analysis) {
  const auto& [set, plan, advice] = analysis;
  Table table{2, {{"task", "lane", "core", "period", "deadline", "wcet", "response", "slack", "max wcet"}}};
  if (!plan.ideal) table.rows[0].emplace_back("lane's budget");
  for (std::size_t i = 0; i < set.tasks.size(); ++i) {
    const Task& task = set.tasks[i];
    const Lane& lane = plan.lanes[plan.tasks[i].lane];
    table.rows.push_back({task.name, lane.name == task.name && lane.tasks.size() == 1 ? "own" : lane.name,
                          cell(lane.core), cell(task.period), cell(task.relative_deadline()),
                          task.is_measured() ? "measure" : cell(task.wcet), cell(plan.tasks[i].response),
                          cell(advice.tasks[i].slack), cell(advice.tasks[i].max_wcet)});
    if (!plan.ideal) table.rows.back().push_back(describe_budget(plan, lane));
  }
  return table;
}

Table server_table(const Analysis& analysis) {
  const auto& [set, plan, advice] = analysis;
  Table table{1, {{"server", "core", "period", "budget", "load", "expected mean", "p99", "lane's budget"}}};
  for (std::size_t i = 0; i < set.servers.size(); ++i) {
    const ServerSpec& server = set.servers[i];
    const Lane& lane = plan.lanes[plan.servers[i].lane];
    const std::optional<Forecast>& forecast = advice.servers[i].forecast;
    table.rows.push_back({server.name, cell(lane.core), cell(server.period), cell(server.budget),
                          forecast ? percent(forecast->load) : "-", forecast ? cell(forecast->mean) : "-",
                          forecast ? cell(forecast->p99) : "-", describe_budget(plan, lane)});
  }
  return table;
}

Table gpu_table(const Analysis& analysis) {
  Table table{1, {{"GPU task", "budget", "of the GPU", "requests", "longest", "waits up to"}}};
  for (const std::size_t index : gpu_tasks(analysis.set)) {
    const Task& task = analysis.set.tasks[index];
    const GpuClaim claim = GpuClaim::of(task);
    const auto& [lane, response, wait] = analysis.plan.tasks[index];
    table.rows.push_back(
        {task.name, cell(claim.budget),
         percent(static_cast<double>(claim.budget.count()) / static_cast<double>(task.period.count())),
         std::to_string(claim.pieces), cell(claim.piece), response && wait ? cell(wait->time) : "-"});
  }
  return table;
}

Table chain_table(const Analysis& analysis) {
  Table table{2, {{"chain", "verdict", "deadline", "reaction time", "data age"}}};
  for (std::size_t i = 0; i < analysis.plan.chains.size(); ++i) {
    const Chain& chain = analysis.set.chains[i];
    const auto& [reaction, age, verdict] = analysis.plan.chains[i];
    table.rows.push_back({chain.name, chain.deadline ? format_verdict(verdict, analysis.plan.ideal) : "-",
                          cell(chain.deadline), cell(reaction), cell(age)});
  }
  return table;
}

Table lock_table(const Analysis& analysis) {
  constexpr std::size_t kMostShown = 4;
  Table table{3, {{"lock", "holder", "can block", "for", "section", "waits for other cores"}}};
  for (std::size_t index = 0; const LockPlan& lock : analysis.plan.locks) {
    for (const LockPlan::Holder& holder : lock.holders) {
      auto [lanes, more] = blocked_by(analysis.plan, index, holder);
      const std::size_t count = lanes.size() + more;
      lanes.resize(std::min(count, kMostShown));
      if (count > kMostShown) lanes.push_back(fmt::format("{} more", count - kMostShown));
      table.rows.push_back({&holder == lock.holders.data() ? lock.name : "", name_of(analysis, holder),
                            count > 0 ? fmt::format("{}", fmt::join(lanes, ", ")) : "-",
                            count > 0 ? cell(holder.blocks) : "-", cell(holder.section),
                            lock.spans_cores && holder.blocks ? cell(holder.spin) : "-"});
    }
    ++index;
  }
  return table;
}

void print_dependencies(std::ostream& out, const Analysis& analysis) {
  const auto& [set, plan, advice] = analysis;
  out << fmt::format(
      "\nThis holds while each task keeps to its wcet, no task sleeps without declaring it, and the machine\n"
      "keeps to a latency of {} and an overhead of {}.\n",
      to_string(set.platform.latency), to_string(set.platform.overhead));
  for (std::size_t i = 0; i < set.tasks.size(); ++i) {
    const auto& conditions = advice.tasks[i].depends_on;
    if (!conditions.empty())
      out << fmt::format("  {} also depends on {}.\n", set.tasks[i].name, fmt::join(conditions, ", and on "));
  }
  if (!set.chains.empty())
    out << "A chain's bounds hold while every task keeps to its wcet, and events to their period.\n";
}

std::string describe_cause(const TaskSet& set, RefusalCause cause) {
  switch (cause) {
    case RefusalCause::overhead:
      return fmt::format("a latency of {} and an overhead of {} at each wake-up",
                         to_string(set.platform.latency), to_string(set.platform.overhead));
    case RefusalCause::releases:
      return "lead and max_shift";
    case RefusalCause::waits:
      return "jobs that wait for I/O or the GPU";
    case RefusalCause::events:
      return "event tasks";
    case RefusalCause::locks:
      return fmt::format("the users of locks ({}), which either share a core or wait across cores",
                         fmt::join(lock_names(set), ", "));
    case RefusalCause::kernel_limits:
      break;
  }
  return "the tenth of each core that the kernel keeps, and for lanes that overshoot their budgets";
}

}  // namespace

std::string headline(const Analysis& analysis) {
  const Plan& plan = analysis.plan;
  const std::string cores = fmt::format("{} core{}", plan.cores.size(), plan.cores.size() == 1 ? "" : "s");
  if (plan.ideal || plan.admitted) {
    std::string text = fmt::format("{} under {}{} on {}", word(plan.verdict), word(plan.scheduler),
                                   plan.ideal ? ", in the textbook model," : "", cores);
    if (plan.verdict != Verdict::unknown || !plan.admitted) return text;
    return text + (plan.scheduler == Scheduler::none
                       ? ": ordinary threads make no promise"
                       : ": some wcet is still to be measured; the tasks that have one fit");
  }
  const std::optional<Verdict> ideal_verdict = analysis.advice.ideal_verdict;
  return fmt::format(
      "not admitted under {} on {}{}; {}", word(plan.scheduler), cores,
      analysis.set.platform.scheduler == Scheduler::automatic ? " (no other scheduler comes nearer)" : "",
      ideal_verdict == Verdict::schedulable     ? "it fits the textbook model"
      : ideal_verdict == Verdict::unschedulable ? "it is unschedulable in the textbook model too"
                                                : "whether it fits the textbook model is unknown");
}

std::string describe_causes(const Analysis& analysis) {
  const auto& [set, plan, advice] = analysis;
  if (advice.causes.empty()) return "";
  double utilization = 0;
  for (const CorePlan& core : plan.cores)
    utilization += core.utilization / static_cast<double>(plan.cores.size());
  std::vector<std::string> causes;
  causes.reserve(advice.causes.size());
  for (const RefusalCause cause : advice.causes) causes.push_back(describe_cause(set, cause));
  return fmt::format("The declared load is {} of the core{}. The plan fails on what it must allow for {}.",
                     percent(utilization), plan.cores.size() == 1 ? "" : "s",
                     fmt::join(causes, ", and for "));
}

std::string describe_room(const Analysis& analysis) {
  const Advice& advice = analysis.advice;
  if (!analysis.plan.admitted || !advice.scale) return "";
  std::string text = *advice.scale > 1
                         ? fmt::format("Every wcet may grow by a factor of {:.3g} together.", *advice.scale)
                         : "There is no room for every wcet to grow together.";
  if (advice.fewest_cores) text += fmt::format(" The fewest cores that suffice: {}.", *advice.fewest_cores);
  return text;
}

Analysis examine(TaskSet set, const AnalysisOptions& options) {
  Plan plan = analyze_nearest(set, options);
  Advice advice = advise(set, plan, options);
  return {std::move(set), std::move(plan), std::move(advice)};
}

std::ostream& operator<<(std::ostream& out, const Analysis& analysis) {
  const auto& [set, plan, advice] = analysis;
  out << headline(analysis) << "\n\n" << core_table(plan);
  for (const Table& table : {task_table(analysis), gpu_table(analysis), server_table(analysis),
                             chain_table(analysis), lock_table(analysis)}) {
    if (table.rows.size() > 1) out << '\n' << table;
  }
  for (const std::string& cycle : advice.lock_cycles) out << '\n' << cycle << '\n';
  for (const ServerAdvice& server : advice.servers) {
    if (!server.notes.empty()) out << fmt::format("\n{}\n", fmt::join(server.notes, "\n"));
  }
  if (const std::string room = describe_room(analysis); !room.empty()) out << '\n' << room << '\n';
  if (plan.admitted && !plan.ideal && plan.scheduler != Scheduler::none) print_dependencies(out, analysis);
  if (plan.admitted) return out;

  out << '\n';
  for (const Overload& overload : plan.overloads) out << explain(set, overload) << ".\n";
  if (const std::string causes = describe_causes(analysis); !causes.empty()) out << causes << '\n';
  out << (advice.remedies.empty() ? "\nNo single change was found that makes it pass.\n"
                                  : "\nAny one of these makes it pass:\n");
  for (const Remedy& remedy : advice.remedies) {
    out << "  - " << remedy.description;
    if (remedy.scheduler != plan.scheduler) out << " (it then passes under " << word(remedy.scheduler) << ')';
    out << '\n';
  }
  return out;
}

}  // namespace takt
