#include "govern/sites.hpp"

#include <algorithm>
#include <map>

#include "host/cpusets.hpp"
#include "linux/scheduling.hpp"

namespace takt::colocation {

std::vector<Site> find_sites(const std::vector<int>& usual, const std::vector<ExecutorStatus>& executors) {
  std::map<int, pid_t> owners;
  for (const ExecutorStatus& executor : executors) {
    if (executor.scheduler == Scheduler::none) continue;
    for (const TaskStatus& task : executor.tasks) owners[task.counts.core.value_or(-1)] = executor.process;
    for (const ServerStatus& server : executor.servers)
      owners[server.counts.core.value_or(-1)] = executor.process;
  }
  owners.erase(-1);
  std::vector<Site> sites;
  for (const int core : usual) {
    if (!owners.contains(core)) sites.push_back({core});
  }
  std::vector<Site> partitioned;
  const std::optional<Cpusets> cpusets = Cpusets::find();
  for (const auto& [core, process] : owners) {
    const Site site{core, true, cpusets ? cpusets->partition_of(process, core) : fs::path{}};
    if (site.is_walled() || std::ranges::count(usual, core) > 0)
      (site.is_walled() ? partitioned : sites).push_back(site);
  }
  sites.insert(sites.end(), partitioned.begin(), partitioned.end());
  return sites;
}

std::vector<int> cores_at(const std::vector<Site>& sites) {
  std::vector<int> cores(sites.size());
  std::ranges::transform(sites, cores.begin(), &Site::core);
  return cores;
}

bool put_on(const Site& site, pid_t process) {
  if (site.is_walled() && write_text(site.partition / "cgroup.procs", std::to_string(process))) return false;
  return !set_affinity({&site.core, 1}, process);
}

}  // namespace takt::colocation
