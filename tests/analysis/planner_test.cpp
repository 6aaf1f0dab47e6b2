#include "support/common.hpp"
#include "support/textbook.hpp"

namespace takt::test {
namespace {

const Lane& lane_of(const Plan& plan, std::size_t task) { return plan.lanes[plan.tasks[task].lane]; }

TEST(Planner, ReservationLeavesRoomForTheLatency) {
  Task task = periodic("control", 200us, 1ms, 600us);
  task.lead = 100us;
  const Plan plan = analyze(set_of({task}));
  EXPECT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(plan.scheduler, Scheduler::deadline);
  EXPECT_GT(plan.lanes[0].reservation.runtime, 310us);
  EXPECT_EQ(plan.lanes[0].reservation.deadline, 650us);
  EXPECT_EQ(plan.lanes[0].reservation.period, 950us);
  EXPECT_THAT(plan.watchdogs, IsEmpty());
}

TEST(Planner, AdmitsEightyFivePercentButNotNinetyOne) {
  const Plan plan = analyze(full_core());
  EXPECT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(plan.watchdogs.size(), 1);
  EXPECT_LE(plan.cores[0].reserved, 0.9);

  const TaskSet fuller = set_of({periodic("a", 910ms, 1s)});
  ASSERT_EQ(analyze(fuller).verdict, Verdict::unschedulable);
  EXPECT_EQ(analyze(fuller).overloads.at(0).kind, Overload::Kind::capacity);
  EXPECT_EQ(analyze(fuller, {.ideal = true}).verdict, Verdict::schedulable);
}

TEST(Planner, AdmitsEverySample) {
  for (const char* name : {"robot", "arducopter", "rosace", "pathfinder"}) {
    const Plan plan = analyze(sample(name));
    EXPECT_EQ(plan.verdict, Verdict::schedulable) << name;
    EXPECT_EQ(plan.scheduler, Scheduler::deadline) << name;
    EXPECT_EQ(plan.cores.size(), 1) << name;
  }
}

TEST(Planner, ArduCopterFitsOnALaneEachOrOnOne) {
  TaskSet set = sample("arducopter");
  EXPECT_EQ(analyze(set).lanes.size(), 34);
  set.platform = {};
  set.platform.lanes = Lanes::per_core;
  const Plan plan = analyze(set);
  EXPECT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(plan.lanes.size(), 1);
}

TEST(Planner, FailureNamesCoreIntervalAndTasks) {
  TaskSet set =
      set_of({periodic("slow", 1ms, 100ms), periodic("x", 2ms, 10ms, 3ms), periodic("y", 2ms, 10ms, 3ms)});
  set.platform.cores = {3};
  const Plan plan = analyze(set, {.ideal = true});
  ASSERT_EQ(plan.overloads.size(), 1);
  EXPECT_EQ(explain(set, plan.overloads[0]),
            "core 3: in an interval of 3ms, x and y may need 4ms, which is 1ms too much");
  EXPECT_THAT(analyze(set).overloads.at(0).tasks, ElementsAre(1, 2));
}

TEST(Planner, WcetAboveDeadlineIsUnschedulableNotBadInput) {
  const Plan plan = analyze(set_of({periodic("a", 2ms, 10ms, 1ms)}));
  EXPECT_EQ(plan.verdict, Verdict::unschedulable);
  EXPECT_EQ(plan.tasks[0].response, std::nullopt);
  EXPECT_LE(plan.lanes[0].reservation.runtime, plan.lanes[0].reservation.deadline);
}

TEST(Planner, LongJobBlocksASharedLane) {
  TaskSet set = set_of({periodic("fast", 100us, 1ms), periodic("long", 2ms, 100ms)});
  EXPECT_EQ(analyze(set).verdict, Verdict::schedulable);
  set.platform.lanes = Lanes::per_core;
  const Plan plan = analyze(set);
  EXPECT_EQ(plan.verdict, Verdict::unschedulable);
  EXPECT_THAT(plan.overloads.at(0).tasks, ElementsAre(0, 1));
}

TEST(Planner, OffsetsThinOutTheFullestFrame) {
  TaskSet set = set_of({periodic("a", 1ms, 4ms), periodic("b", 1ms, 4ms), periodic("other", 1ms, 10ms)});
  set.tasks[0].lane = set.tasks[1].lane = "shared";
  set.tasks[1].offset = 2ms;
  const Plan plan = analyze(set);
  ASSERT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(lane_of(plan, 0).name, "shared");
  EXPECT_EQ(lane_of(plan, 0).kind, Lane::Kind::framed);
  EXPECT_EQ(lane_of(plan, 0).reservation.period, 1950us);
}

TEST(Planner, SharedLaneWithoutACommonFrameQueues) {
  TaskSet set = set_of(
      {periodic("a", 1ms, 33'333'333ns), periodic("b", 1ms, 16'666'667ns), periodic("fast", 100us, 1ms)});
  set.tasks[0].lane = set.tasks[1].lane = "camera";
  const Plan plan = analyze(set);
  EXPECT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(lane_of(plan, 0).kind, Lane::Kind::queued);
}

TEST(Planner, PeriodsOutsideTheKernelsRangeStillGetReservations) {
  TaskSet fast = set_of({periodic("fast", 5us, 50us)}, Scheduler::deadline);
  fast.platform.latency = 10us;
  for (const TaskSet& set :
       {fast, set_of({periodic("slow", 6s, 1min)}), set_of({periodic("rare", 1ms, 1h, 10ms)})}) {
    const Plan plan = analyze(set);
    EXPECT_EQ(plan.verdict, Verdict::schedulable) << set.tasks[0].name;
    EXPECT_EQ(plan.scheduler, Scheduler::deadline);
    EXPECT_THAT(plan.lanes[0].reservation.period, AllOf(testing::Ge(100us), testing::Le(4190ms)));
    EXPECT_TRUE(simulate(set, plan, {.duration = set.tasks[0].period * 10}).is_clean());
  }
}

TEST(Planner, FifoIsDeadlineMonotonicWithinThePriorities) {
  TaskSet set =
      set_of({periodic("a", 100us, 10ms), periodic("b", 100us, 20ms, 2ms), periodic("c", 100us, 5ms)},
             Scheduler::fifo);
  set.platform.priorities = {20, 40};
  const Plan plan = analyze(set);
  EXPECT_EQ(plan.watchdogs.at(0).priority, 40);
  EXPECT_THAT((std::array{plan.lanes[0].priority, plan.lanes[1].priority, plan.lanes[2].priority}),
              ElementsAre(37, 39, 38));

  set.platform.priorities = {5, 6};
  const Plan flat = analyze(set);
  EXPECT_EQ(flat.lanes[0].priority, flat.lanes[1].priority);
  EXPECT_GT(flat.tasks[1].response, plan.tasks[1].response);
}

TEST(Planner, FifoAdmitsNoSecondThatIsNearlyAllBusy) {
  const std::vector tasks{periodic("burst", 1s, 10s), periodic("fast", 100us, 1ms)};
  EXPECT_EQ(analyze(set_of(tasks, Scheduler::fifo)).verdict, Verdict::unschedulable);
  EXPECT_EQ(analyze(set_of(tasks, Scheduler::deadline)).verdict, Verdict::schedulable);
}

TEST(Planner, AutoTakesFifoWhereDeadlineFails) {
  TaskSet set = set_of({periodic("fast", 10us, 100us), periodic("slow", 5ms, 50ms)});
  set.platform.latency = 10us;
  const Plan plan = analyze(set);
  EXPECT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(plan.scheduler, Scheduler::fifo);
}

TEST(Planner, GlobalPinsNothingAndRefusesNamedCores) {
  TaskSet set = set_of({periodic("a", 2ms, 10ms), periodic("b", 2ms, 10ms), periodic("c", 3ms, 20ms)},
                       Scheduler::global);
  set.platform.core_count = 2;
  const Plan plan = analyze(set);
  EXPECT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_EQ(plan.cores.size(), 2);
  EXPECT_EQ(plan.lanes[0].core, std::nullopt);
  set.tasks[0].core = 1;
  EXPECT_THAT(error_from([&] { analyze(set); }), HasSubstr("does not pin"));
}

TEST(Planner, SpreadsWhenThereIsRoomAndHonoursCore) {
  TaskSet set = set_of({periodic("a", 1ms, 10ms), periodic("b", 1ms, 10ms), periodic("c", 1ms, 10ms)});
  set.platform.cores = {2, 5, 7};
  set.tasks[2].core = 2;
  const Plan plan = analyze(set);
  EXPECT_THAT((std::array{plan.lanes[0].core, plan.lanes[1].core, plan.lanes[2].core}), ElementsAre(5, 7, 2));
}

TEST(Planner, SearchesFurtherWhenFirstFitFails) {
  TaskSet set;
  set.platform.core_count = 2;
  for (const int wcet : {5, 4, 3, 3, 3, 2})
    set.tasks.push_back(periodic(std::to_string(set.tasks.size()), wcet * 1ms, 10ms));
  EXPECT_EQ(analyze(set, {.ideal = true}).verdict, Verdict::schedulable);
}

TEST(Planner, PackingAgreesWithTryingEveryPlacement) {
  std::mt19937_64 random{6};
  int placeable = 0;
  for (int round = 0; round < 100; ++round) {
    const textbook::Tasks tasks = textbook::random_tasks(random, 7, 1.7, 100, 1000, 0.4);
    bool exists = false;
    for (unsigned mask = 0; mask < 1U << tasks.size() && !exists; ++mask) {
      std::array<textbook::Tasks, 2> cores;
      for (std::size_t i = 0; i < tasks.size(); ++i) cores.at((mask >> i) & 1U).push_back(tasks[i]);
      exists = std::ranges::all_of(cores, [](const textbook::Tasks& core) {
        return !core.empty() && utilization(textbook::as_workload(core)) <= 1 && textbook::edf_feasible(core);
      });
    }
    TaskSet set = set_of({}, Scheduler::deadline);
    set.platform.core_count = 2;
    for (const auto& [wcet, deadline, period] : tasks) {
      set.tasks.push_back(
          periodic(std::to_string(set.tasks.size()), wcet * 1us, period * 1us, deadline * 1us));
    }
    ASSERT_EQ(analyze(set, {.ideal = true}).verdict, exists ? Verdict::schedulable : Verdict::unschedulable)
        << round;
    placeable += exists ? 1 : 0;
  }
  EXPECT_THAT(placeable, AllOf(testing::Gt(10), testing::Lt(90)));
}

TEST(Planner, MeasuredTaskMakesTheVerdictUnknownButTakesNothing) {
  const Plan plan = analyze(set_of({periodic("known", 500us, 1ms), periodic("new", measure, 10ms)}));
  EXPECT_EQ(plan.verdict, Verdict::unknown);
  EXPECT_TRUE(plan.admitted);
  EXPECT_TRUE(plan.tasks[0].response);
  EXPECT_EQ(lane_of(plan, 1).kind, Lane::Kind::unreserved);
}

TEST(Planner, NoneMakesNoPromiseAndStillRefusesTheImpossible) {
  const Plan plan = analyze(set_of({periodic("a", 950us, 1ms)}, Scheduler::none));
  EXPECT_EQ(plan.verdict, Verdict::unknown);
  EXPECT_TRUE(plan.admitted);
  EXPECT_FALSE(analyze(set_of({periodic("a", 2ms, 1ms)}, Scheduler::none)).admitted);

  // Sleep is not work.
  TaskSet sleepers = sample("perception");
  sleepers.platform.scheduler = Scheduler::none;
  sleepers.tasks.push_back(periodic("reads", 1ms, 10ms));
  sleepers.tasks.back().waits = 8ms;
  EXPECT_TRUE(analyze(sleepers).admitted);
}

TEST(Planner, ExtremeTimesDoNotOverflow) {
  const std::array<Duration, 4> extremes{1ns, 1ms, 5s, kLongestDuration};
  std::mt19937_64 random{7};
  const auto any = [&] { return extremes.at(random() % extremes.size()); };
  for (int round = 0; round < 300; ++round) {
    TaskSet set = set_of({}, static_cast<Scheduler>(round % 5));
    set.platform.lanes = static_cast<Lanes>(random() % 2);
    set.platform.core_count = 1 + round % 2;
    set.platform.overhead = std::min<Duration>(any(), 1s) - 1ns;
    for (const char* name : {"a", "b", "c"}) {
      Task& task = set.tasks.emplace_back(periodic(name, any(), any(), any()));
      if (random() % 4 == 0) task.waits = any();
      if (random() % 4 == 0) task.lead = any();
      if (random() % 2 == 0) task.lane = "shared";
    }
    const AnalysisOptions options{.ideal = round % 7 == 0, .effort = 100'000};
    const Plan plan = analyze(set, options);
    const bool impossible = std::ranges::any_of(
        set.tasks, [](const Task& t) { return t.wcet > std::min(t.period, t.relative_deadline()); });
    if (impossible) {
      EXPECT_NE(plan.verdict, Verdict::schedulable) << to_yaml(set);
    }
    EXPECT_EQ(advise(set, plan, options).tasks.size(), 3);
  }
}

}  // namespace
}  // namespace takt::test
