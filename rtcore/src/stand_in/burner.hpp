#pragma once

#include <algorithm>

#include "linux/scheduling.hpp"

namespace takt {

/// Uses up CPU time. Reading the CPU clock is a system call, so it counts between readings, and learns the
/// rate.
class Burner {
 public:
  template <class Cancelled>
  void burn(Duration length, Cancelled cancelled) {
    using namespace std::chrono_literals;
    constexpr Duration kLongestStretch = 500us;
    constexpr Duration kResolution = 1us;
    if (length < kResolution) return count(length);
    Duration now = cpu_time();
    for (const Duration end = now + length; end - now >= kResolution && !cancelled();) {
      // Half of what is left, so that a processor which slows down does not turn this into an overrun.
      const Duration stretch = std::min((end - now) / 2, kLongestStretch);
      count(stretch);
      const Duration took = cpu_time() - now;
      now += took;
      if (stretch > 20 * kResolution) {
        counts_per_ns_ *= std::clamp(
            static_cast<double>(stretch.count()) / static_cast<double>((took + 1ns).count()), 0.5, 2.0);
      }
    }
  }

 private:
  void count(Duration length) const {
    for (auto left = static_cast<std::int64_t>(counts_per_ns_ * static_cast<double>(length.count()));
         left > 0; --left) {
      asm volatile(".rept 32\nnop\n.endr");
    }
  }

  double counts_per_ns_ = 0.02;
};

}  // namespace takt
