#include "linux/file.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

using testing::ContainsRegex;

class Example : public testing::Test {
 protected:
  void SetUp() override {
    if (run({TAKT_COMMAND, "run", source_path("configs/samples/robot.yaml"), "--for", "1ms"}).status == 3)
      GTEST_SKIP() << "this user may not use a real-time scheduler";
  }
};

TEST_F(Example, WholeRobotRunsAndExplainsItsPlantedMiss) {
  const Scratch scratch;
  const Outcome outcome =
      run({TAKT_EXAMPLES "/robot", source_path("examples/robot/robot.yaml"), scratch.path("out"), "1500ms"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(ContainsRegex("\nbumper +[0-9]+ +[1-9]"),
                                 ContainsRegex("\ntelemetry +[0-9]+ +[1-9]"), HasSubstr("own work")));
  EXPECT_THAT(outcome.err, HasSubstr("batch work: "));
  EXPECT_THAT(contents(scratch.path("out/run.mcap")), HasSubstr("bumps at"));
}

TEST_F(Example, TaskTakesItsInputFromDds) {
  if (!is_there(TAKT_EXAMPLES "/dds")) GTEST_SKIP() << "Cyclone DDS is not installed";
  const Outcome outcome = run({TAKT_EXAMPLES "/dds"});
  EXPECT_THAT(outcome.out, HasSubstr("the last speed was 5\n")) << outcome.err;
}

TEST_F(Example, ReadmesProgramRuns) {
  const std::string readme = contents(source_path("README.md"));
  EXPECT_THAT(readme, HasSubstr("```cpp\n" + contents(source_path("examples/first.cpp")) + "```"));
  const std::string program = TAKT_EXAMPLES "/first";
  EXPECT_THAT(run({"env", "-C", source_path(""), program}).out, ContainsRegex("\nplan +[0-9]+ +60 "));
}

}  // namespace
}  // namespace takt::test
