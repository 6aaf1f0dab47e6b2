#include "support/common.hpp"
#include "support/textbook.hpp"

namespace takt::test {
namespace {

Report simulated(const TaskSet& set, const SimulationOptions& options = {}, bool ideal = false) {
  return simulate(set, analyze(set, {.ideal = ideal}), options);
}

/// Only the wake-up that is planned for `when` is late.
SimulationOptions one_late_wake(Duration when, Duration by, Duration duration) {
  return {.duration = duration,
          .wake_delay = [=](std::size_t /*lane*/, Duration planned) { return planned == when ? by : 0ns; }};
}

TEST(Simulator, SameSeedGivesTheSameRun) {
  const TaskSet set = sample("robot");
  EXPECT_EQ(simulated(set, {.seed = 7}), simulated(set, {.seed = 7}));
  EXPECT_NE(simulated(set, {.seed = 7}), simulated(set, {.seed = 8}));
}

TEST(Simulator, IdealRunAgreesWithTickByTick) {
  std::mt19937_64 random{9};
  for (int round = 0; round < 50; ++round) {
    // The two break ties differently, so distinct residues keep deadlines apart.
    textbook::Tasks tasks = textbook::random_tasks(random, 4, 0.85, 20, 200, 0.9);
    TaskSet set = set_of({}, round % 2 == 0 ? Scheduler::deadline : Scheduler::global);
    set.platform.core_count = 1 + round % 2;
    for (std::int64_t i = 0; auto& [wcet, deadline, period] : tasks) {
      wcet = std::min(wcet * 4 * (1 + round % 2), period * 3);
      deadline = deadline * 4 + i++;
      period *= 4;
      set.tasks.push_back(periodic(std::to_string(i), Duration{wcet}, Duration{period}, Duration{deadline}));
      set.tasks.back().on_miss = OnMiss::catch_up;
    }
    Timeline timeline{.until = 1s};
    simulated(set, {.duration = 20us, .timeline = &timeline}, true);
    std::int64_t worst = 0;
    for (const auto& job : timeline.jobs) {
      if (job.task == 0 && job.release < 10us)
        worst = std::max(worst, (std::min<Duration>(job.end.value_or(kNever), 10us) - job.release).count());
    }
    EXPECT_EQ(worst, textbook::tick_by_tick(tasks, {0, 0, 0, 0}, 0, 10'000,
                                            {.cores = 1 + static_cast<std::size_t>(round % 2)}))
        << round;
  }
}

TEST(Simulator, CountsEveryReleaseOfAnOverloadedSet) {
  TaskSet set = set_of({periodic("a", 7ms, 10ms), periodic("b", 7ms, 10ms), periodic("hangs", 1ms, 10ms)});
  set.tasks[1].on_miss = OnMiss::catch_up;
  set.tasks[2].work = Work{1h, 1h};
  const Report report = simulated(set, {.duration = 1s});
  expect_all_accounted_for(report);
  for (const TaskReport& task : report.tasks) {
    EXPECT_EQ(task.released, 100) << task.name;
    EXPECT_GT(task.missed, 0) << task.name;
  }
  EXPECT_EQ(report.tasks[1].skipped, 0);
  EXPECT_EQ(report.tasks[2].overruns, 1);
}

TEST(Simulator, EndsOnceAllThatStillRunsHasMissed) {
  TaskSet set = set_of({periodic("spins", 100us, 1ms), periodic("monthly", 1ms, kLongestDuration)});
  set.tasks[0].work = Work{kLongestDuration, kLongestDuration};
  const Report report = simulated(set, {.duration = 10ms});
  EXPECT_THAT((std::array{report.tasks[0].missed, report.tasks[1].completed}), ElementsAre(1, 1));
}

TEST(Simulator, MissStopsEveryCore) {
  TaskSet set = set_of({periodic("other", 1ms, 10ms), periodic("strict", 1ms, 10ms)});
  set.platform.core_count = 2;
  set.tasks[1].on_miss = OnMiss::stop;
  const Report report = simulated(set, {.script = [](SimulatedJob& job) {
                                    if (job.task == 1 && job.index == 5) job.after_sleep = 50ms;
                                  }});
  EXPECT_EQ(report.duration, 60ms + 1ns);
  EXPECT_EQ(report.tasks[0].completed, 6);
  EXPECT_EQ(report.tasks[1].missed, 1);
}

TEST(Simulator, PoliciesDifferOnTheSameJobs) {
  const TaskSet set = set_of({periodic("a", 2ms, 5ms), periodic("b", 4ms, 7ms)});
  const auto under = [&](const TaskSet& tasks, Policy policy) {
    return simulated(tasks, {.policy = policy}, true);
  };
  EXPECT_TRUE(under(set, Policy::edf).is_clean());
  EXPECT_EQ(under(set, Policy::rate_monotonic).tasks[0].response.max, 2ms);
  EXPECT_GT(under(set, Policy::rate_monotonic).tasks[1].missed, 0);

  const TaskSet mixed = set_of({periodic("long", 10ms, 100ms), periodic("short", 100us, 5ms)});
  EXPECT_EQ(under(mixed, Policy::first_come).tasks[1].response.max, 10'100us);
  EXPECT_EQ(under(mixed, Policy::round_robin).tasks[1].response.max, 1100us);
}

TEST(Simulator, SweepFindsWhereTheCurveTurns) {
  const Sweep curve = sweep(sample("pathfinder"), {}, {.duration = 2s});
  EXPECT_THAT(curve.points[curve.knee].utilization, AllOf(testing::Ge(0.7), testing::Le(1.0)));
  EXPECT_GT(curve.points.back().late_share, 0.1);
  for (const SweepPoint& point : curve.points)
    EXPECT_TRUE(point.verdict != Verdict::schedulable || point.late_share == 0);
}

TEST(Simulator, ReclaimLetsATaskUseWhatIsLeft) {
  TaskSet set = set_of({periodic("control", 100us, 1ms), periodic("solver", 1ms, 10ms)});
  set.tasks[1].work = Work{5ms, 5ms};
  EXPECT_GT(simulated(set).tasks[1].missed, 0);
  set.tasks[1].reclaim = true;
  EXPECT_TRUE(simulated(set).is_clean());
}

TEST(Simulator, FifoWatchdogCatchesALaneThatIsPreemptedAtEveryBeat) {
  TaskSet set =
      set_of({periodic("fast", 1500us, 4ms), periodic("spins", 1ms, 40ms), periodic("victim", 1ms, 80ms)},
             Scheduler::fifo);
  set.tasks[1].work = Work{1h, 1h};
  const Plan plan = analyze(set);
  ASSERT_EQ(plan.watchdogs.at(0).reservation.period, 4ms);
  for (std::uint64_t seed = 0; seed < 10; ++seed)
    EXPECT_EQ(simulate(set, plan, {.duration = 1s, .seed = seed}).tasks[2].missed, 0);
}

TEST(Simulator, RefusesARunThatWouldTakeHours) {
  EXPECT_THAT(error_from([] { simulated(sample("robot"), {.duration = 30 * 24h}); }),
              HasSubstr("shorter time"));
}

// Each trap is first provoked, by undoing its remedy in the plan. tests/guest/trap_test.cpp has the kernel's
// side.

TEST(SimulatedTrap, KernelPeriodOfTheWholePeriodShiftsEveryLaterJob) {
  const TaskSet set = set_of({periodic("a", 100us, 10ms, 2ms)});
  Plan plan = analyze(set);
  const SimulationOptions options = one_late_wake(30ms, 300us, 1s);
  EXPECT_LT(simulate(set, plan, options).tasks[0].latency.p50, 20us);
  plan.lanes[0].reservation.period = 10ms;
  EXPECT_GT(simulate(set, plan, options).tasks[0].latency.p50, 300us);
}

TEST(SimulatedTrap, LongDelayHealsSlowlyWithoutARest) {
  const TaskSet set = set_of({periodic("a", 1ms, 100ms, 10ms)});
  Plan plan = analyze(set);
  const SimulationOptions options = one_late_wake(300ms, 20ms, 50s);
  const TaskReport rested = simulate(set, plan, options).tasks[0];
  EXPECT_THAT((std::array{rested.missed, rested.skipped}), ElementsAre(1, 1));
  plan.lanes[0].rest = 0ns;
  EXPECT_EQ(simulate(set, plan, options).tasks[0].missed, 221);
}

TEST(SimulatedTrap, WithoutAWatchdogBudgetsAreCheckedOnlyOnTheTick) {
  TaskSet set = full_core();
  set.tasks[2].work = Work{1h, 1h};
  Plan plan = analyze(set);
  const SimulationOptions options{.hrtick = false};
  EXPECT_EQ(simulate(set, plan, options).tasks[0].missed, 0);
  plan.watchdogs.clear();
  EXPECT_GT(simulate(set, plan, options).tasks[0].missed, 0);
}

TEST(SimulatedTrap, OtherLanesWakeUpsAreChargedToTheRunningOne) {
  TaskSet set = set_of({periodic("long", 20ms, 100ms), periodic("fast", 50us, 500us)});
  Plan plan = analyze(set);
  EXPECT_TRUE(simulate(set, plan).is_clean());
  plan.lanes[0].reservation.runtime = 20ms + set.platform.overhead;
  EXPECT_FALSE(simulate(set, plan).is_clean());
}

TEST(SimulatedTrap, SleepingMidwayCutsTheRuntime) {
  TaskSet set = set_of({periodic("a", 1900us, 20ms, 5ms)});
  set.tasks[0].waits = 2ms;
  Plan plan = analyze(set);
  const SimulationOptions options{
      .script = [](SimulatedJob& job) { job.after_sleep += std::exchange(job.before_sleep, 0ns); }};
  EXPECT_LT(simulate(set, plan, options).tasks[0].response.max, 4100us);
  plan.lanes[0].reservation.runtime = 2ms;
  EXPECT_GT(simulate(set, plan, options).tasks[0].response.max, 20ms);
}

TEST(SimulatedTrap, LaneThatWakesJustBeforeItsDeadlineOutranksTheWatchdog) {
  TaskSet set = set_of({periodic("naps", 1ms, 10ms, 5ms), periodic("victim", 200us, 10ms, 1500us)});
  set.tasks[0].waits = 100us;
  set.tasks[1].offset = 5ms;
  set.platform.latency = 0ns;
  const Plan plan = analyze(set);
  ASSERT_TRUE(plan.admitted);
  SimulationOptions options{.script = [](SimulatedJob& job) {
    if (job.task == 0) job = {.task = 0, .sleep = 4980us, .after_sleep = 3500us};
  }};
  EXPECT_EQ(simulate(set, plan, options).tasks[1].missed, 0);
  options.hrtick = false;
  EXPECT_GT(simulate(set, plan, options).tasks[1].missed, 0);
}

}  // namespace
}  // namespace takt::test
