#pragma once

#include <takt/status.hpp>

#include "linux/file.hpp"

namespace takt::colocation {

/// A core that other work could use.
struct Site {
  int core = 0;
  bool has_tasks = false;
  fs::path partition{};  ///< Under cgroup v2, only threads within this can run there.

  [[nodiscard]] bool is_walled() const { return !partition.empty(); }
  bool operator==(const Site&) const = default;
};

/// The `usual` cores and those in the executors' partitions. Those without tasks come first, and those in
/// partitions last.
std::vector<Site> find_sites(const std::vector<int>& usual, const std::vector<ExecutorStatus>& executors);

std::vector<int> cores_at(const std::vector<Site>& sites);

/// Puts a process with one thread on a site. False if the machine refuses.
bool put_on(const Site& site, pid_t process);

}  // namespace takt::colocation
