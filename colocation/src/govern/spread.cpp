#include "govern/spread.hpp"

#include <algorithm>

namespace takt::colocation {

std::vector<std::pair<pid_t, std::size_t>> spread(const std::vector<Runner>& runners,
                                                  const std::vector<Site>& sites) {
  if (sites.empty()) return {};
  const auto site_of = [&](const Runner& runner) {
    return static_cast<std::size_t>(std::ranges::find(sites, runner.core, &Site::core) - sites.begin());
  };
  // A thread counts two, and a core's tasks one.
  std::vector<int> loads(sites.size());
  std::ranges::transform(sites, loads.begin(), [](const Site& site) { return site.has_tasks ? 1 : 0; });
  for (const Runner& runner : runners) {
    if (runner.is_runnable && site_of(runner) < sites.size()) loads[site_of(runner)] += 2;
  }
  std::vector<std::pair<pid_t, std::size_t>> moves;
  for (const Runner& runner : runners) {
    const std::size_t from = site_of(runner);
    const auto to = static_cast<std::size_t>(std::ranges::min_element(loads) - loads.begin());
    if (from < sites.size()) {
      if (!runner.is_runnable || loads[from] <= loads[to] + 2 ||
          (!sites[from].has_tasks && !sites[to].has_tasks))
        continue;
      loads[from] -= 2;
    }
    if (runner.is_runnable) loads[to] += 2;
    moves.emplace_back(runner.thread, to);
  }
  return moves;
}

}  // namespace takt::colocation
