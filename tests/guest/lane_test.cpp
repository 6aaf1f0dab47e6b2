#include <sys/time.h>

#include <csignal>

#include "guest/work.hpp"
#include "linux/file.hpp"
#include "support/kernel_view.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

class Timing : public testing::TestWithParam<Scheduler> {
 protected:
  /// Deadline-monotonic priorities can't run the 85% set, so `fifo` gets a lighter one.
  static TaskSet busy_core() {
    TaskSet set = full_core(GetParam());
    for (Task& task : set.tasks) task.wcet = GetParam() == Scheduler::fifo ? task.wcet * 4 / 5 : task.wcet;
    return set;
  }
};

TEST_P(Timing, BusyCoreRunsWithinItsBounds) {
  Executor executor{busy_core()};
  bind_counted_jobs(executor);
  executor.start(700ms);
  expect_kernel_agrees(executor);
  expect_within_bounds(executor.wait(), executor.plan());
}

TEST_P(Timing, TaskThatSpinsOrOverrunsTenfoldCostsItsNeighboursNothing) {
  for (std::size_t faulty = 0; faulty < 3; ++faulty) {
    for (const bool spins : {true, false}) {
      TaskSet set = busy_core();
      const Duration length = spins ? 1h : 10 * set.tasks[faulty].wcet;
      set.tasks[faulty].work = Work{length, length};
      const Report report = run_counted(set, 320ms);
      expect_all_accounted_for(report);
      for (std::size_t i = 0; i < 3; ++i) {
        EXPECT_EQ(report.tasks[i].missed > 0, i == faulty) << i << " beside " << faulty;
        EXPECT_EQ(report.tasks[i].overruns > 0, i == faulty) << i << " beside " << faulty;
      }
    }
  }
}

TEST_P(Timing, MissHandlerRunsSoonAfterTheDeadlineOfAHungJob) {
  for (const Lanes lanes : {Lanes::per_task, Lanes::per_core}) {
    TaskSet set = set_of({periodic("hangs", 1ms, 10ms), periodic("other", 1ms, 20ms)}, GetParam());
    set.platform.lanes = lanes;
    set.tasks[0].work = Work{1h, 1h};
    Executor executor{set};
    bind_counted_jobs(executor);
    std::vector<Duration> lags;
    lags.reserve(8);
    executor.on_miss([&](const Miss& miss) {
      if (miss.task == "hangs") lags.push_back(Clock::now() - miss.deadline);
    });
    executor.run_for(50ms);
    EXPECT_THAT(lags, ElementsAre(testing::Lt(2ms)));
  }
}

TEST_P(Timing, MeasuredTaskIsNotThrottledAndEndangersNobody) {
  TaskSet set = set_of({periodic("known", 500us, 1ms), periodic("new", measure, 50ms)}, GetParam());
  for (const Duration length : {15ms, 3'600'000ms}) {
    set.tasks[1].work = Work{length, length};
    const Report report = run_counted(set, length == 15ms ? 200ms : 1100ms);
    EXPECT_EQ(report.tasks[0].completed, report.tasks[0].released);
    EXPECT_EQ(report.tasks[0].missed, 0);
    if (length != 15ms) continue;
    EXPECT_EQ(report.tasks[1].missed, 0);
    EXPECT_THAT(report.tasks[1].suggested_wcet, AllOf(testing::Ge(18750us), testing::Le(19500us)));
  }
}

TEST_P(Timing, SolverUsesWhatItReclaimsAndStopsInTime) {
  TaskSet set = set_of({periodic("control", 100us, 1ms), periodic("solver", 1ms, 10ms)}, GetParam());
  for (const bool reclaim : {false, true}) {
    set.tasks[1].reclaim = reclaim;
    Executor executor{set};
    Duration used{};
    executor.on("control", [] { compute(100us); });
    executor.on("solver", [&](Job& job) {
      for (used = 0ns; job.budget_left() > 60us; used += 50us) compute(50us);
    });
    const Report report = executor.run_for(100ms);
    EXPECT_TRUE(report.is_clean());
    EXPECT_EQ(report.tasks[1].overruns, 0);
    EXPECT_THAT(used, AllOf(testing::Gt(reclaim ? 5000us : 850us), testing::Lt(reclaim ? 9ms : 1ms)));
  }
}

INSTANTIATE_TEST_SUITE_P(Guest, Timing, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

TEST(Lane, ArduCopterMissesNothingOnALaneEachOrOnOne) {
  for (const Lanes lanes : {Lanes::per_task, Lanes::per_core}) {
    TaskSet set = sample("arducopter");
    set.platform.lanes = lanes;
    const Report report = run_counted(set, 1100ms);
    EXPECT_EQ(report.scheduler, Scheduler::deadline);
    expect_within_bounds(report, analyze(set));
  }
}

TEST(Lane, LeadTakesTheWakeUpOutOfTheRelease) {
  TaskSet set = set_of({periodic("a", 100us, 1ms)});
  EXPECT_GT(run_counted(set, 50ms).tasks[0].latency.p50, 2us);
  set.tasks[0].lead = 60us;
  EXPECT_LT(run_counted(set, 50ms).tasks[0].latency.p50, 300ns);
}

TEST(Lane, PeriodsOutsideTheKernelsRangeRun) {
  TaskSet fast = set_of({periodic("fast", 10us, 60us)}, Scheduler::deadline);
  fast.platform.latency = 20us;
  expect_within_bounds(run_counted(fast, 100ms), analyze(fast));
  const TaskSet slow =
      set_of({periodic("slow", 1ms, 10s), periodic("rare", 1ms, 6s, 20ms)}, Scheduler::deadline);
  expect_within_bounds(run_counted(slow, 6100ms), analyze(slow));
}

TEST(Lane, SlowTaskHoldsUpNeitherTheStartNorTheStop) {
  Executor executor{set_of({periodic("slow", 1ms, 4s)})};
  bind_counted_jobs(executor);
  std::this_thread::sleep_until(TimePoint{4s});
  const TimePoint before = Clock::now();
  EXPECT_EQ(executor.run_for(10ms).tasks[0].completed, 1);
  EXPECT_LT(Clock::now() - before, 300ms);
}

TEST(Lane, SettingTheWallClockChangesNothing) {
  Executor executor{set_of({periodic("a", 100us, 1ms)})};
  bind_counted_jobs(executor);
  executor.start(200ms);
  for (const int seconds : {3600, -7200, 3600}) {
    std::this_thread::sleep_for(50ms);
    timeval time{};
    gettimeofday(&time, nullptr);
    time.tv_sec += seconds;
    ASSERT_EQ(settimeofday(&time, nullptr), 0);
  }
  const Report report = executor.wait();
  EXPECT_EQ(report.tasks[0].completed, 200);
  EXPECT_TRUE(report.is_clean());
}

TEST(Lane, SlowMachineIsBlamedAndNotTheTask) {
  Executor executor{set_of({periodic("a", 100us, 1ms)})};
  executor.on("a", [](Job& job) { delay_next_wakeup(job.index == 3 ? 2ms : 0ms); });
  EXPECT_THAT(executor.run_for(20ms).notes,
              ElementsAre(AllOf(HasSubstr("The machine"), HasSubstr("doctor --measure"))));
}

TEST(Lane, StopReturnsThoughAJobSpinsAndTheNextRunStarts) {
  static std::atomic<bool> freed;
  const TaskSet set = set_of({periodic("a", 8ms, 10ms)});
  Executor executor{set, {.stop_timeout = 50ms}};
  executor.on("a", [] {
    while (!freed) compute(1ms);
  });
  const TaskReport hung = executor.run_for(30ms).tasks[0];
  EXPECT_THAT((std::array{hung.released, hung.unfinished, hung.missed, hung.overruns}),
              ElementsAre(3, 1, 1, 1));
  freed = true;
  EXPECT_TRUE(run_counted(set, 30ms).is_clean());
}

TEST(Lane, KilledProgramWithTinyBudgetsExitsPromptly) {
  Process copter{{TAKT_COMMAND, "run", source_path("configs/samples/arducopter.yaml")}};
  std::this_thread::sleep_until(std::max(Clock::now(), TimePoint{3s}) + 400ms);
  ASSERT_THAT(copter.errors_so_far(), HasSubstr("running under deadline"));
  const TimePoint before = Clock::now();
  copter.stop(SIGKILL);
  EXPECT_LT(Clock::now() - before, 500ms);
}

TEST(Lane, DoctorMeasuresAPlatformThatFitsAndNamesInterruptThreads) {
  const Measurement measured = measure_platform(300ms);
  EXPECT_THAT(measured.latency, AllOf(testing::Gt(2us), testing::Lt(50us)));
  EXPECT_THAT(measured.overhead, AllOf(testing::Gt(2us), testing::Lt(15us)));
  const Outcome doctor = run({TAKT_COMMAND, "doctor"});
  EXPECT_THAT(doctor.out, AllOf(HasSubstr("is PREEMPT_RT"), HasSubstr("irq/3-ttyS1 (for ttyS1")));
  EXPECT_THAT(doctor.out, HasSubstr("locked pages stay"));
  EXPECT_FALSE(write_text("/proc/sys/vm/compact_unevictable_allowed", "1"));
  EXPECT_THAT(run({TAKT_COMMAND, "doctor"}).out, HasSubstr("sysctl vm.compact_unevictable_allowed=0"));
  EXPECT_FALSE(write_text("/proc/sys/vm/compact_unevictable_allowed", "0"));
}

TEST(Fieldbus, LocksToTheBusMissesNothingAndEndsWithZeroTorque) {
  const std::string file = source_path("examples/fieldbus/fieldbus.yaml");
  Process interrupted{{TAKT_EXAMPLES "/fieldbus", file}};
  std::this_thread::sleep_for(1500ms);
  const Outcome outcome = interrupted.stop(SIGINT);
  EXPECT_EQ(outcome.status, 0);
  // Released, completed, then no skip, at most one cut off by the signal, no miss and no overrun.
  for (const char* task : {"read", "update", "write", "solve"}) {
    EXPECT_THAT(outcome.out,
                testing::ContainsRegex(fmt::format("\n{} +0 +[1-9][0-9]+ +[0-9]+ +0 +[01] +0 +0 ", task)));
  }
  const std::size_t offset = outcome.out.rfind(' ') + 1;
  EXPECT_THAT(parse_duration(outcome.out.substr(offset, outcome.out.size() - offset - 1)),
              AllOf(testing::Gt(0ns), testing::Lt(10us)));

  const Outcome faulty = run({TAKT_EXAMPLES "/fieldbus", file, "200"});
  EXPECT_EQ(faulty.status, 1);
  for (const std::string& out : {outcome.out, faulty.out}) {
    EXPECT_THAT(out, AllOf(HasSubstr("last torque 0\n"), Not(HasSubstr("greatest torque 0\n"))));
  }
}

}  // namespace
}  // namespace takt::test
