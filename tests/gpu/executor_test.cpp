#include <semaphore>

#include <takt/gpu.hpp>

#include "gpu/program.hpp"
#include "support/common.hpp"
#include "support/gpu_programs.hpp"

namespace takt::test {
namespace {

TaskSet detecting(const GpuBudget& budget) {
  TaskSet set = set_of({periodic("detect", 1ms, 20ms, 10s)}, Scheduler::none);
  set.tasks[0].gpu = budget;
  set.tasks[0].on_miss = OnMiss::catch_up;
  return set;
}

TEST(Gpu, TaskWithABudgetNeedsOne) {
  Executor executor{detecting({2ms})};
  executor.on("detect", [] {});
  EXPECT_THAT(error_from([&] { executor.start(); }), HasSubstr("make a takt::Gpu"));
  Gpu gpu{executor, {"simulated"}};
  EXPECT_THAT(error_from([&] { gpu.occupy(1ms); }), HasSubstr("only a task with a gpu budget"));
}

TEST(Gpu, CountsRequestsInEachRunAndWorksInHooksAndSteps) {
  Executor executor{detecting({2ms, 1ms})};
  Gpu gpu{executor, {"simulated"}};
  int done = 0;
  executor.on_start("detect", [&] { done += gpu.occupy(5ms) ? 1 : 0; });
  executor.on("detect", [&] {
    for (int i = 0; i < 3; ++i) done += gpu.occupy(300us) ? 1 : 0;
  });
  for (int round = 0; round < 2; ++round) {
    const Report report = executor.run_for(100ms);
    const GpuReport seen = report.tasks[0].gpu.value_or(GpuReport{});
    EXPECT_EQ(std::tie(seen.requests, seen.overlong, report.gpu), std::tuple(15, 0, "simulated"));
    EXPECT_GE(seen.used, 15 * 300us);
    EXPECT_THAT(report.notes, Contains(HasSubstr("up to 3 GPU requests in a job")));
  }
  executor.step(20ms);
  executor.stop();
  EXPECT_EQ(done, 2 * 16 + 4);
}

TEST(Gpu, StopEndsAPostponedRequest) {
  TaskSet set = detecting({1ms});
  set.tasks[0].period = 1h;
  Executor executor{set};
  Gpu gpu{executor, {"simulated"}};
  std::optional<bool> went;
  executor.on("detect", [&] { went = gpu.occupy(20ms) && gpu.occupy(1ms); });
  executor.start();
  EXPECT_TRUE(
      eventually([&] { return executor.report().tasks[0].gpu.value_or(GpuReport{}).postponed == 1; }));
  EXPECT_THAT(executor.stop().notes, Contains(HasSubstr("above its longest_request")));
  EXPECT_EQ(went, false);
}

TEST(Gpu, ThrowInsideARequestReachesTheCallerAndFreesTheDevice) {
  Executor executor{detecting({1ms})};
  Gpu gpu{executor, {"simulated"}};
  executor.on("detect", [&] { gpu.run([](GpuStream /*stream*/) { throw std::runtime_error{"no frame"}; }); });
  EXPECT_THAT(error_from([&] { executor.run(); }, Error::Kind::task), HasSubstr("no frame"));
  EXPECT_EQ(executor.report().tasks[0].gpu.value_or(GpuReport{}).requests, 1);
}

TEST(Gpu, WhateverItsThreadLaunchesIsChargedToTheTask) {
  const Scratch scratch;
  const FakeGpuEnvironment environment{scratch};
  Executor executor{detecting({10ms, 5ms, 4})};
  Gpu gpu{executor};
  const CudaProgram cuda;
  executor.on("detect", [&] {
    for (int i = 0; i < 10; ++i) cuda.launch(nullptr, 100us);
    cuda.await(nullptr);
    gpu.run([&](GpuStream stream) { cuda.launch(stream, 500us, 1); });
  });
  const Report report = executor.run_for(200ms);
  const GpuReport seen = report.tasks[0].gpu.value_or(GpuReport{});
  EXPECT_GE(seen.requests, 20);
  EXPECT_GE(seen.used, 10 * 1400us);
  EXPECT_THAT(report.notes, Not(Contains(HasSubstr("CUDA was loaded before"))));
}

TEST(Gpu, WorkersLaunchesAreChargedToTheJobAndOtherThreadsAreNot) {
  const Scratch scratch;
  const FakeGpuEnvironment environment{scratch};
  Executor executor{detecting({10ms, 5ms, 4})};
  Gpu gpu{executor};
  const CudaProgram cuda;
  const auto launch_and_wait = [&](Duration length, unsigned kind) {
    cuda.enter();
    cuda.launch(nullptr, length, kind);
    cuda.await(nullptr);
  };
  std::counting_semaphore<> requested{0};
  std::counting_semaphore<> completed{0};
  std::atomic<int> job_count{0};
  std::jthread worker{[&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!requested.try_acquire_for(20ms)) continue;
      launch_and_wait(2ms, 1);
      completed.release();
    }
  }};
  executor.on("detect", [&] {
    launch_and_wait(10us, 0);
    requested.release();
    // The first job is slow to wait, so its worker comes to the gate for work without a budget first.
    for (const TimePoint end = Clock::now() + 10ms; job_count == 0 && Clock::now() < end;) {
    }
    completed.acquire();
    ++job_count;
  });
  const auto get_used_time = [&] { return executor.report().tasks[0].gpu.value_or(GpuReport{}).used; };
  executor.start();
  ASSERT_TRUE(eventually([&] { return job_count >= 5; }));
  EXPECT_GE(get_used_time(), 4 * 1900us);

  executor.disable("detect");
  std::this_thread::sleep_for(50ms);
  launch_and_wait(900us, 2);
  executor.enable("detect");
  for (const int last_job = job_count + 5; job_count < last_job;) launch_and_wait(900us, 2);
  const Report report = executor.stop();
  EXPECT_LE(get_used_time(), job_count.load() * 3ms) << report;
}

}  // namespace
}  // namespace takt::test
