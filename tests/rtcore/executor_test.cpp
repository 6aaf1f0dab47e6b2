// These run ordinary threads on any machine, so they assert what happens and never when.

#include <pthread.h>

#include <csignal>
#include <limits>
#include <mutex>

#include "support/common.hpp"

namespace takt::test {
namespace {

/// With deadlines so long that a busy machine misses none.
TaskSet relaxed(const std::vector<std::string>& names, Duration period = 2ms) {
  TaskSet set = set_of({}, Scheduler::none);
  for (const std::string& name : names) set.tasks.push_back(periodic(name, 10us, period, 1min));
  return set;
}

std::string thread_name() {
  std::array<char, 16> name{};
  pthread_getname_np(pthread_self(), name.data(), name.size());
  return name.data();
}

TEST(Executor, ReleasesLieOnTheGridAndAllAreRun) {
  TaskSet set = relaxed({"a", "b"});
  set.tasks[1].offset = 1500us;
  Executor executor{set};
  std::vector<TimePoint> releases;
  TimePoint first_of_b;
  executor.on("a", [&](Job& job) { releases.push_back(job.release); });
  executor.on("b", [&, move_only = std::unique_lock<std::mutex>{}](const Job& job) {
    first_of_b = job.index == 0 ? job.release : first_of_b;
  });
  const Report report = executor.run_for(21ms);
  ASSERT_EQ(releases.size(), 11);
  for (std::size_t n = 0; n < releases.size(); ++n) EXPECT_EQ(releases[n] - releases[0], n * 2ms);
  EXPECT_EQ(first_of_b - releases[0], 1500us);
  EXPECT_EQ(report.duration, 21ms);
  EXPECT_EQ(report.tasks[1].released, 10);
  EXPECT_EQ(report.tasks[1].completed, 10);
}

TEST(Executor, BindingMistakesAreErrorsBeforeAnythingStarts) {
  Executor executor{relaxed({"a", "b"})};
  bool started = false;
  executor.on("a", [] {});
  executor.on_start("a", [&] { started = true; });
  EXPECT_THAT(error_from([&] { executor.on("c", [] {}); }), HasSubstr("no task named \"c\""));
  EXPECT_THAT(error_from([&] { executor.on("a", [] {}); }), HasSubstr("already bound"));
  EXPECT_THAT(error_from([&] { executor.start(); }), HasSubstr("no function is bound to \"b\""));
  EXPECT_FALSE(started);
  EXPECT_THAT(error_from([] { Executor{set_of({periodic("a", 1ms, 0ms)})}; }), HasSubstr("period"));
}

TEST(Executor, LaneRunsItsTasksInOrderOnOneNamedThreadBetweenTheHooks) {
  TaskSet set = relaxed({"read", "write"}, 10s);
  for (Task& task : set.tasks) task.lane = "bus";
  Executor executor{set};
  std::vector<std::string> events;
  std::vector<std::thread::id> threads;
  for (const std::string name : {"read", "write"}) {
    const auto note = [&](const std::string& event) {
      events.push_back(event);
      threads.push_back(std::this_thread::get_id());
    };
    executor.on_start(name, [=] { note("start " + name); });
    executor.on(name, [=] { note(name + " on " + thread_name()); });
    executor.on_stop(name, [=] { note("stop " + name); });
  }
  executor.run_for(1ms);
  EXPECT_THAT(events, ElementsAre("start read", "start write", "read on bus", "write on bus", "stop write",
                                  "stop read"));
  EXPECT_THAT(threads, testing::Each(AllOf(threads[0], Not(std::this_thread::get_id()))));
}

TEST(Executor, ThrowStopsInOrderAndReachesTheCaller) {
  Executor executor{relaxed({"faulty", "other"})};
  std::atomic<int> stopped = 0;
  executor.on("faulty", [] { throw std::out_of_range{"joint 7"}; });
  executor.on("other", [] {});
  for (const char* name : {"faulty", "other"}) executor.on_stop(name, [&] { ++stopped; });
  try {
    executor.run();
    FAIL();
  } catch (const Error& error) {
    EXPECT_STREQ(error.what(), "task \"faulty\" threw: joint 7");
    EXPECT_THROW(std::rethrow_if_nested(error), std::out_of_range);
  }
  EXPECT_EQ(stopped, 2);
  EXPECT_EQ(executor.report().tasks[0].unfinished, 1);
  expect_all_accounted_for(executor.report());
}

TEST(Executor, StopTaskLetsTheOthersGoOn) {
  TaskSet set = relaxed({"planner", "loop"});
  set.tasks[0].on_error = OnError::stop_task;
  Executor executor{set};
  std::atomic<bool> planner_stopped = false;
  executor.on("planner", [] { throw std::runtime_error{"no path"}; });
  executor.on_stop("planner", [&] { planner_stopped = true; });
  executor.on("loop", [&](Job& job) {
    if (planner_stopped && job.index > 10) executor.request_stop();
  });
  const Report report = executor.run();
  EXPECT_EQ(report.tasks[0].released, 1);
  EXPECT_GT(report.tasks[1].completed, 10);
  EXPECT_THAT(report.notes, Contains(HasSubstr("no path")));
}

TEST(Executor, RunEndsWhenErrorsHaveStoppedEveryTask) {
  TaskSet set = relaxed({"a"});
  set.tasks[0].on_error = OnError::stop_task;
  Executor executor{set};
  executor.on("a", [] { throw std::runtime_error{"no path"}; });
  EXPECT_THAT(executor.run().notes, Contains(HasSubstr("no path")));
}

TEST(Executor, ThrowInOnStartRunsNoJobAndStopsWhatStarted) {
  Executor executor{relaxed({"good", "bad"})};
  std::atomic<int> jobs = 0;
  std::vector<std::string> stopped;
  for (const char* name : {"good", "bad"}) {
    executor.on(name, [&] { ++jobs; });
    executor.on_stop(name, [&, name] { stopped.emplace_back(name); });
  }
  executor.on_start("bad", [] { throw std::runtime_error{"no device"}; });
  EXPECT_THAT(error_from([&] { executor.start(); }, Error::Kind::task), HasSubstr("no device"));
  EXPECT_EQ(jobs, 0);
  EXPECT_THAT(stopped, ElementsAre("good"));
}

TEST(Executor, CountsCanBeReadWhileItRunsAndItCanRunAgain) {
  Executor executor{relaxed({"a"})};
  executor.on("a", [] {});
  executor.start();
  EXPECT_TRUE(eventually([&] { return executor.report().tasks[0].completed > 5; }));
  EXPECT_THAT(executor.report().tasks[0].response.histogram, Not(IsEmpty()));
  EXPECT_THAT(error_from([&] { executor.start(); }), HasSubstr("while tasks run"));
  std::thread other{[&] { executor.stop(); }};
  expect_all_accounted_for(executor.wait());
  other.join();
  executor.stop();
  EXPECT_EQ(executor.run_for(4ms).tasks[0].completed, 2);
}

TEST(Executor, JobCanStopItsOwnExecutor) {
  Executor executor{relaxed({"a"})};
  executor.on("a", [&] { executor.stop(); });
  EXPECT_EQ(executor.run().tasks[0].completed, 1);
}

TEST(Executor, HungJobIsReportedAndStopStillReturns) {
  static std::atomic<bool> freed;  // The job outlives the test's own variables.
  freed = false;
  Executor executor{set_of({periodic("hangs", 10us, 5ms)}, Scheduler::none), {.stop_timeout = 20ms}};
  std::atomic<bool> running = false;
  std::atomic<bool> noticed = false;
  executor.on("hangs", [&] {
    running = true;
    while (!freed) std::this_thread::sleep_for(1ms);
  });
  executor.on_miss([&](const Miss& miss) {
    noticed = miss.task == "hangs" && miss.unfinished && thread_name() == "takt-monitor";
  });
  std::atomic<bool> stopped = false;
  executor.on_stop("hangs", [&] { stopped = true; });
  executor.start();
  EXPECT_TRUE(eventually([&] { return running && noticed; }));
  const Report report = executor.stop();
  EXPECT_THAT((std::array{report.tasks[0].missed, report.tasks[0].unfinished}), ElementsAre(1, 1));
  EXPECT_THAT(report.notes, Contains(HasSubstr("did not return")));
  EXPECT_THAT(error_from([&] { executor.start(); }), HasSubstr("hangs"));
  freed = true;
  // Binding is allowed again once the job has returned.
  EXPECT_TRUE(eventually(
      [&] { return error_from([&] { executor.on_start("hangs", [] {}); }) == "nothing was thrown"; }));
  EXPECT_FALSE(stopped);
}

TEST(Executor, OnMissStopEndsTheRunWhileTheJobIsStillLate) {
  TaskSet set = set_of({periodic("strict", 10us, 5ms)}, Scheduler::none);
  set.tasks[0].on_miss = OnMiss::stop;
  Executor executor{set};
  executor.on("strict", [](Job& job) {
    while (!job.cancelled()) std::this_thread::sleep_for(1ms);
  });
  const TaskReport task = executor.run().tasks[0];
  EXPECT_THAT((std::array{task.missed, task.completed, task.unfinished}), ElementsAre(1, 0, 1));
}

Executor* signalled = nullptr;

TEST(Executor, RequestStopWorksInASignalHandlerAndLanesBlockSignals) {
  Executor executor{relaxed({"a"})};
  std::atomic<int> blocked = -1;
  executor.on("a", [&] {
    sigset_t mask{};
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    blocked = sigismember(&mask, SIGINT) + sigismember(&mask, SIGUSR1) + 4 * sigismember(&mask, SIGSEGV);
  });
  const auto handlers = [] {
    std::vector<void (*)(int)> all;
    for (int signal = 1; signal < 32; ++signal) {
      struct sigaction action{};
      sigaction(signal, nullptr, &action);
      all.push_back(action.sa_handler);
    }
    return all;
  };
  const auto before = handlers();
  executor.start();
  ASSERT_TRUE(eventually([&] { return blocked >= 0; }));
  EXPECT_EQ(blocked, 2);
  EXPECT_EQ(handlers(), before);
  signalled = &executor;
  std::signal(SIGUSR1, [](int) { signalled->request_stop(); });
  std::raise(SIGUSR1);
  EXPECT_GT(executor.wait().tasks[0].completed, 0);
  std::signal(SIGUSR1, SIG_DFL);
}

TEST(Executor, TaskGetsItsStackAndFlushToZeroAlone) {
  TaskSet set = relaxed({"flushes", "exact"}, 10s);
  for (Task& task : set.tasks) task.lane = "shared";
  set.tasks[0].flush_to_zero = true;
  set.tasks[1].stack = std::size_t{32} << 20;
  Executor executor{set};
  const volatile double least = std::numeric_limits<double>::min();
  double flushed = 1;
  double exact = 0;
  std::size_t stack = 0;
  executor.on("flushes", [&] { flushed = least / 4; });
  executor.on("exact", [&] {
    exact = least / 4;
    pthread_attr_t attributes{};
    pthread_getattr_np(pthread_self(), &attributes);
    pthread_attr_getstacksize(&attributes, &stack);
    pthread_attr_destroy(&attributes);
  });
  executor.run_for(1ms);
  EXPECT_EQ(flushed, 0);
  EXPECT_GT(exact, 0);
  EXPECT_GE(stack, set.tasks[1].stack);
}

TEST(Executor, ReportsAnUndeclaredSleepButNotADeclaredOne) {
  TaskSet set = relaxed({"declares", "computes", "sleeps"}, 20ms);
  for (Task& task : set.tasks) task.lane = "shared";
  set.tasks[0].waits = 1ms;
  Executor executor{set};
  for (const char* name : {"declares", "sleeps"}) executor.on(name, [] { std::this_thread::sleep_for(1ms); });
  executor.on("computes", [](Job& job) {
    while (job.budget_left() > 0ns) {
    }
  });
  const Report report = executor.run_for(60ms);
  EXPECT_EQ(report.tasks[0].undeclared_sleeps, 0);
  EXPECT_GE(report.tasks[2].undeclared_sleeps, 1);
  EXPECT_THAT(report.notes, Contains(HasSubstr("sleeps slept inside a job")));
}

TEST(Executor, ReportsAThreadStartedByAJobButNotByOnStart) {
  Executor executor{relaxed({"prepares", "spawns"}, 10s)};
  const auto idle = [](const std::stop_token& stop) {
    while (!stop.stop_requested()) std::this_thread::sleep_for(1ms);
  };
  std::array<std::jthread, 2> pools;
  executor.on_start("prepares", [&] { pools[0] = std::jthread{idle}; });
  executor.on("prepares", [] {});
  executor.on("spawns", [&] { pools[1] = std::jthread{idle}; });
  executor.start();
  const auto stray = Contains(HasSubstr("lane spawns started a thread"));
  EXPECT_TRUE(eventually([&] { return testing::Value(executor.report().notes, stray); }));
  EXPECT_THAT(executor.stop().notes, Not(Contains(HasSubstr("lane prepares"))));
}

TEST(Executor, OneLaneSwitchesAnotherOnAndOff) {
  TaskSet set = relaxed({"mode", "walk"});
  set.tasks[1].enabled = false;
  Executor executor{set};
  std::atomic<std::uint64_t> first_step = 0;
  executor.on("mode", [&](Job& job) {
    if (job.index == 5) executor.enable("walk");
  });
  executor.on("walk", [&](Job& job) {
    first_step = job.index + 1;
    executor.disable("walk");
  });
  executor.start();
  ASSERT_TRUE(
      eventually([&] { return first_step > 0 && executor.report().tasks[0].completed > first_step + 10; }));
  EXPECT_EQ(executor.stop().tasks[1].released, 1);
}

}  // namespace
}  // namespace takt::test
