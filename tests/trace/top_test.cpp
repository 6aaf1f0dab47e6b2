#include <nlohmann/json.hpp>
#include <unistd.h>

#include <takt/top.hpp>

#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

/// An executor of that many tasks, running in this process.
class Watched {
 public:
  explicit Watched(int count, const std::string& first = "task000") : executor_{tasks(count, first)} {
    bind_stand_ins(executor_);
    executor_.start();
    EXPECT_TRUE(eventually([&] { return executor_.report().tasks.back().completed > 1; }));
  }

  Report stop() { return executor_.stop(); }

 private:
  static TaskSet tasks(int count, const std::string& first) {
    TaskSet set = set_of({}, Scheduler::none);
    for (int i = 0; i < count; ++i)
      set.tasks.push_back(periodic(i == 0 ? first : fmt::format("task{:03}", i), 20us, 50ms));
    set.tasks[0].locks = {{"state", 5us}};
    set.servers = {loaded("soft", 1ms, 10ms, 10ms, 10us)};
    return set;
  }

  Executor executor_;
};

std::vector<ExecutorStatus> own_of(std::vector<ExecutorStatus> all) {
  std::erase_if(all, [](const ExecutorStatus& status) { return status.process != ::getpid(); });
  return all;
}

TEST(Top, FollowsAnExecutorUntilItStops) {
  Watched watched{3};
  Top top;
  const ExecutorStatus first = own_of(top.sample()).at(0);
  ASSERT_EQ(first.tasks.size(), 3);
  EXPECT_EQ(first.tasks[1].counts.name, "task001");
  EXPECT_EQ(first.servers.at(0).budget, 1ms);
  EXPECT_GT(first.locks.at(0).taken, 0);
  std::uint64_t later = 0;
  EXPECT_TRUE(eventually([&] {
    return (later = own_of(top.sample()).at(0).tasks[0].counts.completed) > first.tasks[0].counts.completed;
  }));
  EXPECT_LE(later, watched.stop().tasks[0].completed);
  EXPECT_THAT(own_of(top.sample()), IsEmpty());
}

TEST(Top, CommandGivesOneSampleWithNamesAsText) {
  const Watched watched{3, R"(a "b" \c)"};
  const auto sample = nlohmann::json::parse(run({TAKT_COMMAND, "top", "--json"}).out)["executors"];
  const auto own =
      std::ranges::find_if(sample, [](const auto& executor) { return executor["pid"] == ::getpid(); });
  ASSERT_NE(own, sample.end());
  EXPECT_EQ((*own)["tasks"][0]["name"], R"(a "b" \c)");
  EXPECT_THAT(run({TAKT_COMMAND, "top", "--prometheus"}).out,
              AllOf(HasSubstr("# TYPE takt_task_missed_total counter"), HasSubstr(R"(task="a \"b\" \\c")")));
}

TEST(Top, PrometheusCountsExecutorsEvenIfThereIsNone) {
  EXPECT_EQ(to_prometheus({}), "# TYPE takt_executors gauge\ntakt_executors 0\n");
}

TEST(Top, PrometheusSeriesAreUniqueAndSurviveARestart) {
  const auto make_status = [](int process, const std::string& second_task, int core) {
    return ExecutorStatus{.process = process,
                          .program = "robot",
                          .run = std::to_string(7 * process),
                          .tasks = {{.counts = {.name = "control", .core = core}, .deadline = core * 1ms},
                                    {.counts = {.name = second_task, .core = core}}}};
  };
  const auto parse_samples = [](const std::vector<ExecutorStatus>& executors) {
    std::map<std::string, std::string> samples;
    std::istringstream lines{to_prometheus(executors)};
    for (std::string line; std::getline(lines, line);) {
      if (line.starts_with('#') || line.starts_with("takt_executor_process_id")) continue;
      EXPECT_TRUE(samples.emplace(line.substr(0, line.rfind(' ')), line.substr(line.rfind(' '))).second)
          << line;
    }
    return samples;
  };
  const auto before =
      parse_samples({make_status(10, "arm", 1), make_status(11, "arm", 2), make_status(12, "leg", 3)});
  EXPECT_EQ(before.at("takt_executors"), " 3");
  EXPECT_EQ(parse_samples({make_status(11, "arm", 2), make_status(20, "leg", 3), make_status(21, "arm", 1)}),
            before);
}

TEST(Top, AnotherUserSeesNothing) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const Watched watched{3};
  const Scratch scratch;
  std::filesystem::permissions(scratch.path(""), std::filesystem::perms::others_exec,
                               std::filesystem::perm_options::add);
  std::filesystem::copy(TAKT_COMMAND, scratch.path("takt"));
  const Outcome outcome = run(
      {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", scratch.path("takt"), "top", "--json"});
  EXPECT_EQ(nlohmann::json::parse(outcome.out)["executors"].size(), 0) << outcome.err;
}

class InTerminal : public testing::TestWithParam<std::tuple<int, int>> {
 protected:
  void SetUp() override {
    if (!is_installed("tmux")) GTEST_SKIP() << "tmux is not installed";
  }
  void TearDown() override { tmux({"kill-server"}); }

  Outcome tmux(std::vector<std::string> words) {
    words.insert(words.begin(), {"tmux", "-f", "/dev/null", "-S", scratch_.path("socket")});
    return run(std::move(words));
  }

  bool shows(const std::string& text) {
    return eventually(
        [&] { return (screen_ = tmux({"capture-pane", "-p"}).out).find(text) != std::string::npos; });
  }

  Scratch scratch_;
  std::string screen_;
};

TEST_P(InTerminal, FitsScrollsAndQuits) {
  const auto [tasks, columns] = GetParam();
  const Watched watched{tasks};
  ASSERT_EQ(
      tmux({"new-session", "-d", "-x", std::to_string(columns), "-y", "24", TAKT_COMMAND, "top"}).status, 0);
  ASSERT_TRUE(shows("q quits")) << screen_;
  // A line that wrapped would have pushed the first one off the screen.
  EXPECT_THAT(screen_.substr(0, screen_.find('\n')), HasSubstr(std::to_string(::getpid()))) << screen_;
  EXPECT_THAT(screen_, AllOf(HasSubstr("soft"), HasSubstr("state"), HasSubstr("slack")));
  EXPECT_EQ(screen_.find("p99") != std::string::npos, columns > 100) << screen_;
  tmux({"send-keys", "-N", "12", "NPage"});
  EXPECT_TRUE(shows(tasks > 24 ? "-210 of 210" : "task002")) << screen_;
  EXPECT_EQ(screen_.find("soft") == std::string::npos, tasks > 24) << screen_;
  tmux({"send-keys", "q"});
  EXPECT_TRUE(eventually([&] { return tmux({"has-session"}).status != 0; }));
}

INSTANTIATE_TEST_SUITE_P(Top, InTerminal,
                         testing::Combine(testing::Values(3, 200), testing::Values(40, 160)));

}  // namespace
}  // namespace takt::test
