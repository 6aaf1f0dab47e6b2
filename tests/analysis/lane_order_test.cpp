// The order of a shared lane's jobs, and the exact releases of a rate.

#include "support/common.hpp"

namespace takt::test {
namespace {

Task make_rate_task(std::string name, double hertz, std::optional<Duration> deadline = {}) {
  Task task{.name = std::move(name), .wcet = 40us, .deadline = deadline, .lane = "loop"};
  task.set_rate(hertz);
  return task;
}

/// The first letters of the tasks, in the order in which their jobs run.
std::string get_simulated_order(const TaskSet& set, Duration duration) {
  std::string order;
  simulate(set, analyze(set), {.duration = duration, .script = [&](SimulatedJob& job) {
                                 order += set.tasks[job.task].name[0];
                               }});
  return order;
}

std::string get_stepped_order(const TaskSet& set, Duration duration) {
  std::string order;
  Executor executor{set};
  for (const Task& task : set.tasks) executor.on(task.name, [&] { order += task.name[0]; });
  executor.step(duration);
  return order;
}

void expect_repeated_order(const TaskSet& set, const std::string& cycle, Duration cycle_length, int count) {
  std::string expected;
  for (int i = 0; i < count; ++i) expected += cycle;
  EXPECT_EQ(get_simulated_order(set, cycle_length * count), expected);
  EXPECT_EQ(get_stepped_order(set, cycle_length * count), expected);
}

TEST(Rates, AreKeptAsExactFractions) {
  const auto get_period = [](double hertz) { return make_rate_task("a", hertz).get_exact_period(); };
  EXPECT_EQ(get_period(300), (ExactPeriod{10ms, 3}));
  EXPECT_EQ(get_period(29.97), (ExactPeriod{100s, 2997}));
  EXPECT_EQ(get_period(1.0 / 3), ExactPeriod{3s});
  EXPECT_EQ(get_period(30'000.0 / 1001), (ExactPeriod{100'100us, 3}));
  std::mt19937_64 random{1};
  for (int i = 0; i < 1000; ++i) {
    const ExactPeriod period = get_period(static_cast<double>(1 + random() % 10'000'000) / 1000);
    EXPECT_EQ(get_period(period.get_hertz()), period);
  }

  Task changed = make_rate_task("a", 300);
  changed.period = 4ms;
  EXPECT_EQ(changed.get_exact_period(), ExactPeriod{4ms});
}

TEST(Rates, InAWholeRatioKeepTheirOrderAndShareAFrame) {
  const TaskSet set = set_of({make_rate_task("read", 300, 3ms), make_rate_task("update", 100, 3ms),
                              make_rate_task("write", 300, 3ms)});
  expect_repeated_order(set, "ruwrwrw", 10ms, 100);
  EXPECT_EQ(analyze(set).lanes.at(0).kind, Lane::Kind::framed);
  expect_repeated_order(set_of({make_rate_task("slow", 30, 5ms), make_rate_task("fast", 60, 5ms)}),
                        "sffsffsff", 100ms, 10);
}

TEST(Rates, ReleaseExactlyThroughSkipsAndDisabledSpans) {
  TaskSet set = set_of({make_rate_task("a", 7)});
  Executor executor{set};
  TimePoint last_release;
  executor.on("a", [&](Job& job) { last_release = job.release; });
  executor.step(1s);
  executor.disable("a");
  executor.step(1h);
  executor.enable("a");
  executor.step(1s + 1ns);
  EXPECT_EQ(last_release, TimePoint{1h + 2s});
  EXPECT_EQ(executor.report().tasks[0].released, 15);

  set.tasks[0].wcet = 100ms;
  set.tasks[0].work = Work{0ns, 400ms};
  const Report report = simulate(set, analyze(set), {.duration = 1h});
  EXPECT_EQ(report.tasks[0].released, 7 * 3600);
  EXPECT_GT(report.tasks[0].skipped, 0);
  expect_all_accounted_for(report);
}

TaskSet make_control_chain() {
  TaskSet set = set_of(
      {make_rate_task("read", 1000), make_rate_task("update", 1000), make_rate_task("write", 1000, 500us)});
  set.chains = {{"loop", {"read", "update", "write"}}};
  return set;
}

TEST(ChainOrder, OverridesDeadlinesAndTheOrderOfTheFile) {
  TaskSet set = make_control_chain();
  for (int round = 0; round < 2; ++round) {
    expect_repeated_order(set, "ruw", 1ms, 5);
    const Plan plan = analyze(set);
    EXPECT_LT(plan.chains[0].reaction, 1500us);
    EXPECT_LE(simulate(set, plan, {.duration = 100ms}).chains[0].reaction.max, plan.chains[0].reaction);
    std::ranges::reverse(set.tasks);
  }
  set.platform.lanes = Lanes::per_core;
  for (Task& task : set.tasks) task.lane.clear();
  expect_repeated_order(set, "ruw", 1ms, 5);
}

TEST(ChainOrder, InheritedDeadlineIsInTheVerdict) {
  TaskSet set = make_control_chain();
  set.tasks[0].wcet = set.tasks[1].wcet = 250us;
  EXPECT_FALSE(analyze(set).admitted);
  set.chains.clear();
  EXPECT_TRUE(analyze(set).admitted);
}

TEST(ChainOrder, HoldsAcrossATaskOfAnotherLaneAndInAChainThatLoopsBack) {
  TaskSet set = make_control_chain();
  set.chains[0].tasks.emplace_back("read");
  expect_repeated_order(set, "ruw", 1ms, 5);
  set.tasks[1].lane.clear();
  set.tasks[1].enabled = false;
  expect_repeated_order(set, "rw", 1ms, 5);
}

}  // namespace
}  // namespace takt::test
