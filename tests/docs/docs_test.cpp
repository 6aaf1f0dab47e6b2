// Runs the manual's examples. Each test supplies what its example takes for granted.

#include <dlfcn.h>

#include <takt/gpu.hpp>
#include <takt/place.hpp>
#include <takt/recorder.hpp>
#include <takt/server.hpp>
#include <takt/trace_session.hpp>

#include "linux/file.hpp"
#include "linux/procfs.hpp"
#include "support/common.hpp"
#include "support/gpu_programs.hpp"

namespace takt::test {
namespace {

std::vector<std::string> blocks_in(const std::string& page, const std::string& language) {
  const std::string text = contents(source_path(page));
  const std::string start = "```" + language + '\n';
  std::vector<std::string> blocks;
  for (std::size_t at = text.find(start); at != std::string::npos; at = text.find(start, at)) {
    at += start.size();
    blocks.push_back(text.substr(at, text.find("```", at) - at));
  }
  return blocks;
}

/// In a folder of its own, since the examples write files.
class Docs : public testing::Test {
 protected:
  void SetUp() override { fs::current_path(scratch_.path("")); }
  void TearDown() override { fs::current_path(before_); }

  static TaskSet control_and(const std::string& rest = "") {
    return parse("tasks:\n- {name: control, period: 1ms, wcet: 100us, locks: {state: 10us}}\n" + rest);
  }

  fs::path before_ = fs::current_path();
  Scratch scratch_;
};

TEST_F(Docs, EveryCppBlockIsIncludedHere) {
  const std::string own = contents(source_path("tests/docs/docs_test.cpp"));
  for (const fs::path page : list_folder(source_path("docs"))) {
    for (std::size_t n = blocks_in("docs" / page, "cpp").size(); n > 0; --n)
      EXPECT_THAT(own, HasSubstr(fmt::format("<{}_{}.inc>", page.stem().string(), n)));
  }
}

TEST_F(Docs, ChannelsAndSimulatedTime) {
  using Pose = int;
  std::vector<Pose> driven;
  const auto read_sensors = [] { return 7; };
  const auto drive = [&](Pose pose, TimePoint /*release*/) { driven.push_back(pose); };
  struct {
    Duration time{};
    void advance(Duration step) { time += step; }
  } physics;
  Executor executor{control_and("- {name: estimate, period: 5ms, wcet: 100us}")};
#include <library_1.inc>
#include <library_2.inc>
  EXPECT_THAT(driven, AllOf(testing::SizeIs(physics.time / 1ms), Contains(7)));
}

TEST_F(Docs, LocksAndPools) {
  Executor executor{control_and()};
#include <locks_1.inc>
#include <locks_2.inc>
  executor.step(3ms);
  EXPECT_EQ(executor.report().tasks[0].completed, 3);
}

TEST_F(Docs, Posting) {
  static int saved = 0;
  const auto read_state = [] { return 2; };
  static const auto save = [](int state) { saved += state; };
  Executor executor{control_and("servers: [{name: logging, budget: 1ms, period: 10ms}]")};
#include <servers_1.inc>
  executor.step(3ms);
  EXPECT_EQ(saved, 6);
}

TEST_F(Docs, Recording) {
  const double position = 1;
  const double speed = 2;
  const int mode = 3;
  Executor executor{control_and("servers: [{name: logging, budget: 1ms, period: 10ms}]")};
  Server logging{executor, "logging"};
#include <servers_2.inc>
  executor.step(2ms);
  EXPECT_EQ(recorder.close().written, 4);
}

TEST_F(Docs, Tracing) {
  Executor executor{control_and()};
#include <tracing_1.inc>
  executor.step(1ms);
  EXPECT_TRUE(is_there("out"));
}

TEST_F(Docs, GpuRequests) {
  using cudaStream_t = GpuStream;
  int launches = 0;
  const int frame = 1;
  const int boxes = 10;
  const auto backbone = [&](int count) { launches += count; };
  const auto heads = backbone;
  Executor executor{parse("tasks:\n" + blocks_in("docs/gpu.md", "yaml").at(0))};
  const FakeGpuEnvironment environment{scratch_};
  ASSERT_NE(::dlopen(TAKT_FAKE_CUDA "/libcuda.so.1", RTLD_NOW), nullptr);
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
#include <gpu_1.inc>
#pragma GCC diagnostic pop
  executor.step(1ms);
  EXPECT_EQ(launches, 11);
}

TEST_F(Docs, YamlLoads) {
  for (const char* page : {"README.md", "docs/locks.md", "docs/task-file.md"})
    EXPECT_THAT(parse(blocks_in(page, "yaml").at(0)).tasks, Not(IsEmpty())) << page;
  fs::copy(source_path("configs/samples/robot.yaml"), "arm.yaml");
  const placement::Cluster cluster =
      placement::load_cluster(scratch_.write("cluster.yaml", blocks_in("docs/placement.md", "yaml").at(0)));
  EXPECT_TRUE(place(cluster).jobs.at(1).host);
}

TEST_F(Docs, ShellLinesThatNeedOnlyTheSamplesRun) {
  fs::create_directory_symlink(source_path("configs"), "configs");
  int count = 0;
  for (const std::string& page : list_folder(source_path("docs"))) {
    for (const std::string& block : blocks_in("docs/" + page, "sh")) {
      for (const std::string& line : split(block, '\n')) {
        if (!line.starts_with("takt ") || line.starts_with("takt run") ||
            line.find("configs/") == std::string::npos)
          continue;
        EXPECT_EQ(run({"sh", "-c", "\"$0\"" + line.substr(4), TAKT_COMMAND}).status, 0) << line;
        ++count;
      }
    }
  }
  EXPECT_GE(count, 4);
}

}  // namespace
}  // namespace takt::test
