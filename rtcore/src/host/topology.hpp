#pragma once

#include <vector>

#include "linux/file.hpp"

namespace takt {

fs::path core_folder(int core);
std::vector<int> online_cores();

void require_online(const std::vector<int>& cores, Error::Kind blame);

/// Those of the isolcpus boot option.
std::vector<int> isolated_cores();

/// The other hardware threads of the same physical core.
std::vector<int> siblings_of(int core);

struct CoreSpeed {
  static constexpr int kFullCapacity = 1024;

  int capacity = kFullCapacity;  ///< The scheduler's figure, relative to the machine's fastest core.
  int max_frequency_khz = 0;  ///< Tells apart the cores of a hybrid x86 CPU, for which sysfs has no capacity.
};
CoreSpeed read_core_speed(int core);

/// Orders cores for a file that leaves the choice: those `set_aside` first, then the fastest, then from the
/// top down; one thread of every physical core before any second; and the physical core of core 0, which
/// takes most interrupts, last.
std::vector<int> rank_cores(std::vector<int> cores, const std::vector<int>& set_aside,
                            const std::vector<int>& taken, std::vector<int> (*siblings)(int) = siblings_of,
                            CoreSpeed (*get_speed)(int) = read_core_speed);

/// The cores that this process could pin a lane to, best first, given those that the file has `taken`.
std::vector<int> usable_cores(const std::vector<int>& taken = {});

}  // namespace takt
