#include "support/common.hpp"

namespace takt::test {
namespace {

Task locking(Task task, Duration section, std::optional<int> core = {}) {
  task.locks = {{"state", section}};
  task.core = core;
  return task;
}

/// The middle task is released while the urgent one waits for the low one's section.
TaskSet inversion(Scheduler scheduler, Duration section = 5ms) {
  TaskSet set =
      set_of({locking(periodic("urgent", 500us, 100ms, 10ms), 100us), periodic("middle", 30ms, 100ms, 60ms),
              locking(periodic("low", 12ms, 100ms), section)},
             scheduler);
  set.tasks[0].offset = 1ms;
  set.tasks[1].offset = 2ms;
  return set;
}

TEST(Locks, TextbookModelBlocksForOneSection) {
  const Plan plan = analyze(inversion(Scheduler::deadline), {.ideal = true});
  EXPECT_EQ(plan.tasks[0].response, 5500us);
  EXPECT_EQ(plan.tasks[1].response, 35500us);
  EXPECT_EQ(plan.tasks[2].response, 42500us);
  EXPECT_EQ(simulate(inversion(Scheduler::deadline), plan).tasks[0].response.max, 4500us);
  EXPECT_TRUE(analyze(inversion(Scheduler::deadline, 9500us), {.ideal = true}).admitted);
  EXPECT_EQ(analyze(inversion(Scheduler::deadline, 9501us), {.ideal = true}).verdict, Verdict::unschedulable);
}

class LocksUnder : public testing::TestWithParam<Scheduler> {};

TEST_P(LocksUnder, UrgentTaskWaitsForOneSectionWhateverTheMiddleOneDoes) {
  TaskSet set = inversion(GetParam());
  const Plan plan = analyze(set);
  ASSERT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_THAT(plan.tasks[0].response, AllOf(testing::Gt(5500us), testing::Lt(6500us)));
  EXPECT_THAT(simulate(set, plan).locks[0].longest_wait, AllOf(testing::Gt(3900us), testing::Lt(4300us)));
  EXPECT_GT(simulate(set, plan, {.policy = Policy::first_come}).tasks[0].missed, 0);

  set.tasks[1].period = 61ms;
  set.tasks[1].wcet = 15ms;
  set.tasks[1].work = Work{1h, 1h};
  const Report report = simulate(set, analyze(set), {.duration = 100s});
  EXPECT_EQ(report.tasks[0].missed + report.tasks[2].missed, 0);
}

TEST_P(LocksUnder, TaskAboveTheCeilingIsNotBlocked) {
  TaskSet set = set_of({periodic("control", 100us, 1ms), locking(periodic("a", 1ms, 50ms), 1ms),
                        locking(periodic("b", 6ms, 100ms), 5ms)},
                       GetParam());
  const Analysis analysis = examine(set);
  EXPECT_LT(analysis.plan.tasks[0].response.value_or(kNever), 400us);
  EXPECT_THAT(analysis.advice.tasks[0].depends_on, IsEmpty());
  EXPECT_THAT(analysis.advice.tasks[1].depends_on, ElementsAre(HasSubstr("sections on state")));
}

TEST_P(LocksUnder, SectionThatIsTooLongIsBlamedAndCut) {
  const Analysis analysis = examine(inversion(GetParam(), 11ms));
  ASSERT_EQ(analysis.plan.verdict, Verdict::unschedulable);
  EXPECT_THAT(explain(analysis.set, analysis.plan.overloads.at(0)), HasSubstr("low can block for"));
  const auto remedy = std::ranges::find(analysis.advice.remedies, Remedy::Kind::section, &Remedy::kind);
  ASSERT_NE(remedy, analysis.advice.remedies.end());
  EXPECT_GT(remedy->value, 6ms);
}

TEST_P(LocksUnder, UsersStayOnOneCoreWhereTheyFitAndOtherwiseWaitInTurn) {
  TaskSet set = set_of({locking(periodic("a", 2ms, 10ms), 200us), locking(periodic("b", 2ms, 10ms), 300us)},
                       GetParam());
  set.platform.core_count = 2;
  EXPECT_FALSE(analyze(set).locks[0].spans_cores);

  set.tasks[0].wcet = set.tasks[1].wcet = 6ms;
  const Plan plan = analyze(set);
  ASSERT_EQ(plan.verdict, Verdict::schedulable);
  EXPECT_TRUE(plan.locks[0].spans_cores);
  EXPECT_THAT(plan.locks[0].holders[0].spin, AllOf(testing::Gt(300us), testing::Lt(600us)));
  const Report report = simulate(set, plan);
  EXPECT_TRUE(report.is_clean());
  EXPECT_GT(report.locks[0].longest_wait, 200us);
}

TEST_P(LocksUnder, ServerIsAHolderToo) {
  TaskSet set = set_of({locking(periodic("control", 200us, 2ms), 50us)}, GetParam());
  set.servers.push_back(loaded("log", 1ms, 10ms, 100us, 700us));
  const Duration without = analyze(set).tasks[0].response.value_or(kNever);
  set.servers[0].locks = {{"state", 600us}};
  const Plan plan = analyze(set);
  ASSERT_TRUE(plan.admitted);
  EXPECT_GT(plan.tasks[0].response, GetParam() == Scheduler::fifo ? without + 600us : 800us);
  EXPECT_TRUE(simulate(set, plan).is_clean());
}

INSTANTIATE_TEST_SUITE_P(Analysis, LocksUnder, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

constexpr const char* kCycle = R"(
tasks:
  - {name: plan, period: 10ms, wcet: 1ms, core: 0, locks: {map: {section: 200us, locks: {pose: 50us}}}}
  - {name: track, period: 10ms, wcet: 1ms, core: 0, locks: {pose: {section: 200us, locks: {log: 50us}}}}
  - {name: dump, period: 10ms, wcet: 1ms, core: 0, locks: {log: {section: 200us, locks: {map: 50us}}}}
)";

TEST(Locks, CycleIsNamedWithAnOrderAndIsHarmlessOnlyBehindOneGate) {
  TaskSet set = parse(kCycle);
  const Analysis analysis = examine(set);
  EXPECT_EQ(analysis.plan.verdict, Verdict::schedulable);
  EXPECT_THAT(analysis.advice.lock_order, ElementsAre("map", "pose", "log"));
  EXPECT_THAT(
      analysis.advice.lock_cycles,
      ElementsAre("The locks form a cycle: plan takes pose inside map, and track takes log inside pose, and "
                  "dump takes "
                  "map inside log. Always take them in the order map, pose, log, which changes dump."));

  set.tasks[2].core = 1;
  const Plan apart = analyze(set);
  EXPECT_EQ(apart.verdict, Verdict::unknown);
  EXPECT_FALSE(apart.admitted);
  EXPECT_THAT(explain(set, apart.overloads.at(0)), HasSubstr("taken inside another"));
}

TEST(Locks, UnderGlobalOnlyOneLanesAreAdmitted) {
  TaskSet set = inversion(Scheduler::global);
  EXPECT_EQ(analyze(set).verdict, Verdict::unknown);
  set.tasks[0].locks.clear();
  EXPECT_EQ(analyze(set).verdict, Verdict::schedulable);
}

}  // namespace
}  // namespace takt::test
