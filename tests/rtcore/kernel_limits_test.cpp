#include "host/kernel_limits.hpp"

#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

Plan plan_within(TaskSet set, const MachineLimits& limits) {
  set.platform.kernel = limits.kernel;
  return analyze(set);
}

TEST(MachineLimits, DefaultAndAbsentLimitsChangeNothing) {
  MachineLimits limits;
  limits.apply_bandwidth(950ms, 1s, "default", "");
  limits.apply_bandwidth(-1us, 100ms, "off", "");
  limits.apply_bandwidth(100ms, 100ms, "whole period", "");
  limits.apply_cgroup(Scratch{}.path("absent"));
  limits.apply_tick(4ms);
  limits.apply_tick(10ms);
  EXPECT_EQ(limits.kernel, KernelLimits{});
  EXPECT_EQ(limits.cause, "");
}

TEST(MachineLimits, CgroupRuntimeBoundsThePlanAndIsNamed) {
  const Scratch group;
  const std::string runtime_file = group.write("cpu.rt_runtime_us", "500000\n");
  std::ignore = group.write("cpu.rt_period_us", "1000000\n");
  MachineLimits limits;
  limits.apply_cgroup(fs::path{runtime_file}.parent_path());
  EXPECT_THAT(limits.cause,
              HasSubstr(runtime_file + " limits real-time threads to 500000us of every 1000000us"));
  EXPECT_FALSE(plan_within(set_of({periodic("a", 7ms, 10ms)}, Scheduler::fifo), limits).admitted);

  const Plan plan = plan_within(set_of({periodic("a", 4ms, 10ms)}, Scheduler::fifo), limits);
  EXPECT_TRUE(plan.admitted);
  EXPECT_LT(plan.cores[0].reserved, 0.5);
}

TEST(MachineLimits, ShortThrottlingPeriodRefusesALongerJob) {
  const TaskSet set = set_of({periodic("a", 300ms, 1s)}, Scheduler::fifo);
  MachineLimits limits;
  EXPECT_TRUE(plan_within(set, limits).admitted);
  limits.apply_bandwidth(95ms, 100ms, "short period", "");
  EXPECT_FALSE(plan_within(set, limits).admitted);
}

TEST(MachineLimits, FasterTickIsChargedToEachBudget) {
  const TaskSet set = set_of({periodic("a", 40ms, 100ms)}, Scheduler::deadline);
  MachineLimits limits;
  const Duration need_at_250_hz = plan_within(set, limits).lanes[0].need;
  limits.apply_tick(1ms);
  EXPECT_EQ(plan_within(set, limits).lanes[0].need - need_at_250_hz, 30 * set.platform.overhead);
}

}  // namespace
}  // namespace takt::test
