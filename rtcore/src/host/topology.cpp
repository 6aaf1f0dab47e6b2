#include "host/topology.hpp"

#include <algorithm>
#include <map>
#include <set>

#include "host/cpusets.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {

fs::path core_folder(int core) { return "/sys/devices/system/cpu/cpu" + std::to_string(core); }

std::vector<int> online_cores() { return parse_core_list(read_text("/sys/devices/system/cpu/online")); }

void require_online(const std::vector<int>& cores, Error::Kind blame) {
  const std::vector<int> online = online_cores();
  for (const int core : cores) {
    if (std::ranges::count(online, core) > 0) continue;
    throw Error{blame, "this machine has no core " + std::to_string(core) + "; choose from " +
                           format_core_list(online)};
  }
}

std::vector<int> isolated_cores() { return parse_core_list(read_text("/sys/devices/system/cpu/isolated")); }

std::vector<int> siblings_of(int core) {
  std::vector<int> siblings = parse_core_list(read_text(core_folder(core) / "topology/thread_siblings_list"));
  std::erase(siblings, core);
  return siblings;
}

CoreSpeed read_core_speed(int core) {
  return {leading_number(read_text(core_folder(core) / "cpu_capacity")).value_or(CoreSpeed::kFullCapacity),
          leading_number(read_text(core_folder(core) / "cpufreq/cpuinfo_max_freq")).value_or(0)};
}

std::vector<int> rank_cores(std::vector<int> cores, const std::vector<int>& set_aside,
                            const std::vector<int>& taken, std::vector<int> (*siblings)(int),
                            CoreSpeed (*get_speed)(int)) {
  const auto is_aside = [&](int core) { return std::ranges::count(set_aside, core) > 0; };
  std::map<int, CoreSpeed> speeds;
  for (const int core : cores) speeds[core] = get_speed(core);
  std::ranges::sort(cores, std::greater{}, [&](int core) {
    return std::tuple{is_aside(core), speeds[core].capacity, speeds[core].max_frequency_khz, core};
  });
  std::set<int> used(taken.begin(), taken.end());
  used.insert(0);
  std::vector<int> ranked;
  std::vector<int> seconds;
  for (const int core : cores) {
    const bool shares = std::ranges::any_of(siblings(core), [&](int other) { return used.contains(other); });
    const bool first = !shares && (core != 0 || is_aside(core));
    if (first) used.insert(core);
    (first ? ranked : seconds).push_back(core);
  }
  ranked.insert(ranked.end(), seconds.begin(), seconds.end());
  return ranked;
}

std::vector<int> usable_cores(const std::vector<int>& taken) {
  std::vector<int> set_aside;
  // Isolated cores are outside every process's affinity, but one may ask for them unless its cpuset forbids.
  Thread{Thread::kSmallStack,
         [&] {
           for (const int core : isolated_cores()) {
             if (!set_affinity({&core, 1})) set_aside.push_back(core);
           }
         }}
      .join();
  if (const auto cpusets = Cpusets::find())
    std::ranges::copy(cpusets->kept_cores(), std::back_inserter(set_aside));
  std::set<int> cores(set_aside.begin(), set_aside.end());
  for (const int core : affinity()) cores.insert(core);
  return rank_cores({cores.begin(), cores.end()}, set_aside, taken);
}

}  // namespace takt
