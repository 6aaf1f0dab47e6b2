#pragma once

#include <algorithm>

#include <takt/cluster.hpp>

namespace takt::placement {

/// On that type of GPU, as a share of the job's best. Zero if it can't use the type.
inline double relative_speed(const Job& job, const std::string& type) {
  if (job.speed.empty()) return 1;
  double best = 0;
  double own = 0;
  for (const auto& [name, speed] : job.speed) {
    best = std::max(best, speed);
    if (name == type) own = speed;
  }
  return own > 0 ? own / best : 0;
}

}  // namespace takt::placement
