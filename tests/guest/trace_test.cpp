// A miss is planted for each cause, and the trace has to name the cause and the culprit.

#include <takt/gpu.hpp>
#include <takt/trace.hpp>
#include <takt/trace_session.hpp>

#include "guest/work.hpp"
#include "linux/futex.hpp"
#include "linux/scheduling.hpp"
#include "support/process.hpp"
#include "support/warnings.hpp"

namespace takt::test {
namespace {

class Planted : public testing::TestWithParam<Scheduler> {
 protected:
  static constexpr std::uint64_t kTimes = 5;

  /// One daemon serves all tests.
  static void SetUpTestSuite() {
    const Outcome daemon = run({"lttng-sessiond", "--no-kernel", "--daemonize"});
    ASSERT_EQ(daemon.status, 0) << daemon.err;
  }

  static bool is_chosen(const Job& job) { return job.index % 4 == 1 && job.index < 4 * kTimes; }

  [[nodiscard]] static TaskSet with(std::vector<Task> tasks) { return set_of(std::move(tasks), GetParam()); }

  /// Every miss of the first task must have that explanation.
  TraceReport expect_explained(Executor& executor, Cause cause, const std::string& culprit,
                               const std::string& lock = "") {
    TraceSession session{executor, scratch_.path("trace")};
    const Report own = executor.run_for(executor.tasks().tasks[0].period * 40);
    session.finish();
    TraceReport trace = read_trace(scratch_.path("trace"));
    std::uint64_t explained = 0;
    for (const MissGroup& group : trace.misses) {
      if (group.task != 0) continue;
      explained += group.count;
      EXPECT_EQ(std::tie(group.chief.cause, group.chief.culprit, group.chief.lock),
                std::tie(cause, culprit, lock))
          << trace;
    }
    EXPECT_GE(explained, kTimes) << trace;
    EXPECT_EQ(explained, own.tasks[0].missed) << trace;
    return trace;
  }

  static std::vector<std::string> broken(const TraceReport& trace) {
    std::vector<std::string> all;
    for (const Assumption& assumption : trace.assumptions) {
      if (!assumption.holds) all.push_back(assumption.what);
    }
    return all;
  }

  Scratch scratch_;
  Warnings warnings_;
};

TEST_P(Planted, LateWakeUp) {
  Executor executor{with({periodic("victim", 500us, 10ms, 2ms)})};
  executor.on("victim", [](Job& job) {
    compute(400us);
    if (is_chosen(job)) delay_next_wakeup(3ms);
  });
  EXPECT_THAT(broken(expect_explained(executor, Cause::late_wakeup, "")), ElementsAre("latency"));
}

TEST_P(Planted, DeferralOfAnEarlyEvent) {
  TaskSet set = with({on_events("victim", 500us, 10ms)});
  set.tasks[0].deadline = 2ms;
  Executor executor{set};
  const Event event = executor.event("victim");
  executor.on("victim", [&](Job& job) {
    event.release(job.release + (is_chosen(job) ? 5ms : 15ms));
    compute(400us);
  });
  event.release();
  expect_explained(executor, Cause::deferral, "");
}

TEST_P(Planted, OwnWork) {
  TaskSet set = with({periodic("victim", 500us, 10ms, 2ms)});
  set.platform.lanes = Lanes::per_core;
  Executor executor{set};
  executor.on("victim", [](Job& job) {
    const Span whole{"step"};
    compute(100us);
    const Span part{"solver"};
    compute(is_chosen(job) ? 2500us : 300us);
  });
  const TraceReport trace = expect_explained(executor, Cause::own_work, "victim");
  EXPECT_EQ(trace.misses.at(0).worst.longest_span, "solver");
  EXPECT_THAT(broken(trace), ElementsAre("wcet of victim"));
  EXPECT_THAT(trace.suggested.tasks[0].wcet, AllOf(testing::Ge(3250us), testing::Le(3400us)));
}

TEST_P(Planted, Sleep) {
  TaskSet set = with({periodic("victim", 500us, 10ms, 2ms)});
  set.platform.lanes = Lanes::per_core;
  Executor executor{set};
  executor.on("victim", [](Job& job) {
    compute(400us);
    if (is_chosen(job)) std::this_thread::sleep_for(3ms);
  });
  EXPECT_THAT(broken(expect_explained(executor, Cause::sleep, "victim")), ElementsAre("waits of victim"));
}

TEST_P(Planted, PreemptionByANeighbourOnItsLane) {
  TaskSet set = with({periodic("victim", 500us, 10ms, 4ms), periodic("bystander", 300us, 10ms, 2ms),
                      periodic("hog", 500us, 10ms, 3ms)});
  set.platform.lanes = Lanes::per_core;
  Executor executor{set};
  executor.on("victim", [] { compute(400us); });
  executor.on("bystander", [] { compute(300us); });
  executor.on("hog", [](Job& job) { compute(is_chosen(job) ? 4ms : 400us); });
  expect_explained(executor, Cause::preemption, "hog");
}

TEST_P(Planted, PreemptionByAnotherLane) {
  // Each keeps to its wcet, but the two do not fit.
  TaskSet set = with({periodic("victim", 2ms, 20ms, 5ms), periodic("urgent", 3500us, 20ms, 4ms)});
  set.tasks[1].offset = 500us;
  Executor executor{set, {.force = true}};
  executor.on("victim", [] { compute(1900us); });
  executor.on("urgent", [](Job& job) { compute(is_chosen(job) ? 3400us : 100us); });
  expect_explained(executor, Cause::preemption, "urgent");
}

TEST_P(Planted, Blocking) {
  TaskSet set = with({periodic("victim", 300us, 20ms, 4ms), periodic("holder", 7ms, 20ms)});
  set.tasks[0].locks = {{"state", 100us}};
  set.tasks[1].locks = {{"state", 500us}};
  set.tasks[0].offset = 300us;
  Executor executor{set};
  const auto hold = [&](Duration length) {
    const std::scoped_lock guard{executor.mutex("state")};
    compute(length);
  };
  executor.on("victim", [&] { hold(90us); });
  executor.on("holder", [&](Job& job) { hold(is_chosen(job) ? 6ms : 100us); });
  EXPECT_THAT(broken(expect_explained(executor, Cause::blocking, "holder", "state")),
              Contains("section of holder on state"));
}

TEST_P(Planted, Throttling) {
  // Its work alone would end in time, but the neighbour has the core once its budget is gone.
  Executor executor{with({periodic("victim", 1ms, 10ms, 6ms), periodic("neighbour", 30ms, 40ms)})};
  executor.on("neighbour", [] { compute(29ms); });
  executor.on("victim", [](Job& job) { compute(is_chosen(job) ? 3ms : 900us); });
  expect_explained(executor, Cause::throttling, "victim");
}

TEST_P(Planted, OwnGpuWork) {
  TaskSet set = with({periodic("victim", 200us, 20ms, 16ms)});
  set.tasks[0].gpu = {12ms};
  set.platform.gpu.preemption = 0ns;  // No other program can use the simulated device.
  Executor executor{set};
  Gpu gpu{executor, {"simulated"}};
  executor.on("victim", [&](Job& job) { gpu.occupy(is_chosen(job) ? 17ms : 1ms); });
  const TraceReport trace = expect_explained(executor, Cause::gpu_work, "victim");
  EXPECT_THAT(broken(trace), ElementsAre("GPU budget of victim", "longest GPU request of victim"));
  EXPECT_EQ(trace.report.tasks[0].gpu, executor.report().tasks[0].gpu);
  EXPECT_GT(trace.suggested.tasks[0].gpu.value_or(GpuBudget{}).budget, 21ms);
}

TEST_P(Planted, BlockingOnTheGpu) {
  TaskSet set = with({periodic("victim", 100us, 40ms, 12ms), periodic("hog", 100us, 160ms)});
  set.tasks[0].gpu = {1ms};
  set.tasks[0].offset = 500us;
  set.tasks[1].gpu = {6ms};
  Executor executor{set};
  Gpu gpu{executor, {"simulated"}};
  executor.on("victim", [&] { gpu.occupy(900us); });
  executor.on("hog", [&](Job& job) { gpu.occupy(job.index % 2 == 0 ? 11800us : 10us); });
  expect_explained(executor, Cause::blocking, "another client", "the GPU");
}

TEST_P(Planted, ThreadThatTaktDoesNotKnow) {
  Executor executor{with({periodic("victim", 1ms, 20ms, 3500us)})};
  Futex turn;
  std::jthread stranger{[&](const std::stop_token& stop) {
    // The executor would refuse to start beside it.
    EXPECT_TRUE(eventually([&] { return executor.report().tasks[0].completed > 0; }));
    ASSERT_FALSE(set_deadline({3ms, 3ms, 15ms}));
    for (std::uint32_t done = 0; !stop.stop_requested(); turn.wait(done, Clock::now() + 1s)) {
      if (std::exchange(done, turn.load()) != done) compute(2800us);
    }
  }};
  executor.on("victim", [&](Job& job) {
    compute(100us);
    if (is_chosen(job)) turn.store(turn.load() + 1);
    compute(800us);
  });
  expect_explained(executor, Cause::unaccounted, "");
}

INSTANTIATE_TEST_SUITE_P(Traced, Planted, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

}  // namespace
}  // namespace takt::test
