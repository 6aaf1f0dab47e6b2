#pragma once

#include <takt/cluster.hpp>

namespace takt::placement {

struct Flaw {
  enum Part { host, job, pair };

  Part part = host;
  std::size_t index = 0;
  std::string key{};
  std::string message{};
};

std::vector<Flaw> flaws_in(const Cluster& cluster);

/// Throws an `Error` for the first.
void check_cluster(const Cluster& cluster);

}  // namespace takt::placement
