#pragma once

#include <map>

#include <takt/locks.hpp>

namespace takt {

/// Where the users of each lock are. They are pinned before the cores are tested, since what a lock costs
/// depends on that. Owners are the tasks and then the servers.
struct LockSites {
  std::vector<std::string> names{};
  std::vector<std::optional<int>> cores{};  ///< For each owner.

  /// For each lock that spans cores, the longest that each of them may hold it. A core is tested for keeping
  /// to its own, and counts on the others'.
  std::vector<std::map<int, Duration>> turns{};
};

}  // namespace takt
