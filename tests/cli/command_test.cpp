#include <nlohmann/json.hpp>

#include <csignal>

#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

using nlohmann::json;

class Command : public testing::Test {
 protected:
  static Outcome takt(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), TAKT_COMMAND);
    return run(std::move(arguments));
  }

  Scratch scratch_;
  std::string robot_ = source_path("configs/samples/robot.yaml");
  std::string overloaded_ = scratch_.write(
      "over.yaml", "tasks: [{name: a, period: 10ms, wcet: 7ms}, {name: b, period: 10ms, wcet: 7ms}]");
};

TEST_F(Command, AnalyzePrintsTheFixedJson) {
  const Outcome outcome = takt({"analyze", robot_, "--json", "--ideal"});
  EXPECT_EQ(outcome.status, 0);
  const json result = json::parse(outcome.out);
  EXPECT_EQ(result["verdict"], "schedulable");
  EXPECT_EQ(result["scheduler"], "deadline");
  EXPECT_NEAR(result["cores"][0]["utilization"], 0.6, 1e-9);
  EXPECT_EQ(result["tasks"][0]["name"], "control");
  EXPECT_EQ(result["tasks"][0]["lane"], "control");
  EXPECT_EQ(result["tasks"][0]["core"], 0);
  EXPECT_EQ(result["tasks"][0]["response_ns"], 200'000);
}

TEST_F(Command, FailingSetGetsCauseWayOutAndStatusOne) {
  const Outcome outcome = takt({"analyze", overloaded_});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("unschedulable"), HasSubstr("core 0: in an interval"),
                                 HasSubstr("use 2 cores")));
  EXPECT_EQ(json::parse(takt({"analyze", overloaded_, "--json"}).out)["tasks"][0]["response_ns"], nullptr);
}

TEST_F(Command, BadInputGetsStatusTwoAndNoResult) {
  const std::string bad = scratch_.write("bad.yaml", "tasks:\n  - {name: a, period: 1ms, wcet: 200}\n");
  const std::vector<std::vector<std::string>> calls{{"analyze", bad},
                                                    {"run", bad},
                                                    {"simulate", bad},
                                                    {"import", bad},
                                                    {},
                                                    {"analyze"},
                                                    {"analyse", robot_},
                                                    {"run", robot_, "--for", "10"},
                                                    {"run", robot_, "--for", "0"},
                                                    {"run", robot_, "--scheduler", "edf"},
                                                    {"simulate", robot_, "--policy", "lottery"},
                                                    {"analyze", robot_, "--html", "/no/such/folder/x.html"},
                                                    {"cores", "reserve", "999"},
                                                    {"cores", "reserve"}};
  for (const auto& call : calls) {
    const Outcome outcome = takt(call);
    EXPECT_EQ(outcome.status, 2) << testing::PrintToString(call);
    EXPECT_EQ(outcome.out, "");
    EXPECT_NE(outcome.err, "");
  }
  EXPECT_EQ(takt({"analyze", bad}).err, bad + ":2:34: \"wcet: 200\" has no unit; write 200us or 200ms\n");
}

TEST_F(Command, SlipsOnTheCommandLineAreNamed) {
  EXPECT_THAT(takt({"analyse", robot_}).err, HasSubstr("\"analyse\" is no subcommand"));
  EXPECT_THAT(takt({"gpu", "stats"}).err, HasSubstr("\"stats\" is no subcommand"));
  EXPECT_THAT(takt({"doctor", "--cores", "0,998-999"}).err, HasSubstr("no core 998"));
  for (const char* list : {"3-1", "1-", "x", "0-99999999"})
    EXPECT_THAT(takt({"doctor", "--cores", list}).err, HasSubstr("a rising range")) << list;
  EXPECT_THAT(takt({"profile", "--history", "--scaling", "true"}).err, HasSubstr("exclude each other"));
}

TEST_F(Command, PageNeverReplacesTheTaskFile) {
  const std::string before = contents(overloaded_);
  EXPECT_EQ(takt({"analyze", overloaded_, "--html", overloaded_}).status, 2);
  EXPECT_EQ(contents(overloaded_), before);
  EXPECT_EQ(takt({"simulate", overloaded_, "--html", scratch_.path("out.html")}).status, 0);
  EXPECT_THAT(contents(scratch_.path("out.html")), HasSubstr("<canvas"));
}

TEST_F(Command, SimulateRunsSchedulableOrNot) {
  const json result = json::parse(takt({"simulate", robot_, "--for", "1s", "--json"}).out);
  EXPECT_EQ(result["duration_ns"], 1'000'000'000);
  EXPECT_EQ(result["tasks"][0]["completed"], 1000);
  EXPECT_FALSE(result.contains("cpu_ns"));
  EXPECT_NE(takt({"simulate", robot_, "--seed", "2"}).out, takt({"simulate", robot_}).out);
  EXPECT_EQ(takt({"simulate", overloaded_}).status, 0);
  EXPECT_EQ(takt({"simulate", overloaded_, "--fail-on-miss"}).status, 1);
}

TEST_F(Command, SimulateComparesPoliciesAndSweeps) {
  EXPECT_EQ(json::parse(takt({"simulate", robot_, "--policy", "--json"}).out)["policies"].size(), 4);
  EXPECT_EQ(
      json::parse(takt({"simulate", "--policy", "edf,rr", robot_, "--json"}).out)["policies"][1]["policy"],
      "rr");
  EXPECT_GT(json::parse(takt({"simulate", robot_, "--policy", "fcfs", "--json"}).out)["tasks"][0]["missed"],
            0);
  EXPECT_THAT(takt({"simulate", robot_, "--sweep", "--for", "1s"}).out, HasSubstr("the curve turns here"));
}

TEST_F(Command, RunRefusesAnUnschedulableSetUnlessForced) {
  const Outcome refused = takt({"run", overloaded_, "--for", "100ms", "--scheduler", "none"});
  EXPECT_EQ(refused.status, 1);
  EXPECT_THAT(refused.err, HasSubstr("core 0"));
  const std::string late = scratch_.write("late.yaml", "tasks: [{name: a, period: 10ms, wcet: 15ms}]");
  const Outcome forced =
      takt({"run", late, "--for", "100ms", "--scheduler", "none", "--force", "--fail-on-miss", "--json"});
  EXPECT_EQ(forced.status, 1);
  EXPECT_EQ(json::parse(forced.out)["tasks"][0]["released"], 10);
}

TEST_F(Command, SignalEndsARunWithItsReport) {
  for (const int signal : {SIGINT, SIGTERM}) {
    Process process{{TAKT_COMMAND, "run", robot_, "--scheduler", "none", "--json"}};
    ASSERT_TRUE(eventually([&] { return !process.errors_so_far().empty(); }));
    const Outcome outcome = process.stop(signal);
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(json::parse(outcome.out)["scheduler"], "none");
  }
}

TEST_F(Command, MissingCoreIsTheMachinesRefusal) {
  const Outcome outcome =
      takt({"run", scratch_.write("far.yaml", "tasks: [{name: a, period: 1s, wcet: 1ms, core: 1000}]")});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("no core 1000"));
}

TEST_F(Command, MeasuredRunEndsWithLinesToPaste) {
  const std::string file =
      scratch_.write("new.yaml", "tasks: [{name: \"it's\", period: 10ms, wcet: measure, work: 1ms}]");
  EXPECT_EQ(takt({"analyze", file}).status, 1);
  const std::string out = takt({"run", file, "--for", "100ms", "--scheduler", "none"}).out;
  const Task pasted = parse("tasks:\n" + out.substr(out.find("  - name")) + "    period: 10ms\n").tasks.at(0);
  EXPECT_EQ(pasted.name, "it's");
  EXPECT_GT(pasted.wcet, 1200us);
}

TEST_F(Command, ImportPrintsAFileThatAnalyzeReads) {
  const Outcome outcome =
      takt({"import",
            scratch_.write("w.json",
                           R"({"tasks": {"t": {"run": 10, "priority": 1, "timer": {"period": 1000}}}})")});
  EXPECT_THAT(outcome.err, HasSubstr("priority"));
  EXPECT_EQ(takt({"analyze", scratch_.write("t.yaml", outcome.out)}).status, 0);
}

}  // namespace
}  // namespace takt::test
