#pragma once

#include "bench.hpp"
#include "linux/scheduling.hpp"

/// For the benchmarks that take two cores.
namespace bench {

inline const std::vector<int>& all_cores() {
  static const std::vector<int> kCores = takt::affinity();
  if (kCores.size() < 2) throw std::runtime_error{"this needs two cores\n"};
  return kCores;
}
inline int first_core() { return all_cores().front(); }
inline int last_core() { return all_cores().back(); }

/// Keeps the calling thread on one core.
class Pinned {
 public:
  explicit Pinned(int core) { std::ignore = takt::set_affinity({&core, 1}); }
  Pinned(const Pinned&) = delete;
  Pinned& operator=(const Pinned&) = delete;
  ~Pinned() { std::ignore = takt::set_affinity(all_); }

 private:
  std::vector<int> all_ = all_cores();
};

/// One server, "soft", with the last core to itself.
inline takt::TaskSet lone_server(takt::Scheduler scheduler) {
  takt::TaskSet set;
  set.platform.scheduler = scheduler;
  set.servers.push_back({.name = "soft",
                         .budget = 8500us,
                         .period = 10ms,
                         .core = last_core(),
                         .reclaim = scheduler == takt::Scheduler::none});
  return set;
}

}  // namespace bench
