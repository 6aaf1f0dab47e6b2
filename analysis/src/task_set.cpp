#include <algorithm>
#include <set>
#include <unordered_map>

#include <takt/task_set.hpp>

#include "draw.hpp"

namespace takt {

std::vector<int> named_cores(const TaskSet& set) {
  std::set<int> cores(set.platform.cores.begin(), set.platform.cores.end());
  for (const Task& task : set.tasks) {
    if (task.core) cores.insert(*task.core);
  }
  for (const ServerSpec& server : set.servers) {
    if (server.core) cores.insert(*server.core);
  }
  return {cores.begin(), cores.end()};
}

std::vector<int> cores_of(const TaskSet& set, const std::vector<int>& preferred) {
  const std::vector<int> named = named_cores(set);
  std::set<int> cores(named.begin(), named.end());
  const auto count = static_cast<std::size_t>(set.platform.core_count.value_or(1));
  for (const int core : preferred) {
    if (cores.size() < count) cores.insert(core);
  }
  for (int core = 0; cores.size() < count; ++core) cores.insert(core);
  return {cores.begin(), cores.end()};
}

std::vector<std::size_t> gpu_tasks(const TaskSet& set) {
  std::vector<std::size_t> tasks;
  for (std::size_t index = 0; index < set.tasks.size(); ++index) {
    if (set.tasks[index].gpu) tasks.push_back(index);
  }
  return tasks;
}

std::vector<Duration> stand_in_requests(const GpuBudget& gpu) {
  const Duration length = std::clamp(gpu.budget / gpu.pieces(), Duration{1}, gpu.piece());
  std::vector<Duration> requests(static_cast<std::size_t>(gpu.pieces()), length);
  return requests;
}

std::vector<std::vector<std::size_t>> chain_tasks(const TaskSet& set) {
  std::vector<std::vector<std::size_t>> chains;
  if (set.chains.empty()) return chains;
  std::unordered_map<std::string_view, std::size_t> indices;
  for (const Task& task : set.tasks) indices.emplace(task.name, indices.size());
  for (const Chain& chain : set.chains) {
    chains.emplace_back();
    for (const std::string& name : chain.tasks) chains.back().push_back(indices.at(name));
  }
  return chains;
}

Duration stand_in_work(const Task& task, std::uint64_t seed, std::size_t task_index,
                       std::uint64_t job_index) {
  if (!task.work) return task.is_measured() ? 0ns : task.wcet;
  return task.work->least + draw(task.work->most - task.work->least, seed, task_index, job_index);
}

}  // namespace takt
