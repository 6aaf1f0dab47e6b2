#include "support/common.hpp"

namespace takt::test {
namespace {

/// Each task has a core, so in the textbook model its response is its wcet.
TaskSet chained(std::vector<Task> tasks, std::optional<Duration> deadline = {}) {
  TaskSet set = set_of(std::move(tasks));
  set.chains.push_back({.name = "c", .deadline = deadline});
  for (int core = 0; Task & task : set.tasks) {
    task.core = core++;
    set.chains[0].tasks.push_back(task.name);
  }
  return set;
}

TEST(Chains, BoundsAreReachedWhenEachTaskJustMissesTheData) {
  const TaskSet set = chained({periodic("sense", 1ms, 10007us), periodic("act", 2ms, 4001us)});
  const Plan plan = analyze(set, {.ideal = true});
  EXPECT_EQ(plan.chains[0].reaction, 10007us + 1ms + 4001us + 2ms);
  EXPECT_EQ(plan.chains[0].age, 10007us + 1ms + 2ms);
  const ChainReport seen = simulate(set, plan, {.duration = 100s}).chains[0];
  EXPECT_THAT(seen.reaction.max, AllOf(testing::Le(17008us), testing::Ge(17006us)));
  EXPECT_THAT(seen.age.max, AllOf(testing::Le(13007us), testing::Ge(13005us)));
}

TEST(Chains, PipelineOfEventsAddsOnlyResponses) {
  const TaskSet set =
      chained({on_events("grab", 1ms, 30ms), on_events("detect", 5ms, 30ms), on_events("act", 2ms, 30ms)});
  const Plan plan = analyze(set, {.ideal = true});
  EXPECT_EQ(plan.chains[0].reaction, 8ms);
  const Report report = simulate(set, plan, {.duration = 3s});
  EXPECT_EQ(report.tasks[2].completed, 100);
  EXPECT_EQ(report.chains[0].reaction.max, 8ms);
}

TEST(Chains, AgeAfterAnEventTaskIsBoundedOnlyByItsTimeout) {
  TaskSet set = chained({on_events("grab", 1ms, 30ms), periodic("act", 2ms, 5ms)});
  EXPECT_EQ(analyze(set, {.ideal = true}).chains[0].age, std::nullopt);
  set.tasks[0].timeout = 40ms;
  EXPECT_EQ(analyze(set, {.ideal = true}).chains[0].age, 43ms);
}

TEST(Chains, TasksInOrderOnOneLaneAddNoPeriod) {
  TaskSet set = set_of({periodic("read", 100us, 2ms), periodic("write", 100us, 2ms)});
  set.tasks[0].lane = set.tasks[1].lane = "bus";
  set.chains = {{"forward", {"read", "write"}}, {"backward", {"write", "read"}}};
  const Plan plan = analyze(set);
  EXPECT_LT(plan.chains[0].reaction, 2500us);
  EXPECT_GT(simulate(set, plan).chains[1].reaction.max, 3500us);
  EXPECT_GT(plan.chains[1].reaction, 4ms);
}

TEST(Chains, MissedDeadlineFailsThePlanAndHasRemedies) {
  const Analysis analysis = examine(chained({periodic("sense", 3ms, 10ms), periodic("act", 2ms, 5ms)}, 19ms));
  EXPECT_EQ(analysis.plan.verdict, Verdict::unschedulable);
  EXPECT_FALSE(analysis.plan.admitted);
  EXPECT_THAT(explain(analysis.set, analysis.plan.overloads.at(0)),
              HasSubstr("chain c: through sense and act"));
  std::vector<Remedy::Kind> kinds;
  for (const Remedy& remedy : analysis.advice.remedies) {
    kinds.push_back(remedy.kind);
    EXPECT_TRUE(analyze(remedy.changed).admitted) << remedy.description;
  }
  EXPECT_THAT(kinds, AllOf(Contains(Remedy::Kind::wcet), Contains(Remedy::Kind::chain_deadline)));

  const TaskSet hopeless = chained({periodic("sense", 3ms, 10ms), periodic("act", 2ms, 5ms)}, 12ms);
  EXPECT_FALSE(simulate(hopeless, analyze(hopeless)).is_clean());
}

TEST(Chains, DeadlineLimitsHowFarAWcetMayGrow) {
  const Analysis analysis = examine(chained({periodic("sense", 3ms, 10ms), periodic("act", 2ms, 5ms)}, 21ms));
  EXPECT_THAT(analysis.advice.tasks[0].max_wcet, AllOf(testing::Gt(3500us), testing::Lt(4ms)));
}

}  // namespace
}  // namespace takt::test
