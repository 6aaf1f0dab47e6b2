#include <algorithm>

#include <takt/fixed_priority.hpp>

namespace takt {

std::optional<Duration> fixed_priority_response(Duration work, std::span<const Interference> higher,
                                                Duration limit, Effort& effort) {
  for (Duration time = work; time <= limit && effort.spend(higher.size() + 1);) {
    Duration needed = work;
    for (const Interference& source : higher) needed = std::min(needed + source.within(time), kNever);
    if (needed <= time) return time;
    time = needed;
  }
  return std::nullopt;
}

}  // namespace takt
