#include <takt/server.hpp>

#include "guest/work.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "support/kernel_view.hpp"
#include "support/process.hpp"
#include "support/warnings.hpp"

namespace takt::test {
namespace {

/// The urgent task is released a millisecond into a section of five, and the middle one just after.
class Inversion : public testing::TestWithParam<Scheduler> {
 protected:
  static constexpr Duration kOneSection = 5300us;

  Inversion() {
    set_.platform.overhead = 8us;
    set_.tasks[0].locks = {{"state", 100us}};
    set_.tasks[0].offset = 1ms;
    set_.tasks[1].offset = 2ms;
  }

  void add_low_task() {
    set_.tasks.push_back(periodic("low", 6ms, 100ms));
    set_.tasks.back().locks = {{"state", 5ms}};
  }

  static void hold(Executor& executor, Duration length) {
    const std::scoped_lock guard{executor.mutex("state")};
    compute(length);
  }

  /// The urgent task's longest response, less its own work, is its wait.
  static void bind(Executor& executor, Duration middle = 20ms) {
    executor.on("urgent", [&] { hold(executor, 90us); });
    executor.on("middle", [middle](Job& job) { compute(middle, job); });
  }

  Warnings warnings_;
  TaskSet set_ =
      set_of({periodic("urgent", 500us, 100ms, 15ms), periodic("middle", 20ms, 100ms, 50ms)}, GetParam());
};

TEST_P(Inversion, UrgentTaskWaitsForOneSectionOfALowTask) {
  add_low_task();
  Executor executor{set_};
  bind(executor);
  executor.on("low", [&] { hold(executor, 4990us); });
  const Report report = executor.run_for(500ms);
  expect_within_bounds(report, executor.plan());
  EXPECT_THAT(report.tasks[0].response.max, AllOf(testing::Gt(4ms), testing::Lt(4400us)));
  EXPECT_THAT(report.locks[0].longest_wait, AllOf(testing::Gt(3900us), testing::Lt(kOneSection)));
}

TEST_P(Inversion, MiddleTaskThatNeverEndsDoesNotComeBetween) {
  add_low_task();
  set_.tasks[1] = periodic("middle", 8ms, 31ms);
  Executor executor{set_};
  bind(executor, 1h);
  executor.on("low", [&] { hold(executor, 4990us); });
  const Report report = executor.run_for(3200ms);
  EXPECT_EQ(report.tasks[0].completed + report.tasks[2].completed, 64);
  EXPECT_LT(report.tasks[0].response.max, kOneSection);
}

TEST_P(Inversion, HolderThatHasOverrunStillEndsItsSection) {
  add_low_task();
  set_.tasks[0].period = 17ms;
  Executor executor{set_};
  bind(executor);
  executor.on("low", [&](Job& job) {
    compute(3ms + 1100us * static_cast<int>(job.index * 7 % 16));
    hold(executor, 4990us);
  });
  const Report report = executor.run_for(3200ms);
  EXPECT_GT(report.tasks[2].overruns, 5);
  EXPECT_EQ(report.tasks[0].missed + report.tasks[1].missed, 0);
  EXPECT_THAT(report.tasks[0].response.max, AllOf(testing::Gt(2ms), testing::Lt(kOneSection + 200us)));
}

TEST_P(Inversion, OrdinaryHolderIsLifted) {
  Executor executor{set_};
  bind(executor);
  std::atomic<bool> done = false;
  const std::jthread ordinary{[&] {
    for (; !done; std::this_thread::sleep_for(100us)) hold(executor, 4990us);
  }};
  const Report report = executor.run_for(1s);
  done = true;
  EXPECT_THAT(report.tasks[0].response.max, AllOf(testing::Gt(2ms), testing::Lt(kOneSection)));
  EXPECT_THAT(report.notes, Contains(HasSubstr("A thread outside the plan took lock state")));
}

TEST_P(Inversion, ServerWhoseBudgetWouldEndInsideTheSectionHoldsNobodyUp) {
  set_.tasks[0].period = 17ms;
  for (const Duration budget : {7ms, 2ms}) {
    set_.servers = {{.name = "soft", .budget = budget, .period = 60ms, .locks = {{"state", 5ms}}}};
    Executor executor{set_};
    bind(executor);
    Server soft{executor, "soft"};
    for (int job = 0; job < 100; ++job) soft.post([&] { hold(executor, 4990us); });
    const Report report = executor.run_for(2s);
    EXPECT_TRUE(report.is_clean()) << report;
    EXPECT_THAT(report.tasks[0].response.max, AllOf(testing::Gt(1ms), testing::Lt(kOneSection + 200us)));
    EXPECT_THAT(report.servers[0].cpu, AllOf(testing::Gt(budget * 33 / 2), testing::Lt(budget * 34 + 6ms)));
  }
}

TEST_P(Inversion, HolderThatHangsFreezesOnlyThoseWhoWantItsLock) {
  add_low_task();
  Executor executor{set_};
  bind(executor);
  executor.on("low", [&](Job& job) {
    const std::scoped_lock guard{executor.mutex("state")};
    while (!job.cancelled()) std::this_thread::sleep_for(10ms);
  });
  const Report report = executor.run_for(500ms);
  EXPECT_GE(report.tasks[1].completed, 3) << report;
  EXPECT_THAT(warnings_.texts(), Contains(HasSubstr("low has held lock state")));
}

INSTANTIATE_TEST_SUITE_P(Guest, Inversion, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

/// The priority that the kernel runs a FIFO thread at.
int effective_priority(pid_t thread) {
  const std::string stat = contents(fmt::format("/proc/self/task/{}/stat", thread));
  return -1 - std::stoi(split(stat.substr(stat.rfind(')') + 2)).at(15));
}

TEST(Inheritance, PassesThroughAChainOfLocks) {
  Mutex first;
  Mutex second;
  first.lock();
  const auto at_priority = [](int priority, auto body) {
    std::jthread thread{[=] {
      ASSERT_FALSE(set_fifo(priority));
      body();
    }};
    std::this_thread::sleep_for(1ms);
    return thread;
  };
  const std::jthread middle = at_priority(10, [&] {
    const std::scoped_lock outer{second};
    const std::scoped_lock inner{first};
  });
  EXPECT_EQ(effective_priority(::gettid()), 10);
  const std::jthread urgent = at_priority(30, [&] { const std::scoped_lock guard{second}; });
  EXPECT_EQ(effective_priority(::gettid()), 30);
  first.unlock();
  EXPECT_LT(effective_priority(::gettid()), 0);
}

TEST(Inheritance, SpinLockWastesNoBudgetOnAPreemptedHolder) {
  SpinLock lock;
  Duration spent = kNever;
  lock.lock();
  const std::jthread urgent{[&] {
    ASSERT_FALSE(set_fifo(30));
    const Duration before = cpu_time();
    const std::scoped_lock guard{lock};
    spent = cpu_time() - before;
  }};
  compute(20ms);
  lock.unlock();
  EXPECT_LT(spent, 20us);
}

TEST(Pathfinder, MissesWithTheStandardMutexAndNotWithTakts) {
  const Outcome outcome =
      run({TAKT_EXAMPLES "/pathfinder", source_path("examples/pathfinder/pathfinder.yaml")});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.out, AllOf(testing::ContainsRegex("std::mutex: +bus missed [1-9]"),
                                 testing::ContainsRegex("takt::Mutex: +bus missed 0 ")));
}

}  // namespace
}  // namespace takt::test
