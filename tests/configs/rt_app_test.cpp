#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

Import imported(const std::string& threads) {
  const Scratch scratch;
  return import_rt_app(scratch.write("workload.json", "{\"tasks\": {" + threads + "}}"));
}

TEST(RtApp, RepeatedRunsAddUpInLooseJson) {
  const Import result = imported(R"(
	/* a "comment" */ "a//b" : { // another
		"run" : 100, "sleep" : 30, "run" : 200, "runtime1" : 5,
		"timer" : { "ref" : "unique", "period" : 1000, }, "run" : 1,
		"cpus" : [3], "delay" : 70,
	},)");
  EXPECT_THAT(result.set.tasks,
              ElementsAre(Task{
                  .name = "a//b", .period = 1ms, .wcet = 306us, .offset = 70us, .core = 3, .waits = 30us}));
  EXPECT_THAT(result.notes, IsEmpty());
}

TEST(RtApp, PhasesAndInstances) {
  const Import result = imported(R"("t": {"instance": 2, "phases": {
      "light": {"loop": 10, "run": 100, "timer": {"ref": "unique", "period": 5000}},
      "more": {"loop": 3, "run": 200},
      "heavy": {"run": 900, "timer": {"ref": "unique", "period": 5000}}}})");
  EXPECT_FALSE(result.changes_load);
  ASSERT_EQ(result.set.tasks.size(), 2);
  EXPECT_EQ(result.set.tasks[1],
            (Task{.name = "t-1", .period = 5ms, .wcet = 1500us, .work = Work{100us, 1500us}}));
}

TEST(RtApp, ReservationGivesWcetAndDeadline) {
  const Import result = imported(
      R"("t": {"dl-runtime": 500, "dl-deadline": 800, "dl-period": 1000, "run": 300, "timer": {"period": 1000}})");
  EXPECT_THAT(result.set.tasks,
              ElementsAre(Task{
                  .name = "t", .period = 1ms, .wcet = 500us, .deadline = 800us, .work = Work{300us, 300us}}));
}

std::string format_timer(int period, const std::string& ref = "unique") {
  return fmt::format(R"("timer": {{"ref": "{}", "period": {}}})", ref, period);
}

/// In `threads`, @ stands for a timer of 10 ms.
Import import_with_timers(std::string threads) {
  for (std::size_t index = 0; (index = threads.find('@')) != std::string::npos;)
    threads.replace(index, 1, format_timer(10'000));
  return imported(threads);
}

void expect_exact_import(const std::string& threads, const std::string& expected_yaml) {
  const Import result = import_with_timers(threads);
  EXPECT_EQ(to_yaml(result.set), to_yaml(parse(expected_yaml))) << threads;
  EXPECT_FALSE(result.changes_load) << threads << testing::PrintToString(result.notes);
}

TEST(RtApp, LoopsOfPhasesKeepTheirPeriod) {
  const std::string one_in_ten = "tasks: [{name: t, period: 10ms, wcet: 1ms}]";
  for (const char* thread :
       {R"("phases": {"p": {"loop": 100, "run": 1000, "sleep": 9000}})",
        R"("phases": {"p": {"loop": 2000000000, "sleep": 9000, "run": 1000}})",
        R"("loop": 100, "run": 1000, "sleep": 9000)",
        R"("phases": {"p": {"loop": 4, "run": 250}, "q": {"loop": 3, "sleep": 3000}})",
        R"("phases": {"p": {"loop": -1, "run": 1000, @}, "never": {"run": 5000, @}})",
        R"("phases": {"p": {"loop": 0, "run": 1000, @}, "never": {"run": 5000, @}})",
        R"("run": 5000, "phases": {"p": {@, "run": 1000}})",
        R"("policy": "SCHED_FIFO", "dl-runtime": 5000, "dl-period": 10000, "run": 1000, @)",
        R"("policy": "SCHED_DEADLINE", "dl-runtime": 50000, "dl-period": 100000, "run": 1000, @)",
        R"("policy": "SCHED_DEADLINE", "dl-runtime": 1000, "dl-period": 10000, "run": 7)",
        R"("policy": "SCHED_DEADLINE", "dl-runtime": 1000, "dl-period": 10000, "run": 1000, "yield": "")",
        R"("phases": {"start": {"barrier": "b"}, "p": {"loop": -1, "run": 1000, @}})",
        R"("exec": 1000, "period": 10000)"})
    expect_exact_import(fmt::format(R"("t": {{{}}})", thread), one_in_ten);
  expect_exact_import(R"("t": {"phases": {"p": {"run": 1000}, "q": {"loop": 5, @}}})",
                      "tasks: [{name: t, period: 50ms, wcet: 1ms, deadline: 10ms}]");
  expect_exact_import(R"("t": {"run": 1000, "sleep": 2000, "run": 500, "sleep": 6500})",
                      "tasks: [{name: t, period: 10ms, wcet: 1.5ms, waits: 2ms}]");
  expect_exact_import(
      R"("t": {"phases": {"p": {"sleep": 7000}, "q": {"loop": -1, "run": 1000, "sleep": 9000}}})",
      "tasks: [{name: t, period: 10ms, wcet: 1ms, offset: 7ms}]");
}

TEST(RtApp, CpuListsBecomeCores) {
  expect_exact_import(R"("t": {"instance": 2, "cpus": [0, 1, 2, 3], "run": 4000, @})", R"(
platform: {cores: [0, 1, 2, 3]}
tasks: [{name: t-0, period: 10ms, wcet: 4ms}, {name: t-1, period: 10ms, wcet: 4ms}])");
  expect_exact_import(R"("a": {"cpus": [2, 3], "run": 4000, @}, "b": {"cpus": [2, 3, 5], "run": 1000, @},
                         "c": {"phases": {"p": {"cpus": [2], "run": 1000, @}}})",
                      R"(
platform: {cores: [2, 3, 5]}
tasks: [{name: a, period: 10ms, wcet: 4ms, core: 3}, {name: b, period: 10ms, wcet: 1ms},
        {name: c, period: 10ms, wcet: 1ms, core: 2}])");
}

TEST(RtApp, MutexesBecomeLocks) {
  const Import result = imported(fmt::format(R"(
      "fast": {{"lock": "state", "run": 200, "unlock": "state", {}}},
      "slow": {{"lock": "state", "run": 10000, "unlock": "state", {}}})",
                                             format_timer(2000), format_timer(100'000)));
  EXPECT_THAT(result.set.tasks.at(0).locks, ElementsAre(Section{"state", 200us}));
  EXPECT_THAT(result.set.tasks.at(1).locks, ElementsAre(Section{"state", 10ms}));
  EXPECT_NE(analyze(result.set).verdict, Verdict::schedulable);
  expect_exact_import(R"("t": {"phases": {"p": {"lock": "a", "run": 5},
        "q": {"loop": 3, "lock": "b", "run": 10, "lock": "c", "run": 1, "unlock": "c", "unlock": "b"},
        "r": {"unlock": "a", "run": 100, @}}},
      "u": {"lock": "a", "unlock": "a", "lock": "free", "unlock": "free", "run": 9, @})",
                      R"(tasks:
  - {name: t, period: 10ms, wcet: 138us, locks: {a: {section: 38us, locks: {b: {section: 11us, times: 3, locks: {c: 1us}}}}}}
  - {name: u, period: 10ms, wcet: 9us, locks: {a: 1us}})");
}

TEST(RtApp, WokenThreadsBecomeEventTasks) {
  const std::string expected = "tasks: [{name: filter, trigger: event, period: 10ms, wcet: 15ms}]";
  for (const char* threads :
       {R"("source": {"resume": "filter", @}, "filter": {"suspend": "filter", "run": 15000})",
        R"("source": {"resume": "filter", @}, "filter": {"run": 15000, "suspend"})",
        R"("source": {"sem_post": "s", "sleep": 10000}, "filter": {"sem_wait": "s", "run": 15000})",
        R"("filter": {"lock": "m", "wait": {"ref": "c", "mutex": "m"}, "unlock": "m", "run": 15000},
           "relay": {"suspend": "", "lock": "m", "signal": "c", "unlock": "m"}, "source": {"resume": "relay", @})"})
    expect_exact_import(threads, expected);
  expect_exact_import(
      R"("source": {"phases": {"p": {"broad": "c", "run": 10, @}, "q": {"loop": 4, "run": 10, @}}},
                         "sink": {"instance": 2, "suspend": "c", "run": 100})",
      R"(tasks:
  - {name: source, period: 10ms, wcet: 10us}
  - {name: sink-0, trigger: event, period: 50ms, wcet: 100us}
  - {name: sink-1, trigger: event, period: 50ms, wcet: 100us})");
}

TEST(RtApp, ThreadsTakeTurnsAtASharedTimer) {
  expect_exact_import(fmt::format(R"("a": {{"run": 10, {}}}, "a": {{"run": 20, {}}})",
                                  format_timer(1000, "tick"), format_timer(3000, "tick")),
                      "tasks: [{name: a, period: 4ms, wcet: 10us}, {name: a1, period: 4ms, wcet: 20us}]");
}

TEST(RtApp, EachChangeOfTheLoadIsFlaggedWithItsCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {R"("t": {"run": 10})", "never sleeps"},
      {R"("t": {"run": 10, "period": 1000})", "without pause"},
      {R"("t": {"suspend", "run": 10})", "rate at which it is woken"},
      {R"("t": {"run": 10, "mem": 1000000, @})", R"("mem" is unknown)"},
      {R"("t": {"iorun": 1000000, @})", R"("iorun" is unknown)"},
      {R"("t": {"fork": "clock", @})", "forks"},
      {R"("t": {"lock": "m", "run": 10, "sleep": 10, "unlock": "m", @})", R"(sleeps while it holds "m")"},
      {R"("t": {"lock": "m", "run": 10, @, "unlock": "m"})", "next release while it holds"},
      {R"("t": {"lock": "a", "lock": "b", "run": 10, "unlock": "a", "run": 10, "unlock": "b", @})",
       "must nest"},
      {R"("t": {"run": 10, "suspend": "tick", "run": 10, @})", R"(waits for condition "tick")"},
      {R"("t": {"suspend": "tick", "run": 10, @})", R"(waits for condition "tick")"},
      {R"("t": {"instance": 2, "run": 10, "barrier": "b", @})", R"(waits for barrier "b")"},
      {R"("t": {"suspend": "tick", "run": 10}, "u": {"resume": "tick", @})", "bursts"},
      {R"("t": {"instance": 2, "sem_wait": "s", "run": 10}, "u": {"sem_post": "s", @})",
       "one of several waiters"},
      {R"("t": {"instance": 2, "run": 10, "timer": {"period": 1000}})", "about every 2ms"},
      {R"("t": {"run": 10, @, "timer": {"ref": "unique2", "period": 1000}})", "different refs"},
      {R"("t": {"run": 5000, @, "run": 10, "timer": {"ref": "unique", "period": 1000}})", "no job has both"},
      {R"("t": {"phases": {"p": {"cpus": [0], "run": 10, @}, "q": {"cpus": [1], "run": 10, @}}})",
       "between CPUs"},
      {R"("t": {"phases": {"p": {"run": 10, @}, "q": {"loop": 9, "run": 10, "sleep": 9990}}})",
       "back to back"},
      {R"("t": {"policy": "SCHED_DEADLINE", "dl-runtime": 100, "dl-period": 10000, "run": 200, @})",
       "throttles"}};
  for (const auto& [threads, cause] : cases) {
    const Import result = import_with_timers(R"("clock": {"run": 10, "resume": "tick", @}, )" + threads);
    EXPECT_TRUE(result.changes_load) << threads;
    EXPECT_THAT(result.notes, Contains(AllOf(testing::StartsWith("t: the load differs"), HasSubstr(cause))));
  }
}

/// The import follows only a few iterations of a loop, and must give what it would by following all.
TEST(RtApp, LoopsImportLikeTheirUnrolledPhases) {
  const std::array<std::string, 9> events{
      R"("run": 100)",    R"("run": 30)",     R"("sleep": 500)",   "@",
      format_timer(4000), R"("resume": "c")", R"("suspend": "c")", R"("lock": "m", "run": 7, "unlock": "m")",
      R"("yield": "")"};
  int exact_count = 0;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random{seed};
    std::string looped = R"("clock": {"run": 1, @})";
    std::string unrolled = looped;
    for (const char* name : {"a", "b"}) {
      std::string looped_phases;
      std::string unrolled_phases;
      for (auto phase_count = 1 + random() % 3; phase_count > 0; --phase_count) {
        std::string body;
        for (auto event_count = 1 + random() % 3; event_count > 0; --event_count)
          body += events.at(random() % events.size()) + ", ";
        const auto loop_count = 1 + random() % 6;
        looped_phases += fmt::format(R"("p": {{{} "loop": {}}}, )", body, loop_count);
        for (auto index = loop_count; index > 0; --index)
          unrolled_phases += fmt::format(R"("p": {{{}}}, )", body);
      }
      const char* loop = random() % 4 == 0 ? "1" : "-1";
      looped += fmt::format(R"(, "{}": {{"loop": {}, "phases": {{{}}}}})", name, loop, looped_phases);
      unrolled += fmt::format(R"(, "{}": {{"loop": {}, "phases": {{{}}}}})", name, loop, unrolled_phases);
    }
    const Import result = import_with_timers(looped);
    EXPECT_EQ(parse(to_yaml(result.set)), result.set) << looped;
    if (result.changes_load) continue;
    ++exact_count;
    EXPECT_EQ(to_yaml(result.set), to_yaml(import_with_timers(unrolled).set)) << looped;
  }
  EXPECT_GT(exact_count, 30);
}

TEST(RtApp, CommandExitsWithOneIfTheLoadDiffersAndStillPrintsTheFile) {
  const Scratch scratch;
  const Outcome outcome = run(
      {TAKT_COMMAND, "import",
       scratch.write("workload.json", R"({"tasks": {"t": {"run": 10, "sleep": 90}, "busy": {"run": 10}}})")});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("busy: the load differs"));
  EXPECT_THAT(parse(outcome.out).tasks, ElementsAre(periodic("t", 10us, 100us)));
}

TEST(RtApp, BadInputIsAnErrorWithItsPosition) {
  EXPECT_THAT(error_from([] { imported(R"("busy": {"run": 10})"); }), HasSubstr("no periodic thread"));
  EXPECT_THAT(error_from([] { imported(R"("t": {"run": "x"})"); }),
              HasSubstr(":1:25: \"run\" is not a whole number"));
  EXPECT_THAT(error_from([] { imported(R"("t": {"timer": 10})"); }),
              HasSubstr(":1:27: \"timer\" must be an object"));
  EXPECT_THAT(error_from([] { imported("\n\"\xe4\": {}"); }), HasSubstr(":2:2: the file is not valid UTF-8"));
}

TEST(RtApp, EveryPackagedExampleImportsOrSaysWhyNot) {
  const std::filesystem::path examples = "/usr/share/doc/rt-app";
  if (!std::filesystem::exists(examples / "examples")) GTEST_SKIP() << "rt-app's examples are not installed";
  int converted = 0;
  for (const auto& file : std::filesystem::recursive_directory_iterator{examples}) {
    if (file.path().extension() != ".json") continue;
    try {
      const TaskSet set = import_rt_app(file.path()).set;
      EXPECT_EQ(parse(to_yaml(set)), set) << file;
      ++converted;
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr("no periodic thread"));
    }
  }
  EXPECT_GE(converted, 12);
  EXPECT_THAT(import_rt_app(examples / "examples/tutorial/example2.json").set.tasks,
              ElementsAre(periodic("thread0", 10ms, 100ms)));
}

}  // namespace
}  // namespace takt::test
