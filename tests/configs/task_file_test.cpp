#include <nlohmann/json.hpp>

#include "keys.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

std::string errors_in(const std::string& text) {
  return error_from([&] { parse(text, "robot.yaml"); });
}

std::string task_with(const std::string& keys) {
  return "tasks:\n  - {name: a, period: 1ms, wcet: 100us, " + keys + "}\n";
}

constexpr const char* kEveryKey = R"(
platform: {cores: [2, 3], scheduler: fifo, lanes: per-core, latency: 20us, overhead: 4us, priorities: [10, 40], lock_memory: false}
tasks:
  - {name: "a: b", rate: 1kHz, wcet: 200us, deadline: 800us, offset: 1ms, core: 2, lane: bus, lead: 100us, waits: 50us,
     max_shift: 5us, on_miss: catch_up, on_error: stop_task, enabled: false, reclaim: true, flush_to_zero: true,
     stack: 8MiB, work: [100us, 150us]}
  - {name: "null", period: 5ms, wcet: measure, work: 0}
  - {name: e, trigger: event, period: 33ms, jitter: 2ms, timeout: 100ms, wcet: 1ms,
     locks: {state: 20us, map: {section: 100us, times: 2, locks: {state: 10us}}}}
servers:
  - {name: s, budget: 2ms, period: 10ms, core: 3, reclaim: true, queue: 8, on_error: stop_task, stack: 64KiB, locks: {map: 5us},
     load: {rate: 30Hz, work: [1ms, 2ms], response: 20ms}}
chains:
  - {name: c, tasks: [e, "null", "a: b"], deadline: 100ms}
)";

TEST(TaskFile, ReadsEveryKeyAndWritesItBack) {
  TaskSet expected;
  expected.platform = {{2, 3}, std::nullopt, Scheduler::fifo,    Lanes::per_core,
                       20us,   4us,          Priorities{10, 40}, false};
  expected.tasks = {{"a: b", 1ms, 200us, 800us, 1ms, 2, "bus", 100us, 50us, 5us, OnMiss::catch_up,
                     OnError::stop_task, false, true, true, std::size_t{8} << 20, Work{100us, 150us}},
                    {.name = "null", .period = 5ms, .wcet = measure, .work = Work{}},
                    on_events("e", 1ms, 33ms, 2ms)};
  expected.tasks[2].timeout = 100ms;
  expected.tasks[2].locks = {{"state", 20us}, {"map", 100us, 2, {{"state", 10us}}}};
  expected.servers = {{"s",
                       2ms,
                       10ms,
                       3,
                       true,
                       8,
                       OnError::stop_task,
                       64 << 10,
                       ServerLoad{33'333'333ns, Work{1ms, 2ms}, 20ms},
                       {{"map", 5us}}}};
  expected.chains = {{"c", {"e", "null", "a: b"}, 100ms}};
  EXPECT_EQ(parse(kEveryKey), expected);
  EXPECT_EQ(parse(to_yaml(expected)), expected);
}

TEST(TaskFile, DurationsAreReadAsPeopleTypeThem) {
  for (const char* text : {"200us", "200 µs", "200\u03bcs", "200\u00a0us", "0.2ms", ".2 MS", "2e-4 s",
                           "200_000ns", "+200usec"}) {
    EXPECT_EQ(parse_duration(text), 200us) << text;
  }
  EXPECT_EQ(parse_duration("0"), 0ns);
  EXPECT_EQ(parse_duration("4.35s"), 4350ms);
  EXPECT_EQ(parse("tasks: [{name: a, rate: 1 KHz, wcet: 1us}]").tasks[0].period, 1ms);
  for (const char* text :
       {"", "200", "0,2ms", "-1ms", "1 ms s", "inf s", "1e400s", "31 days", "1000h", "0.1ns", "5m", "1Hz"}) {
    EXPECT_THROW(parse_duration(text), Error) << text;
  }
}

TEST(TaskFile, PluralUnitsFractionsAndDigitGroupsAreRead) {
  for (const char* text : {"2000usecs", "2 msecs", "2millis", "2 000 us", "2\u202f000\u00a0000 nsecs",
                           "2'000us", "1/500 s", "1 / 500s", "1/0.5 ms"})
    EXPECT_EQ(parse_duration(text), 2ms) << text;
  for (const char* text :
       {"1/0 s", "1/-2 s", "1/30", "1/s", "20 00us", "1 1/2 s", "2000 000us", "0 100us", "1 0000us"})
    EXPECT_THROW(parse_duration(text), Error) << text;
  for (const char* text : {"16Gi", "16 gi", "16384Mi", "16 777 216 Ki", "17179869184 bytes", "1/64 Ti"})
    EXPECT_EQ(parse_size(text), std::size_t{16} << 30) << text;
  const auto parse_task = [](const std::string& key) {
    return parse("tasks: [{name: a, wcet: 1us, " + key + "}]").tasks[0];
  };
  EXPECT_EQ(parse_task("rate: 1 000 Hz").period, 1ms);
  EXPECT_EQ(parse_task("rate: 30Hz").get_exact_period().get_release_time(30'000), 1000s);
  for (const char* key : {"rate: 30fps", "rate: 30 FPS", "rate: 30/s", "period: 1/30 s", "period: 100/3 ms"})
    EXPECT_EQ(parse_task(key), parse_task("rate: 30Hz")) << key;
  const TaskSet ntsc = set_of({parse_task("rate: 30000/1001 fps")});
  EXPECT_EQ(ntsc.tasks[0].get_exact_period().get_release_time(30'000), 1001s);
  EXPECT_EQ(parse(to_yaml(ntsc)), ntsc);
}

TEST(TaskFile, InvalidUnicodeIsAnErrorWithEncodingAndLine) {
  const auto encode = [](const auto& text, bool is_big_endian) {
    std::string bytes;
    for (const std::uint32_t unit : text) {
      for (std::size_t index = 0; index < sizeof text[0]; ++index)
        bytes += static_cast<char>(unit >> 8 * (is_big_endian ? sizeof text[0] - 1 - index : index));
    }
    return bytes;
  };
  for (const char* invalid : {"\xe4rm", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    EXPECT_THAT(errors_in(std::string{"# \u00e4\r\ntasks:\r  - name: \u00b5"} + invalid),
                HasSubstr("robot.yaml:3:12: the file is not valid UTF-8 (byte 0x"));
  }
  const std::u16string utf16 = u"tasks:\n- {name: \u00e4\U0001F916, period: 1ms, wcet: 1us}\n";
  const std::u32string utf32 = U"tasks:\n- {name: \u00e4\U0001F916, period: 1ms, wcet: 1us}\n";
  for (const bool is_big_endian : {false, true}) {
    for (const std::string& bytes :
         {encode(utf16, is_big_endian), encode(u'\ufeff' + utf16, is_big_endian),
          encode(utf32, is_big_endian), encode(U'\ufeff' + utf32, is_big_endian)}) {
      EXPECT_EQ(parse(bytes).tasks.at(0).name, "\u00e4\U0001F916");
      EXPECT_THAT(errors_in(bytes + '#'), HasSubstr(":3:1: the file is not valid UTF-"));
    }
    EXPECT_THAT(errors_in(encode(utf16 + char16_t{0xd800} + u"a", is_big_endian)),
                HasSubstr(":3:1: the file is not valid UTF-16 (code unit 0xd800)"));
  }
}

TEST(TaskFile, ErrorsInEventsServersAndChainsHaveTheirPlaces) {
  EXPECT_EQ(errors_in(R"(tasks:
  - {name: a, period: 1ms, wcet: 100us, jitter: 1us}
  - {name: b, period: 1ms, wcet: 100us, trigger: event, timeout: 10us}
servers:
  - {name: a, budget: 3ms, period: 2ms, load: {rat: 1Hz, work: 5}}
  - {name: s, period: 2ms, load: 1Hz}
chains:
  - {name: c, tasks: [a, s]}
  - {name: d}
)"),
            R"(robot.yaml:2:49: jitter is for event tasks; add trigger: event, or remove it
robot.yaml:3:66: timeout must be at least the period, which is the least time between events
robot.yaml:5:12: there is already a task named "a"; rename one
robot.yaml:5:23: the budget must be at most the period, since a server is one thread
robot.yaml:5:47: server "a" has no rate in its load; add one, like "rate: 100Hz"
robot.yaml:5:48: unknown key "rat"; did you mean "rate"?
robot.yaml:5:64: "work: 5" has no unit; write 5us or 5ms
robot.yaml:6:5: server "s" has no budget; add its CPU time for each period, like "budget: 2ms"
robot.yaml:6:34: load must be a block of keys, like {rate: 100Hz, work: 1ms}
robot.yaml:8:22: there is no task named "s"; a server has no deadline, so it can't be in a chain
robot.yaml:9:5: chain "d" has no tasks; list them in the order in which the data flows, like "tasks: [sense, act]")");
}

TEST(TaskFile, ErrorsInLocksHaveTheirPlaces) {
  EXPECT_THAT(errors_in(task_with("locks: [a]")),
              HasSubstr("2:48: locks must give each lock's longest section"));
  EXPECT_EQ(errors_in(task_with("locks: {a: 5}")), "robot.yaml:2:52: \"a: 5\" has no unit; write 5us or 5ms");
  EXPECT_THAT(errors_in(task_with("locks: {a: 1ms}")),
              HasSubstr("2:52: lock \"a\" is held for longer than the wcet, 100us"));
  EXPECT_THAT(errors_in(task_with("locks: {a: {times: 2}}")),
              HasSubstr("needs the CPU time of its longest section"));
  EXPECT_THAT(errors_in(task_with("locks: {a: {section: 9us, locks: {a: 1us, b: 10us}}}")),
              AllOf(HasSubstr("2:78: lock \"a\" is taken inside itself"),
                    HasSubstr("2:86: lock \"b\" is held for longer than the section around it")));
  std::string many = "a: 1us";
  for (int lock = 0; lock < 64; ++lock) many += fmt::format(", l{}: 1us", lock);
  EXPECT_THAT(errors_in(task_with("locks: {" + many + "}")), HasSubstr("can name 64 locks"));
}

TEST(TaskFile, AnchorsAndMergeKeysWork) {
  const TaskSet set = parse(R"(
defaults: &slow {rate: 10Hz, wcet: 1ms}
more:
  strict: &strict {<<: *slow, on_miss: stop}
tasks:
  - &first {<<: *slow, name: a, lead: 5us}
  - {period: 5ms, <<: [*strict, *first], name: b}
)");
  EXPECT_EQ(set.tasks[0].period, 100ms);
  EXPECT_EQ(set.tasks[1],
            (Task{.name = "b", .period = 5ms, .wcet = 1ms, .lead = 5us, .on_miss = OnMiss::stop}));
}

TEST(TaskFile, FilesAsEditorsSaveThemGiveTheSameSet) {
  const std::string clean = "tasks:\n  - name: a\n    period: 1ms\n    wcet: 100us\n";
  std::string windows = "\xef\xbb\xbf";
  std::string wide = "\xff\xfe";
  for (const char c : clean) {
    windows += c == '\n' ? "  \r\n" : std::string(1, c);
    wide += std::string{c, '\0'};
  }
  std::string old_mac = "# A comment.\n" + clean;
  std::ranges::replace(old_mac, '\n', '\r');
  const std::string as_json =
      "{\n\t\"tasks\": [\n\t\t{\"name\":\"a\",\"period\":\"1ms\",\"wcet\":\"100us\"}\n\t]\n}";
  for (const std::string& text :
       {windows, old_mac, wide, as_json, "---\n" + clean + "...\n", clean + "---\n", "platform:\n" + clean}) {
    EXPECT_EQ(parse(text), parse(clean)) << text;
  }
}

TEST(TaskFile, AllErrorsComeAtOnceWithPlaceCauseAndFix) {
  EXPECT_EQ(errors_in(R"(platform:
  schedular: fifo
tasks:
  - name: a
    period: 1ms
    wcet: 200
    period: 2ms
  - name: a
    rate: 10Hz
    on_miss: skipp
)"),
            R"(robot.yaml:2:3: unknown key "schedular"; did you mean "scheduler"?
robot.yaml:6:11: "wcet: 200" has no unit; write 200us or 200ms
robot.yaml:7:5: the key "period" is repeated from line 5; remove one
robot.yaml:8:5: task "a" has no wcet; add its CPU time, like "wcet: 200us", or "wcet: measure"
robot.yaml:8:11: there is already a task named "a"; rename one
robot.yaml:10:14: "on_miss: skipp" is not one of skip, catch_up, stop; did you mean skip?)");
}

TEST(TaskFile, DistantChoiceGetsNoSuggestion) {
  EXPECT_THAT(errors_in(task_with("on_miss: restart")),
              testing::EndsWith("is not one of skip, catch_up, stop"));
}

TEST(TaskFile, NothingIsSilentlyIgnored) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "the file is empty"},
      {"- a", "block of keys"},
      {"tasks: []", "no tasks"},
      {"tasks: {a: 1}", "must be a list"},
      {"tasks: [a]", "a task must be"},
      {"tasks: [", "not valid YAML"},
      {", a", "comma"},
      {"```yaml\n" + task_with("") + "```", "Markdown"},
      {"tasks:\n  - name:\u00a0a\n    period: 1ms", "no-break"},
      {"tasks:\n\t- name: a", "not tabs"},
      {"platfrom: &p {cores: 2}\n" + task_with(""), "did you mean \"platform\""},
      {task_with("") + "---\n" + task_with(""), "second document"},
      {task_with("colour: red"), "unknown key \"colour\""},
      {task_with("lead:5us"), "space after the colon"},
      {task_with("rate: 1kHz"), "either a period or a rate"},
      {task_with("deadline: "), "has no value"},
      {task_with("deadline: 0"), "more than 0"},
      {task_with("deadline: !secret 1ms"), "tag"},
      {task_with("work: [2ms, 1ms]"), "swap"},
      {task_with("core: 1.5"), "whole number"},
      {task_with("enabled: maybe"), "true or false"},
      {task_with("stack: 4096"), "needs a unit"},
      {task_with("max_shift: 600us"), "half the period"},
      {task_with("<<: 3"), "merges blocks"},
      {"platform: {cores: 0}\n" + task_with(""), "write [0]"},
      {"platform: {cores: [1, 1]}\n" + task_with(""), "listed twice"},
      {"platform: {cores: [1]}\n" + task_with("core: 2"), "not in platform.cores"},
      {task_with("lane: x, core: 1") + "  - {name: b, period: 1ms, wcet: 1us, lane: x, core: 2}",
       "a lane has one core"},
      {task_with("lane: x") + "  - {name: b, period: 1ms, wcet: measure, lane: x}",
       "all of its tasks or none"}};
  for (const auto& [text, cause] : cases) {
    EXPECT_THAT(errors_in(text),
                AllOf(testing::ContainsRegex("^robot.yaml:[0-9]+:[0-9]+: "), HasSubstr(cause)))
        << text;
  }
}

TEST(TaskFile, LimitsAreStatedInTheRefusal) {
  std::string bomb = "a0: &a0 [x, x, x, x, x, x, x, x]\n";
  for (int i = 1; i < 20; ++i)
    bomb += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}, *a{1}, *a{1}]\n", i, i - 1);
  std::string many = "one: &t {name: a, period: 1ms, wcet: 1us}\ntasks:\n";
  for (std::size_t i = 0; i <= kMostTasks; ++i) many += "- *t\n";
  EXPECT_THAT(errors_in(bomb), HasSubstr("more than 2000000 values"));
  EXPECT_THAT(errors_in(many), HasSubstr("the limit is 20000"));
  EXPECT_THAT(errors_in("tasks: &t [*t]"), HasSubstr("inside the value"));
  EXPECT_THAT(errors_in(std::string(40, '[') + std::string(40, ']')), HasSubstr("32 deep"));
  EXPECT_THAT(errors_in(std::string(1 << 20, '[')), HasSubstr("32 deep"));
  EXPECT_THAT(error_from([] { load("/dev/zero"); }), HasSubstr("4 MiB"));
  EXPECT_THAT(error_from([] { load("/"); }), HasSubstr("directory"));
  EXPECT_THAT(error_from([] { load("/no/such.yaml"); }), HasSubstr("No such file"));
}

TEST(Schema, HasExactlyTheLoadersKeys) {
  const auto schema = nlohmann::json::parse(contents(source_path("configs/task-file.schema.json")));
  const auto expect_same = [](const nlohmann::json& described, const auto& keys) {
    EXPECT_EQ(described.size(), keys.size() + 1);  // With the merge key.
    for (const auto& key : keys) EXPECT_TRUE(described.contains(key.name)) << key.name;
  };
  expect_same(schema["properties"]["platform"]["properties"], platform_keys());
  expect_same(schema["definitions"]["task"]["properties"], task_keys());
  expect_same(schema["definitions"]["server"]["properties"], server_keys());
  expect_same(schema["definitions"]["server"]["properties"]["load"]["properties"], load_keys());
  expect_same(schema["definitions"]["task"]["properties"]["gpu"]["properties"], gpu_keys());
  expect_same(schema["properties"]["platform"]["properties"]["gpu"]["properties"], gpu_platform_keys());
  expect_same(schema["definitions"]["chain"]["properties"], chain_keys());
  expect_same(schema["definitions"]["section"]["properties"], section_keys());
}

TEST(Schema, AcceptsTheSamplesAndRefusesABareNumber) {
  const auto validate_with_schema = [](const std::string& file) {
    const std::string script = R"py(import json, sys, jsonschema, yaml
jsonschema.validate(yaml.safe_load(open(sys.argv[2], 'rb')), json.load(open(sys.argv[1], 'rb'))))py";
    return run({"/usr/bin/python3", "-c", script, source_path("configs/task-file.schema.json"), file});
  };
  if (run({"sh", "-c", "/usr/bin/python3 -c 'import jsonschema, yaml'"}).status != 0)
    GTEST_SKIP() << "needs python3-jsonschema and python3-yaml";
  const Scratch scratch;
  for (const auto& file : std::filesystem::directory_iterator{source_path("configs/samples")}) {
    if (file.is_directory()) continue;
    EXPECT_EQ(validate_with_schema(file.path()).err, "") << file;
  }
  EXPECT_EQ(validate_with_schema(scratch.write("all.yaml", kEveryKey)).err, "");
  const std::string units =
      "tasks: [{name: a, rate: 30fps, wcet: 1 000 usecs, deadline: 1/30 s, stack: 1Mi}]";
  EXPECT_EQ(validate_with_schema(scratch.write("units.yaml", units)).err, "");
  EXPECT_THAT(validate_with_schema(scratch.write("bad.yaml", task_with("lead: 200"))).err,
              HasSubstr("ValidationError"));
}

}  // namespace
}  // namespace takt::test
