#pragma once

#include <map>
#include <set>

#include "govern/sites.hpp"
#include "host/cgroups.hpp"
#include "host/janitor.hpp"

namespace takt::colocation {

/// The cgroups of one batch command. However this process ends, they are thawed and removed, and what still
/// runs in them goes back to where it came from.
///
/// Under cgroup v1 there is one in each of the hierarchies for freezing, CPU and memory. Under v2 there is a
/// threaded one beside the partitions and one within each, or with a memory limit a single one of the usual
/// kind.
class Pen {
 public:
  /// With `is_idle`, the cgroups get only the CPU time that all others leave.
  Pen(pid_t process, std::optional<std::uint64_t> memory, bool is_idle = true);

  /// Returns those of the sites that it can use.
  std::vector<Site> reach(std::vector<Site> sites);

  /// That many cores' worth of time, from the first sites. Zero freezes.
  void allow(const std::vector<Site>& sites, double cores);

  /// Moves threads where the kernel does not. Returns how many there are.
  std::size_t balance();

 private:
  void make(const Hierarchy& hierarchy, const fs::path& group, bool is_threaded);
  void make_v1(pid_t process, std::optional<std::uint64_t> memory);
  void move_home(const fs::path& home);
  void join_resctrl(pid_t process);
  void set(const fs::path& file, const std::string& text);
  void freeze(bool is_frozen);
  void set_quota(const fs::path& group, std::optional<double> cores);
  [[nodiscard]] fs::path group_at(const Site& site) const;
  [[nodiscard]] std::vector<pid_t> threads() const;

  std::string name_;
  Hierarchy freezer_;
  std::optional<Hierarchy> cpu_;
  Janitor janitor_{{}, {}};
  bool has_memory_limit_;
  bool is_idle_;
  fs::path base_;
  std::optional<fs::path> cpu_group_;  ///< Under cgroup v1.
  std::optional<fs::path> resctrl_;
  std::set<fs::path> groups_;  ///< Those that freeze.
  std::set<fs::path> told_;    ///< To the janitor.
  std::map<fs::path, std::string> settings_;
  std::vector<Site> granted_;
};

}  // namespace takt::colocation
