#pragma once

#include <unistd.h>

#include <map>

#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "support/common.hpp"

namespace takt::test {

/// This process's threads by name.
inline std::map<std::string, pid_t> named_threads() {
  std::map<std::string, pid_t> threads;
  for (const pid_t thread : threads_of(::getpid())) threads[status_of({::getpid(), thread}).name] = thread;
  return threads;
}

/// Asks the kernel whether each lane of a running executor is what the plan says.
inline void expect_kernel_agrees(const Executor& executor) {
  const Plan plan = executor.plan();
  const auto threads = named_threads();
  for (const Lane& lane : plan.lanes) {
    const pid_t thread = threads.at(lane.name.substr(0, 15));
    const ThreadPolicy seen = policy_of(thread);
    EXPECT_EQ(seen.policy, plan.scheduler == Scheduler::fifo ? SCHED_FIFO : SCHED_DEADLINE) << lane.name;
    EXPECT_EQ(seen.priority, lane.priority);
    EXPECT_EQ(affinity(thread), lane.core ? std::vector{*lane.core} : affinity()) << lane.name;
    if (plan.scheduler == Scheduler::fifo) continue;
    EXPECT_EQ(seen.reservation.runtime, lane.reservation.runtime);
    EXPECT_EQ(seen.reservation.deadline, lane.reservation.deadline);
    EXPECT_EQ(seen.reservation.period, lane.reservation.period);
  }
}

}  // namespace takt::test
