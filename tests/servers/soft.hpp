#pragma once

#include "support/common.hpp"

namespace takt::test {

/// One server, "soft", on an ordinary thread.
inline TaskSet with_server(int queue = 1024) {
  TaskSet set = set_of({}, Scheduler::none);
  set.servers.push_back({.name = "soft", .budget = 5ms, .period = 10ms, .reclaim = true, .queue = queue});
  return set;
}

inline ServerReport run_until_idle(Executor& executor) {
  executor.start();
  EXPECT_TRUE(eventually([&] {
    const ServerReport report = executor.report().servers[0];
    return report.completed > 0 && report.unfinished == 0;
  }));
  return executor.stop().servers[0];
}

}  // namespace takt::test
