#pragma once

#include <span>

#include "linux/file.hpp"

namespace takt {

/// The machine-wide locks by which takt programs keep off each other's cores. Any user can take them, and
/// they leave nothing behind.
///
/// A core's lock is flock(2) on its sysfs directory, for which /proc/locks names the holder. Each network
/// namespace mounts a sysfs of its own, so there is also a byte-range lock on the files of the process's user
/// and time namespaces: containers share at least one of these with the host, and a namespace has one inode.
class CoreLocks {
 public:
  CoreLocks() = default;
  CoreLocks(const CoreLocks&) = delete;
  CoreLocks& operator=(const CoreLocks&) = delete;
  ~CoreLocks();

  /// Waits a moment for a program that is ending, then throws `Taken`.
  void lock_core(int core, bool is_shared = false);
  [[nodiscard]] bool try_lock_core(int core);

  /// For a `Janitor` to inherit.
  [[nodiscard]] std::span<const Descriptor> get_descriptors() const { return descriptors_; }

 private:
  enum class Conflict { none, same_sysfs, other_sysfs };

  void open_namespaces();
  [[nodiscard]] Conflict try_acquire(int core, bool is_shared);

  std::vector<Descriptor> descriptors_;  ///< The namespaces' files, then a directory for each core.
  std::size_t namespace_count_ = 0;
};

bool is_core_locked(int core);

}  // namespace takt
