#include "solve/programs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <takt/plan.hpp>

namespace takt::placement {
namespace {

/// Joins task sets. A name that an earlier set has used gets its job's name in front, so that nothing is
/// shared by accident.
class Merger {
 public:
  /// False if their platforms contradict each other.
  bool add(const std::string& job, TaskSet set) {
    if (program.jobs.empty()) program.set.platform = set.platform;
    if (!join(program.set.platform, set.platform)) return false;
    job_ = job;
    own_.clear();
    for (Task& task : set.tasks) {
      rename(task.name);
      rename(task.lane);
      rename(task.locks);
    }
    for (ServerSpec& server : set.servers) {
      rename(server.name);
      rename(server.locks);
    }
    for (Chain& chain : set.chains) {
      rename(chain.name);
      for (std::string& task : chain.tasks) rename(task);
    }
    std::ranges::move(set.tasks, std::back_inserter(program.set.tasks));
    std::ranges::move(set.servers, std::back_inserter(program.set.servers));
    std::ranges::move(set.chains, std::back_inserter(program.set.chains));
    return true;
  }

  Program program;

 private:
  static bool join(Platform& all, const Platform& one) {
    if (all.scheduler == Scheduler::automatic) all.scheduler = one.scheduler;
    if (!all.priorities) all.priorities = one.priorities;
    all.latency = std::max(all.latency, one.latency);
    all.overhead = std::max(all.overhead, one.overhead);
    all.lock_memory = all.lock_memory || one.lock_memory;
    all.gpu = {std::max(all.gpu.longest_request, one.gpu.longest_request),
               std::max(all.gpu.overhead, one.gpu.overhead)};
    return (one.scheduler == Scheduler::automatic || one.scheduler == all.scheduler) &&
           one.lanes == all.lanes && (!one.priorities || one.priorities == all.priorities);
  }

  void rename(std::string& name) {
    if (name.empty()) return;
    const auto [entry, is_new] = own_.try_emplace(name, name);
    for (int tries = 1; is_new && !taken_.insert(entry->second).second; ++tries)
      entry->second = fmt::format("{}{}.{}", job_, tries > 1 ? std::to_string(tries) : "", name);
    if (is_new && entry->second != name)
      program.notes.push_back(fmt::format("{} of {} is named {}", name, job_, entry->second));
    name = entry->second;
  }

  void rename(std::vector<Section>& sections) {
    for (Section& section : sections) {
      rename(section.lock);
      rename(section.inner);
    }
  }

  std::string job_;
  std::set<std::string> taken_;
  std::map<std::string, std::string> own_;
};

/// Takes cores from the top, since core 0 gets most interrupts.
bool take_cores(TaskSet& set, std::set<int>& free) {
  constexpr int kMostTries = 8;
  set.platform.core_count.reset();
  std::vector<int>& cores = set.platform.cores;
  cores.clear();
  cores = named_cores(set);
  std::set<int> rest = free;
  if (!std::ranges::all_of(cores, [&](int core) { return rest.erase(core) > 0; })) return false;
  const double least = std::max(std::ceil(utilization_of(set) - 1e-9), 1.0);
  for (int tries = 0;;) {
    std::ranges::sort(cores);
    if (static_cast<double>(cores.size()) >= least) {
      if (problems(set).empty() && analyze(set).verdict == Verdict::schedulable) break;
      if (++tries >= kMostTries + least || cores.size() >= set.tasks.size() + set.servers.size())
        return false;
    }
    if (rest.empty()) return false;
    cores.push_back(rest.extract(std::prev(rest.end())).value());
  }
  free = std::move(rest);
  return true;
}

bool take_cores(Program& program, std::set<int>& free) {
  if (take_cores(program.set, free)) return true;
  bool was_pinned = false;
  for (Task& task : program.set.tasks) was_pinned = std::exchange(task.core, std::nullopt) || was_pinned;
  for (ServerSpec& server : program.set.servers)
    was_pinned = std::exchange(server.core, std::nullopt) || was_pinned;
  program.notes.emplace_back(
      "the cores that its tasks name do not suit this host, and are left to the planner");
  return was_pinned && take_cores(program.set, free);
}

}  // namespace

double utilization_of(const TaskSet& set) {
  const auto share = [](Duration part, Duration whole) {
    return std::chrono::duration<double>(part) / whole;
  };
  double sum = 0;
  for (const Task& task : set.tasks) sum += task.is_measured() ? 0 : share(task.wcet, task.period);
  for (const ServerSpec& server : set.servers) sum += share(server.budget, server.period);
  return sum;
}

std::optional<std::vector<Program>> plan_programs(const Cluster& cluster,
                                                  const std::vector<std::size_t>& jobs, int cores) {
  std::vector<Program> programs;
  Merger shared;
  for (const std::size_t index : jobs) {
    const Job& job = cluster.jobs[index];
    const TaskSet set = job.tasks.value_or(TaskSet{});
    if (!job.command.empty()) {
      programs.push_back({0, {index}, set});
      continue;
    }
    if (!shared.add(job.name, set)) return std::nullopt;
    shared.program.jobs.push_back(index);
  }
  if (!shared.program.jobs.empty()) programs.push_back(std::move(shared.program));
  std::set<int> free;
  for (int core = 0; core < cores; ++core) free.insert(core);
  for (Program& program : programs) {
    if (!take_cores(program, free)) return std::nullopt;
  }
  return programs;
}

}  // namespace takt::placement
