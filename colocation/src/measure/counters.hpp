#pragma once

#include "linux/file.hpp"

namespace takt::colocation {

/// The processor's counts for a thread and all that it starts from now on.
class Counters {
 public:
  explicit Counters(pid_t thread);

  /// Cycles per instruction since the last call. Zero if the machine has no counters, or does not allow them.
  double take_cpi();

 private:
  Descriptor cycles_;
  Descriptor instructions_;
  std::pair<std::uint64_t, std::uint64_t> last_;
};

}  // namespace takt::colocation
