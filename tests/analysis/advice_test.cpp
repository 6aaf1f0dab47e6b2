#include <ctime>

#include "support/common.hpp"

namespace takt::test {
namespace {

using Kind = Remedy::Kind;

std::vector<Kind> kinds_of(const Advice& advice) {
  std::vector<Kind> kinds(advice.remedies.size());
  std::ranges::transform(advice.remedies, kinds.begin(), &Remedy::kind);
  return kinds;
}

TEST(Advice, RoomInTheTextbookModelIsWhatArithmeticGives) {
  const Analysis analysis =
      examine(set_of({periodic("a", 1ms, 4ms), periodic("b", 2ms, 8ms)}), {.ideal = true});
  EXPECT_NEAR(analysis.advice.scale.value_or(0), 2, 0.02);
  EXPECT_EQ(analysis.advice.fewest_cores, 1);
  EXPECT_EQ(analysis.advice.tasks[0].slack, 3ms);
  EXPECT_THAT(analysis.advice.tasks[0].max_wcet, AllOf(testing::Ge(2940us), testing::Le(3ms)));
}

TEST(Advice, MaxWcetPassesAndALittleMoreFails) {
  TaskSet set = sample("pathfinder");
  set.platform.scheduler = Scheduler::deadline;
  const Advice advice = examine(set).advice;
  for (std::size_t i = 0; i < set.tasks.size(); ++i) {
    TaskSet grown = set;
    grown.tasks[i].wcet = advice.tasks[i].max_wcet.value_or(0ns);
    EXPECT_TRUE(analyze(grown).admitted) << i;
    grown.tasks[i].wcet = grown.tasks[i].wcet * 103 / 100;
    EXPECT_FALSE(analyze(grown).admitted) << i;
  }
}

TEST(Advice, FewestCoresIgnoresHowManyTheFileHas) {
  TaskSet set = set_of({periodic("a", 6ms, 10ms), periodic("b", 6ms, 10ms), periodic("c", 6ms, 10ms)});
  for (const int cores : {1, 8}) {
    set.platform.core_count = cores;
    EXPECT_EQ(examine(set).advice.fewest_cores, 3);
  }
  set.tasks[0].deadline = 5ms;
  EXPECT_EQ(examine(set).advice.fewest_cores, std::nullopt);
}

TEST(Advice, EveryRemedyPassesAndIsTheSmallestOfItsKind) {
  const TaskSet set =
      set_of({periodic("a", 2ms, 10ms, 3ms), periodic("b", 2ms, 10ms, 3ms), periodic("c", 1ms, 50ms)});
  const Advice advice = examine(set).advice;
  EXPECT_THAT(kinds_of(advice),
              testing::IsSupersetOf({Kind::wcet, Kind::deadline, Kind::all_wcets, Kind::cores}));
  EXPECT_LT(advice.scale, 1);
  for (const Remedy& remedy : advice.remedies) {
    EXPECT_EQ(analyze(remedy.changed).verdict, Verdict::schedulable) << remedy.description;
    if (!remedy.task) continue;
    TaskSet less = remedy.changed;
    Task& task = *std::ranges::find(less.tasks, remedy.task, &Task::name);
    if (remedy.kind == Kind::wcet) task.wcet = task.wcet * 102 / 100;
    if (remedy.kind == Kind::deadline) task.deadline = task.relative_deadline() * 98 / 100;
    EXPECT_FALSE(analyze(less).admitted) << remedy.description;
  }
}

TEST(Advice, ProposesALongerPeriodForAFullCore) {
  const Advice advice =
      examine(set_of({periodic("a", 6ms, 10ms), periodic("b", 6ms, 10ms)}), {.ideal = true}).advice;
  const auto remedy = std::ranges::find(advice.remedies, Kind::period, &Remedy::kind);
  ASSERT_NE(remedy, advice.remedies.end());
  EXPECT_THAT(remedy->description,
              testing::MatchesRegex("lengthen the period of a from 10ms to 15(\\.1)?ms"));
}

TEST(Advice, ProposesSharingWhereThreadsCostTooMuch) {
  TaskSet set = sample("arducopter");
  set.platform = {};
  EXPECT_THAT(kinds_of(examine(set).advice), testing::IsSupersetOf({Kind::lanes, Kind::shared_lane}));
}

TEST(Advice, ListsWhatATaskDependsOn) {
  TaskSet set = set_of({periodic("a", 1ms, 10ms), periodic("b", 1ms, 10ms), periodic("alone", 1ms, 10ms)});
  set.tasks[0].lane = set.tasks[1].lane = "shared";
  set.tasks[0].waits = 1ms;
  const Advice advice = examine(set).advice;
  EXPECT_THAT(advice.tasks[0].depends_on, ElementsAre(HasSubstr("b, which shares"), HasSubstr("I/O")));
  EXPECT_THAT(advice.tasks[1].depends_on, ElementsAre(HasSubstr("a, which shares")));
  EXPECT_THAT(advice.tasks[2].depends_on, IsEmpty());
}

TEST(Advice, ForecastOfASaturatedServerMatchesTheSimulator) {
  const std::vector<std::tuple<Duration, Work, int>> loads{
      {10ms, {200ms, 200ms}, 16}, {1ms, {100us, 900us}, 64}, {2ms, {150us, 150us}, 64}};
  for (const Scheduler scheduler : {Scheduler::deadline, Scheduler::fifo}) {
    for (const auto& [gap, work, queue] : loads) {
      TaskSet set = set_of({periodic("a", 2ms, 10ms)}, scheduler);
      set.servers = {
          {.name = "s", .budget = 1ms, .period = 30ms, .queue = queue, .load = ServerLoad{gap, work}}};
      SCOPED_TRACE(to_yaml(set));
      const Plan plan = analyze(set);
      const Forecast expected = forecast(set, plan, 0).value_or(Forecast{});
      const ServerReport simulated = simulate(set, plan, {.duration = 20 * expected.mean}).servers[0];
      EXPECT_NEAR(in_seconds(expected.mean) / in_seconds(simulated.response.mean), 1, 0.1);
      EXPECT_NEAR(in_seconds(expected.p99) / in_seconds(simulated.response.p99), 1, 0.1);
      EXPECT_NEAR(expected.refused,
                  static_cast<double>(simulated.refused) /
                      static_cast<double>(simulated.refused + simulated.completed),
                  0.03);
    }
  }
}

TEST(Advice, SaturatedServersCostLessThanOneThatIsSampled) {
  const auto measure_cpu_time = [](const std::vector<ServerSpec>& servers) {
    TaskSet set = set_of({periodic("a", 200us, 1ms)});
    set.servers = servers;
    const std::clock_t start = std::clock();
    EXPECT_TRUE(examine(set).advice.servers[0].forecast);
    return std::clock() - start;
  };
  std::vector<ServerSpec> saturated;
  for (const char* name : {"s1", "s2", "s3", "s4"}) saturated.push_back(loaded(name, 1ms, 30ms, 10ms, 200ms));
  EXPECT_LT(measure_cpu_time(saturated), measure_cpu_time({loaded("s", 1ms, 30ms, 10ms, 100us)}));
}

TEST(Sweep, KeepsOnePlanSoMissesOnlyRiseAndTheKneeIsWhereTheyBegin) {
  for (unsigned seed = 1; seed <= (kIsSanitized ? 1 : 4); ++seed) {
    std::mt19937 random{seed};
    TaskSet set;
    set.platform.core_count = 4;
    for (int index = 0; index < 14; ++index) {
      const Duration period = 1ms * (2 + random() % 40);
      set.tasks.push_back(periodic(std::to_string(index), period * (4 + random() % 12) / 100, period));
    }
    SCOPED_TRACE(to_yaml(set));
    const Sweep curve = sweep(set, {}, {.duration = 2s});
    const auto first_late =
        std::ranges::find_if(curve.points, [](const SweepPoint& point) { return point.late_share > 0; });
    EXPECT_EQ(curve.knee + 1, first_late - curve.points.begin());
    EXPECT_GE(curve.points[curve.knee].utilization, curve.planned_utilization);
    EXPECT_TRUE(std::ranges::is_sorted(curve.points, {}, &SweepPoint::mean_response));
    for (std::size_t index = 1; index < curve.points.size(); ++index)
      EXPECT_GE(curve.points[index].late_share, curve.points[index - 1].late_share - 0.01) << index;
  }
}

}  // namespace
}  // namespace takt::test
