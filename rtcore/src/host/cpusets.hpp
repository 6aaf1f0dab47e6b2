#pragma once

#include "host/cgroups.hpp"
#include "host/janitor.hpp"

namespace takt {

/// The arguments of `Janitor::will_undo`.
struct UndoStep {
  std::string name;
  int argument = 0;
  fs::path path;
};

/// The machine's cpuset hierarchy. The kernel lets a SCHED_DEADLINE thread be pinned only to a core that is
/// a scheduling domain of its own, and a partition makes it one. docs/machine.md shows what is created.
class Cpusets {
 public:
  /// Empty if no hierarchy has the cpuset controller.
  static std::optional<Cpusets> find();

  [[nodiscard]] int version() const { return version_; }
  [[nodiscard]] const fs::path& root() const { return root_; }

  /// Held while the hierarchy is changed. The janitor takes it too.
  [[nodiscard]] Descriptor lock() const;

  /// The cores that `takt cores reserve` has set aside.
  [[nodiscard]] std::vector<int> kept_cores() const;

  /// Decides under which cgroup this process's partitions for `cores` go, and moves the process there if
  /// that is not its own.
  void settle(const std::vector<int>& cores, Janitor& janitor);

  /// Whether the core's partition has a cgroup. `find_fault` tells whether that is in effect.
  [[nodiscard]] bool has_partition(int core) const;

  /// The partition that threads must be in to use a core of that process. Empty unless cgroup v2 has one.
  [[nodiscard]] fs::path partition_of(pid_t process, int core) const;

  /// Makes the partition, or repairs the kept one.
  void partition(int core, Janitor& janitor) const;

  /// Says why the core's partition is not in effect; empty if it is.
  [[nodiscard]] std::optional<std::string> find_fault(int core) const;

  /// Writes all of the partition's settings again. It registers no undo step.
  void repair_partition(int core) const;

  /// Moves the process back to the parent of its partitions, if it is elsewhere. That takes
  /// every thread out of its partition. Returns the cgroup that it has left.
  [[nodiscard]] std::optional<fs::path> restore_process_cgroup() const;

  /// Moves a thread of this process in; 0 is the caller. Only cgroup v2 needs that.
  [[nodiscard]] std::error_code join(int core, pid_t thread = 0) const;

  /// The steps that would remove what any run, alive or not, has in the hierarchy, in the order in which a
  /// run registers them. Each step's argument is its core.
  [[nodiscard]] std::vector<UndoStep> list_undo_steps() const;

  /// For `takt cores`: partitions at the top of the hierarchy, under a name that runs leave alone.
  void keep(int core, Janitor& janitor) const;
  void release(int core, Janitor& janitor) const;

  /// The files that a user must own to join the core's kept partition.
  [[nodiscard]] std::vector<fs::path> doors(int core) const;

 private:
  [[nodiscard]] fs::path kept_folder(int core) const;
  [[nodiscard]] fs::path folder_of(int core) const;
  [[nodiscard]] Hierarchy hierarchy() const { return {"cpuset", version_, root_}; }
  void create_partition(int core, const fs::path& directory, Janitor& janitor) const;
  void configure_partition(int core, const fs::path& directory) const;
  void configure_v1(int core, const fs::path& directory) const;
  void configure_v2(int core, const fs::path& directory) const;

  int version_ = 2;
  fs::path root_;
  fs::path own_;   ///< The process's cgroup.
  fs::path home_;  ///< The parent of its partitions.
};

}  // namespace takt
