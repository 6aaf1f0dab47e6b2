#include "support/common.hpp"

namespace takt::test {
namespace {

/// Logs each job as "name@milliseconds".
struct Logged {
  explicit Logged(const TaskSet& set) : executor{set} {
    for (const Task& task : set.tasks) {
      executor.on(task.name, [this, name = task.name](Job& job) {
        log += fmt::format("{}@{} ", name, job.release.time_since_epoch() / 1ms);
        if (also) also(name, job);
      });
    }
  }

  Executor executor;
  std::string log;
  std::function<void(const std::string&, Job&)> also;
};

TEST(Step, RunsInThePlansOrderHoweverItIsCut) {
  const TaskSet set = set_of({periodic("slow", 1ms, 4ms), periodic("fast", 100us, 2ms)});
  Logged whole{set};
  Logged cut{set};
  whole.executor.step(6ms);
  for (int i = 0; i < 60; ++i) cut.executor.step(100us);
  EXPECT_EQ(whole.log, "fast@0 slow@0 fast@2 fast@4 slow@4 ");
  EXPECT_EQ(cut.log, whole.log);
  EXPECT_EQ(cut.executor.stop(), whole.executor.stop());
  EXPECT_EQ(whole.executor.report().tasks[1].completed, 3);
}

TEST(Step, RunsHooksOnTheCallingThreadAndThrowsWhatAJobThrew) {
  Logged logged{set_of({periodic("a", 2h, 1h)})};
  logged.executor.on_start("a", [&] { logged.log += "start "; });
  logged.executor.on_stop("a", [&] { logged.log += "stop"; });
  logged.also = [caller = std::this_thread::get_id()](const std::string& /*name*/, Job& job) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    if (job.index == 1) throw std::runtime_error{"fault"};
  };
  EXPECT_THAT(error_from([&] { logged.executor.step(24h); }, Error::Kind::task), HasSubstr("fault"));
  logged.executor.step(24h);
  EXPECT_EQ(logged.log, "start a@0 a@3600000 stop");
}

TEST(Step, FollowsShiftsAndModes) {
  TaskSet set = set_of({periodic("a", 1us, 10ms), periodic("b", 1us, 20ms)});
  set.tasks[0].max_shift = 1ms;
  set.tasks[1].enabled = false;
  Logged logged{set};
  logged.also = [&](const std::string& name, Job& job) {
    job.shift_next(5ms);
    logged.executor.enable("b", name == "a" && job.index == 1);
  };
  logged.executor.step(45ms);
  EXPECT_EQ(logged.log, "a@0 a@11 b@20 a@22 a@33 a@44 ");
}

TEST(Step, ChannelsAgeOnTheSimulatedClockUntilTheExecutorIsDestroyed) {
  Latest<int> initial;
  Latest<int> from_job;
  Latest<int> from_test;
  {
    Executor executor{set_of({periodic("a", 1us, 1s)})};
    std::vector<Duration> ages;
    executor.on("a", [&](Job& job) {
      if (job.index == 1) from_job.write(1);
      if (job.index >= 1) ages.push_back(from_job.sample().age());
    });
    initial.write(1);
    executor.step(1500ms);
    from_test.write(1);
    executor.step(1s);
    EXPECT_THAT(ages, ElementsAre(0s, 1s));
    EXPECT_EQ(initial.sample().age(), 2500ms);
    EXPECT_EQ(from_job.sample().age(), 1500ms);
    EXPECT_EQ(from_test.sample().age(), 1s);
    std::jthread{[] { EXPECT_FALSE(is_time_simulated()); }}.join();
  }
  EXPECT_FALSE(is_time_simulated());
}

TEST(Step, SolverThatWatchesItsBudgetEnds) {
  Executor executor{set_of({periodic("solver", 1ms, 10ms)})};
  int rounds = 0;
  executor.on("solver", [&](Job& job) {
    while (job.budget_left() > 0ns) ++rounds;
  });
  executor.step(20ms);
  EXPECT_EQ(rounds, 200);
}

}  // namespace
}  // namespace takt::test
