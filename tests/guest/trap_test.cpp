// What the plan guards against. Each test shows a bare thread falling in, and a lane not.

#include <sys/mount.h>

#include "guest/work.hpp"
#include "linux/scheduling.hpp"

namespace takt::test {
namespace {

struct Times {
  Duration last_latency{};
  Duration longest_response{};
  int missed = 0;
};

/// A periodic loop with a reservation, and none of takt's remedies.
template <class Body>
Times bare_loop(const Reservation& reservation, Duration period, int jobs, Duration late_wakeup, Body body) {
  Times times;
  std::jthread{[&] {
    ASSERT_FALSE(set_deadline(reservation));
    const TimePoint start = Clock::now() + 2 * period;
    for (int job = 0; job < jobs; ++job) {
      const TimePoint release = start + job * period;
      std::this_thread::sleep_until(release + (job == 3 ? late_wakeup : 0ns));
      times.last_latency = Clock::now() - release;
      body();
      times.longest_response = std::max(times.longest_response, Clock::now() - release);
      times.missed += Clock::now() > release + reservation.deadline ? 1 : 0;
    }
  }}.join();
  return times;
}

TaskReport lane_with_late_wakeup(const Task& task, Duration duration, Duration late) {
  Executor executor{set_of({task})};
  executor.on(task.name, [&](Job& job) {
    compute(task.wcet);
    delay_next_wakeup(job.index == 2 ? late : 0ns);
  });
  return executor.run_for(duration).tasks[0];
}

TEST(Trap, LateWakeUpDoesNotShiftLaterJobs) {
  EXPECT_GT(bare_loop({500us, 2ms, 10ms}, 10ms, 50, 300us, [] {}).last_latency, 290us);
  EXPECT_LT(lane_with_late_wakeup(periodic("a", 100us, 10ms, 2ms), 500ms, 300us).latency.p50, 15us);
}

TEST(Trap, LongDelayCostsOneMissAndOneSkip) {
  EXPECT_GT(bare_loop({2ms, 9950us, 99'950us}, 100ms, 30, 20ms, [] {}).missed, 25);
  const TaskReport lane = lane_with_late_wakeup(periodic("a", 1ms, 100ms, 10ms), 3s, 20ms);
  EXPECT_THAT((std::array{lane.missed, lane.skipped}), ElementsAre(1, 1));
}

TEST(Trap, BudgetIsEnforcedBetweenTicks) {
  EXPECT_LT(bare_loop({200us, 10ms, 10ms}, 101ms, 8, 0ns, [] { compute(1ms); }).missed, 6);
  TaskSet set = set_of({periodic("greedy", 100us, 101ms, 2ms), periodic("victim", 100us, 101ms, 3ms)});
  set.tasks[0].work = Work{3900us, 3900us};
  // With the features out of its reach, only the watchdog is left.
  ASSERT_EQ(::umount("/sys/kernel/debug"), 0);
  const Report report = run_counted(set, 1s);
  ASSERT_EQ(::mount("debugfs", "/sys/kernel/debug", "debugfs", 0, nullptr), 0);
  EXPECT_EQ(report.tasks[1].missed, 0);
  EXPECT_THAT(report.notes, Contains(HasSubstr("HRTICK_DL")));
}

TEST(Trap, JobThatSleepsMidwayKeepsItsDeadline) {
  const auto job = [] {
    std::this_thread::sleep_for(2ms);
    compute(1900us);
  };
  const auto checked_job = [&] {
    job();
    cpu_time();  // The kernel looks at the budget here, as it would at a preemption.
  };
  EXPECT_GT(bare_loop({2ms, 5ms, 20ms}, 20ms, 3, 0ns, checked_job).longest_response, 20ms);
  TaskSet set = set_of({periodic("a", 1910us, 20ms, 5ms)});
  set.tasks[0].waits = 2ms;
  Executor executor{set};
  executor.on("a", checked_job);
  expect_within_bounds(executor.run_for(200ms), analyze(set));
}

TEST(Trap, BusyLaneDoesNotStarveAnothersTimer) {
  const Report report =
      run_counted(set_of({periodic("fast", 50us, 1ms), periodic("busy", 30ms, 50ms)}), 200ms);
  EXPECT_LT(report.tasks[0].latency.max, 30us);
}

TEST(Trap, RestartWaitsForTheKernelToFreeBandwidth) {
  const TaskSet set = set_of({periodic("a", 240ms, 300ms)});
  for (int round = 0; round < 2; ++round) EXPECT_EQ(run_counted(set, 1ms).scheduler, Scheduler::deadline);
}

}  // namespace
}  // namespace takt::test
