#include <nlohmann/json.hpp>

#include <sstream>

#include "support/common.hpp"

namespace takt::test {
namespace {

std::string format_analysis(const Analysis& analysis) {
  std::ostringstream out;
  out << analysis;
  return out.str();
}

TEST(Refusal, ExplainsTheSchedulerWithTheFastestChain) {
  TaskSet set = set_of({periodic("front", 100us, 100ms)});
  set.chains = {{"path", {"front"}, 150ms}};
  for (const char* name : {"fusion", "ground", "cluster", "collision"}) {
    set.tasks.push_back(on_events(name, 10ms, 100ms));
    set.chains[0].tasks.emplace_back(name);
  }
  const auto get_reaction = [&](Scheduler scheduler) {
    TaskSet pinned = set;
    pinned.platform.scheduler = scheduler;
    return analyze(pinned).chains[0].reaction;
  };
  ASSERT_LT(get_reaction(Scheduler::fifo), get_reaction(Scheduler::deadline));
  const Analysis analysis = examine(set);
  EXPECT_EQ(analysis.plan.chains[0].reaction, get_reaction(Scheduler::fifo));
  EXPECT_EQ(analyze(set).scheduler, Scheduler::fifo);
  EXPECT_THAT(format_analysis(analysis), testing::StartsWith("not admitted under fifo"));
}

TEST(Refusal, ExplainsTheSchedulerThatAdmitsTheMostLoad) {
  const std::vector harmonic{periodic("a", 300us, 1ms), periodic("b", 600us, 2ms),
                             periodic("c", 1100us, 4ms)};
  const std::vector coprime{periodic("a", 20ms, 50ms), periodic("b", 35ms, 71ms)};
  for (const auto& [tasks, expected, other] : {std::tuple{harmonic, Scheduler::fifo, Scheduler::deadline},
                                               std::tuple{coprime, Scheduler::deadline, Scheduler::fifo}}) {
    ASSERT_GT(examine(set_of(tasks, expected)).advice.scale, examine(set_of(tasks, other)).advice.scale);
    const Plan plan = examine(set_of(tasks)).plan;
    EXPECT_FALSE(plan.admitted);
    EXPECT_EQ(plan.scheduler, expected);
  }
}

TEST(Refusal, SaysWhetherTheTextbookModelFits) {
  const Analysis feasible = examine(set_of({periodic("a", 5ms, 10ms), periodic("b", 9ms, 20ms)}));
  EXPECT_THAT(format_analysis(feasible),
              AllOf(testing::StartsWith("not admitted"), HasSubstr("it fits the textbook model"),
                    HasSubstr("that the kernel keeps"), Not(HasSubstr("unschedulable"))));
  const nlohmann::json result = nlohmann::json::parse(to_json(feasible));
  EXPECT_EQ(result["verdict"], "unschedulable");
  EXPECT_EQ(result["ideal_verdict"], "schedulable");

  const Analysis infeasible = examine(set_of({periodic("a", 6ms, 10ms), periodic("b", 9ms, 20ms)}));
  EXPECT_THAT(format_analysis(infeasible), HasSubstr("unschedulable in the textbook model too"));
  EXPECT_THAT(infeasible.advice.causes, IsEmpty());
}

TEST(Refusal, BlamesOverheadWhereThereAreManyLanes) {
  TaskSet set = sample("arducopter");
  set.platform = {};
  EXPECT_THAT(examine(set).advice.causes, ElementsAre(RefusalCause::overhead));
}

TEST(Refusal, LightSetWithLocksGetsItsCauseAndLoadInsteadOfManyCores) {
  const Analysis analysis = examine(load(source_path("tests/data/light_robot.yaml")));
  ASSERT_FALSE(analysis.plan.admitted);
  EXPECT_THAT(analysis.advice.causes, ElementsAre(RefusalCause::locks));
  EXPECT_THAT(
      format_analysis(analysis),
      AllOf(HasSubstr("The declared load is 24.9% of the cores"), HasSubstr("locks (robot_state, map)"),
            HasSubstr("they declare 464ms"), Not(HasSubstr("cores instead of 4"))));
}

TEST(Refusal, LongBlockingNamesTheSectionsOwnLength) {
  const TaskSet set = parse(R"(platform: {scheduler: deadline}
tasks:
  - {name: urgent, period: 10ms, deadline: 2ms, wcet: 100us, locks: {state: 10us}}
  - {name: sleeper, period: 100ms, wcet: 20ms, waits: 1ms}
  - {name: slow, period: 1s, wcet: 1ms, locks: {state: 20us}})");
  EXPECT_THAT(format_analysis(examine(set)), HasSubstr("with lock state (its section is 20us; the rest is"));
}

TEST(Refusal, UnknownKeyGetsASuggestionOnlyIfOneIsClose) {
  const auto get_error = [](const std::string& key) {
    return error_from([&] { parse("tasks: [{name: a, period: 1ms, wcet: 1us, " + key + ": 1}]"); });
  };
  for (const char* key : {"modes", "threads", "replicas", "env", "after", "x"})
    EXPECT_THAT(get_error(key), AllOf(Not(HasSubstr("did you mean")), HasSubstr("valid keys are name, ")))
        << key;
  EXPECT_THAT(error_from([] { parse("modes: []"); }), Not(HasSubstr("did you mean")));
  for (const auto& [key, expected] : {std::pair{"dealine", "deadline"},
                                      {"cores", "core"},
                                      {"Offset", "offset"},
                                      {"lock", "locks"},
                                      {"wect", "wcet"},
                                      {"wcet_usec", "wcet"},
                                      {"on-miss", "on_miss"}})
    EXPECT_THAT(get_error(key), HasSubstr(fmt::format("did you mean \"{}\"", expected)));
}

}  // namespace
}  // namespace takt::test
