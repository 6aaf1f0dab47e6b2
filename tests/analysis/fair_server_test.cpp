#include "support/common.hpp"

namespace takt::test {
namespace {

/// The core is busy without a break until `map` ends.
TaskSet make_mapping_set(Duration map_wcet, Duration map_deadline = 2100ms) {
  TaskSet set = set_of({periodic("control", 1ms, 10ms), periodic("map", map_wcet, 3s, map_deadline)});
  set.platform.overhead = 8us;
  return set;
}

TEST(FairServer, TakesItsShareOfABusyIntervalOfSeconds) {
  const TaskSet set = make_mapping_set(1850ms);
  const Plan plan = analyze(set);
  ASSERT_FALSE(plan.admitted);
  EXPECT_TRUE(analyze(set, {.ideal = true}).admitted);
  EXPECT_TRUE(analyze(make_mapping_set(1740ms)).admitted);

  TaskSet pinned = set;
  pinned.platform.scheduler = Scheduler::deadline;
  EXPECT_THAT(explain(pinned, analyze(pinned).overloads.at(0)), HasSubstr("ordinary threads"));
}

TEST(FairServer, CostsNothingOnACoreThatIdlesInEverySecond) {
  EXPECT_TRUE(analyze(make_mapping_set(700ms, 800ms)).admitted);
}

TEST(FairServer, IsInTheResponseBound) {
  const Plan plan = analyze(set_of({periodic("map", 1500ms, 3s)}, Scheduler::deadline));
  EXPECT_GT(plan.tasks[0].response, 1550ms);
}

TEST(FairServer, DelaysTheJobsOfAQueuedLane) {
  TaskSet set =
      set_of({periodic("a", 600ms, 10s, 1220ms), periodic("b", 600ms, 10s, 1220ms)}, Scheduler::deadline);
  set.platform.lanes = Lanes::per_core;
  EXPECT_FALSE(analyze(set).admitted);
  set.tasks[0].deadline = set.tasks[1].deadline = 1400ms;
  EXPECT_TRUE(analyze(set).admitted);
}

}  // namespace
}  // namespace takt::test
