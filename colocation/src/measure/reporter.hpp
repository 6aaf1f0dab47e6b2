#pragma once

#include <takt/profile.hpp>

#include "linux/file.hpp"

namespace takt::colocation {

/// The size of a cache level from 1 to 3, or a usual one if the machine does not tell.
std::size_t cache_size(const Hardware& hardware, std::size_t level);

/// Small probes, each sensitive to one resource, after Bubble-Up (Mars and others, MICRO 2011). Like a
/// periodic task, each sleeps between its passes, so it feels a neighbour on its own core too.
class Reporter {
 public:
  Reporter(const Hardware& hardware, int core);

  /// Each probe's time; for the CPU and the disk, 1 plus the share of the time that they are busy. It takes
  /// 60 ms.
  std::array<double, kResources> read();

 private:
  void probe(Resource resource);
  void sweep(std::size_t start, std::size_t bytes, std::size_t stride);

  Hardware hardware_;
  int core_;
  bool has_sibling_;
  std::vector<std::uint8_t> memory_;
  std::size_t stream_ = 0;
  volatile std::uint64_t sink_ = 1;

  Descriptor socket_;
};

/// A datagram socket on a free port of the loopback device, connected to itself; and that port.
std::pair<Descriptor, int> loopback_socket();

}  // namespace takt::colocation
