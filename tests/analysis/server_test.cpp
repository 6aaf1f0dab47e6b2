#include "support/common.hpp"

namespace takt::test {
namespace {

using testing::DoubleNear;

double ratio(Duration a, Duration b) {
  return static_cast<double>(a.count()) / static_cast<double>(b.count());
}

TaskSet beside_control(ServerSpec server, Scheduler scheduler) {
  TaskSet set = set_of({periodic("control", 200us, 1ms), periodic("plan", 2ms, 20ms)}, scheduler);
  set.servers.push_back(std::move(server));
  return set;
}

class Servers : public testing::TestWithParam<Scheduler> {};

TEST_P(Servers, FloodedOnesGetTheirSharesAndTasksLoseNothing) {
  TaskSet set = beside_control(loaded("a", 2ms, 10ms, 100us, 300us), GetParam());
  set.servers.push_back(loaded("b", 500us, 5ms, 100us, 7ms));
  const Plan plan = analyze(set);
  ASSERT_EQ(plan.verdict, Verdict::schedulable);
  const Report report = simulate(set, plan);
  EXPECT_TRUE(report.is_clean());
  EXPECT_THAT(ratio(report.servers[0].cpu, report.duration), DoubleNear(0.2, 0.002));
  EXPECT_THAT(ratio(report.servers[1].cpu, report.duration), DoubleNear(0.1, 0.001));
  const ServerReport& a = report.servers[0];
  EXPECT_NEAR(static_cast<double>(a.completed + a.refused + a.unfinished), 100'000, 1500);
  EXPECT_GE(a.unfinished, 1000);
}

TEST_P(Servers, OneThatReclaimsGetsWhatIsLeft) {
  TaskSet set = beside_control(loaded("a", 1ms, 10ms, 100us, 300us), GetParam());
  set.servers[0].reclaim = true;
  const Report report = simulate(set, analyze(set));
  EXPECT_TRUE(report.is_clean());
  EXPECT_GT(ratio(report.servers[0].cpu, report.duration), 0.55);
}

TEST_P(Servers, TooLargeABudgetIsNamedAndCut) {
  const Analysis analysis =
      examine(beside_control({.name = "log", .budget = 8ms, .period = 10ms}, GetParam()));
  ASSERT_EQ(analysis.plan.verdict, Verdict::unschedulable);
  EXPECT_THAT(explain(analysis.set, analysis.plan.overloads.at(0)), HasSubstr("server log"));
  const auto remedy = std::ranges::find(analysis.advice.remedies, Remedy::Kind::budget, &Remedy::kind);
  ASSERT_NE(remedy, analysis.advice.remedies.end());
  EXPECT_GT(remedy->value, 3ms);
  EXPECT_TRUE(analyze(remedy->changed).admitted);
}

TEST_P(Servers, ForecastIsWithinATenthOfTheSimulator) {
  const std::vector<std::vector<Task>> neighbours{
      {},
      {periodic("control", 200us, 1ms)},
      {periodic("a", 100us, 1ms), periodic("b", 700us, 5ms), periodic("c", 1ms, 10ms),
       periodic("d", 4ms, 50ms)},
      {periodic("a", 300us, 3100us), periodic("b", 2ms, 13ms, 9ms)}};
  double worst = 0;
  int cases = 0;
  for (const auto& tasks : neighbours) {
    for (const Work work : {Work{100us, 100us}, Work{1ms, 1ms}, Work{200us, 3ms}, Work{7ms, 7ms}}) {
      for (const int percent : {20, 50, 80}) {
        if (kIsSanitized && cases++ % 25 != 0) continue;
        const Duration gap = (work.least + work.most) * 250 / percent;
        TaskSet set = set_of(tasks, GetParam());
        set.servers.push_back({.name = "s", .budget = 2ms, .period = 10ms, .load = ServerLoad{gap, work}});
        const Plan plan = analyze(set);
        ASSERT_TRUE(plan.admitted);
        const Duration simulated = simulate(set, plan, {.duration = std::min<Duration>(gap * 100'000, 1500s)})
                                       .servers[0]
                                       .response.mean;
        const double found = ratio(forecast(set, plan, 0).value_or(Forecast{}).mean, simulated);
        worst = std::max(worst, std::abs(found - 1));
        EXPECT_THAT(found, DoubleNear(1, 0.1)) << to_yaml(set);
      }
    }
  }
  std::cout << "The worst error is " << 100 * worst << "%.\n";
}

INSTANTIATE_TEST_SUITE_P(Simulated, Servers, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

TEST(Forecast, MatchesPollaczekKhinchineOnAWholeCore) {
  TaskSet set;
  set.servers.push_back(loaded("s", 10ms, 10ms, 2ms, 1ms));
  // M/D/1 at half load waits half a job.
  const Forecast found = forecast(set, analyze(set, {.ideal = true}), 0).value_or(Forecast{});
  EXPECT_THAT(ratio(found.mean, 1500us), DoubleNear(1, 0.02));
  EXPECT_THAT(found.load, DoubleNear(0.5, 1e-6));
}

TEST(Forecast, ProposesTheLeastBudgetForAWantedResponse) {
  TaskSet set = beside_control(loaded("s", 1ms, 10ms, 10ms, 1ms), Scheduler::deadline);
  EXPECT_THAT(examine(set).advice.servers[0].notes,
              ElementsAre(HasSubstr("is saturated"), HasSubstr("a load of 80%")));

  set.servers[0].load = ServerLoad{10ms, Work{1ms, 1ms}, 20ms};
  const Duration budget = examine(set).advice.servers[0].budget.value_or(0ns);
  const auto p99_with = [&](Duration trial) {
    set.servers[0].budget = trial;
    return simulate(set, analyze(set), {.duration = 1000s}).servers[0].response.p99;
  };
  EXPECT_LT(p99_with(budget), 22ms);
  EXPECT_GT(p99_with(budget * 4 / 5), 22ms);

  set.servers[0].load = ServerLoad{10ms, Work{1ms, 1ms}, 500us};
  EXPECT_THAT(examine(set).advice.servers[0].notes, Contains(HasSubstr("No budget")));
}

TEST(ServerPlan, UnderFifoItsBudgetCanComeBackToBack) {
  TaskSet set = set_of({periodic("slow", 1ms, 100ms, 20ms)}, Scheduler::fifo);
  set.servers.push_back({.name = "s", .budget = 3ms, .period = 10ms});
  EXPECT_GE(analyze(set).tasks[0].response, 7ms);
}

TEST(ServerPlan, KeepsItsBandwidthAtAPeriodThatTheKernelAllows) {
  for (const Duration period : {Duration{10us}, Duration{60s}}) {
    TaskSet set;
    set.servers.push_back({.name = "s", .budget = period / 4, .period = period});
    const Reservation reservation = analyze(set).lanes.at(0).reservation;
    EXPECT_EQ(reservation.period, period == 10us ? 100us : 3s);
    EXPECT_EQ(reservation.runtime, reservation.period / 4);
  }
}

TEST(ServerPlan, FitsBesideACoresOneLane) {
  TaskSet set = set_of({periodic("a", 100us, 1ms), periodic("b", 100us, 2ms)});
  set.platform.lanes = Lanes::per_core;
  set.servers.push_back({.name = "s", .budget = 2ms, .period = 10ms});
  EXPECT_EQ(analyze(set).verdict, Verdict::schedulable);
}

}  // namespace
}  // namespace takt::test
