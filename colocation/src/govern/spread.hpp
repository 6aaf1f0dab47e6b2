#pragma once

#include "govern/sites.hpp"

namespace takt::colocation {

struct Runner {
  pid_t thread = 0;
  int core = 0;
  bool is_runnable = false;
};

/// The kernel moves no thread to or from a core that is set aside. These moves, each a thread and the index
/// of its new site, even out the runnable threads, fill cores without tasks first, and clear all other cores.
std::vector<std::pair<pid_t, std::size_t>> spread(const std::vector<Runner>& runners,
                                                  const std::vector<Site>& sites);

}  // namespace takt::colocation
