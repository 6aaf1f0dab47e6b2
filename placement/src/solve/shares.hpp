#pragma once

#include "solve/layout.hpp"

namespace takt::placement {

struct Shares {
  std::vector<Option> options{};  ///< For each of the host's jobs.
  double gain = 0;                ///< The sum of their gains in speed, each relative to its floor.
};

/// Hands what the floors leave of a host to the jobs that it makes faster, the most gain for the least first.
Shares share_out(const Layout& layout, std::uint32_t host);

}  // namespace takt::placement
