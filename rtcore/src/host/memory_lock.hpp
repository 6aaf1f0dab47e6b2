#pragma once

#include <cstdint>
#include <optional>

namespace takt {

/// Keeps all of the process's memory in RAM and faulted in.
class MemoryLock {
 public:
  /// Call this once the threads have their stacks. Throws `Error` if the limit is too low or the memory does
  /// not fit.
  MemoryLock();
  MemoryLock(const MemoryLock&) = delete;
  MemoryLock& operator=(const MemoryLock&) = delete;
  ~MemoryLock();

  /// In bytes; empty if there is none.
  static std::optional<std::uint64_t> limit();

  static constexpr const char* kFix =
      "run `ulimit -l unlimited`, set LimitMEMLOCK=infinity in the unit, or grant CAP_IPC_LOCK";
};

}  // namespace takt
