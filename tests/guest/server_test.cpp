#include <fcntl.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#include <takt/recorder.hpp>
#include <takt/server.hpp>

#include "guest/work.hpp"
#include "linux/file.hpp"
#include "support/kernel_view.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

using testing::DoubleNear;

class SoftWork : public testing::TestWithParam<Scheduler> {
 protected:
  /// Under `global` the watchdog costs more, so the loop is slower.
  static TaskSet robot() {
    TaskSet set = set_of({periodic("control", 200us, GetParam() == Scheduler::global ? 2ms : 1ms),
                          periodic("plan", 4ms, 40ms)},
                         GetParam());
    set.platform.overhead = 8us;
    set.servers.push_back({.name = "soft", .budget = 2ms, .period = 10ms});
    return set;
  }

  /// Keeps the server's queue from running dry.
  static void flood(Server& server, Duration work) {
    server.post([&server, work] {
      flood(server, work);
      compute(work);
    });
  }

  static double share(const Report& report, std::size_t server = 0) {
    return static_cast<double>(report.servers[server].cpu.count()) /
           static_cast<double>(report.duration.count());
  }

  static void expect_tasks_unharmed(Report report, const Plan& plan) {
    report.notes.clear();
    report.tasks.resize(2);
    expect_within_bounds(report, plan);
  }
};

TEST_P(SoftWork, FloodedServersGetTheirBandwidthAndTasksMissNothing) {
  TaskSet set = robot();
  set.servers.push_back({.name = "other", .budget = 250us, .period = 5ms});
  Executor executor{set};
  bind_counted_jobs(executor);
  Server soft{executor, "soft"};
  Server other{executor, "other"};
  flood(soft, 3ms);
  flood(other, 20us);
  const Report report = executor.run_for(1s);
  expect_tasks_unharmed(report, executor.plan());
  EXPECT_THAT(share(report, 0) / 0.2, DoubleNear(1, 0.02));
  EXPECT_THAT(share(report, 1) / 0.05, DoubleNear(1, 0.02));
}

TEST_P(SoftWork, JobThatNeverReturnsCostsTheTasksNothing) {
  Executor executor{robot()};
  bind_counted_jobs(executor);
  Server soft{executor, "soft"};
  soft.post([&] {
    while (!soft.cancelled()) compute(1ms);
  });
  const Report report = executor.run_for(1s);
  expect_tasks_unharmed(report, executor.plan());
  // Nothing but the kernel can stop a job midway. Under `fifo` it goes on in idle time.
  EXPECT_THAT(share(report) / 0.2,
              AllOf(testing::Gt(0.98), testing::Lt(GetParam() == Scheduler::fifo ? 4 : 1.02)));
}

class Reclaiming : public SoftWork {};
INSTANTIATE_TEST_SUITE_P(Guest, Reclaiming, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

TEST_P(Reclaiming, ServerGetsTheIdleTimeAndThenItsReservationBack) {
  TaskSet set = robot();
  set.servers[0].reclaim = true;
  Executor executor{set};
  bind_counted_jobs(executor);
  Server soft{executor, "soft"};
  executor.start();
  for (int round = 0; round < 3; ++round) {
    std::this_thread::sleep_for(50ms);
    soft.post([] { compute(100ms); });
    std::this_thread::sleep_for(250ms);
    expect_kernel_agrees(executor);
  }
  const Report report = executor.stop();
  EXPECT_TRUE(report.is_clean());
  EXPECT_EQ(report.servers[0].completed, 3);
  // The tasks leave 70% of the core, less overheads.
  EXPECT_LT(report.servers[0].response.max, 175ms);
}

TEST_P(SoftWork, PostsFromEveryJobAreServedWithinAPeriod) {
  Executor executor{robot()};
  Server soft{executor, "soft"};
  executor.on("control", [&] {
    compute(180us);
    soft.post([] { compute(50us); });
  });
  executor.on("plan", [] { compute(4ms); });
  const Report report = executor.run_for(500ms);
  expect_tasks_unharmed(report, executor.plan());
  EXPECT_EQ(report.servers[0].completed, report.tasks[0].released);
  EXPECT_LT(report.servers[0].response.max, 10ms);
}

/// The server's deadline is the earliest, so each wake-up would preempt the long job and be charged to it.
TEST_P(SoftWork, ServerThatIsWokenAllTheTimeCostsALongJobNoMoreThanPlanned) {
  TaskSet set = set_of({periodic("plan", 10ms, 50ms)}, GetParam());
  set.platform.overhead = 8us;
  set.servers.push_back(loaded("soft", 2ms, 4ms, 50us, 1us));
  Executor executor{set};
  bind_counted_jobs(executor);
  bind_stand_in_servers(executor);
  const Report report = executor.run_for(200ms);
  expect_within_bounds(report, executor.plan());
  EXPECT_GT(report.servers[0].completed, 3500);
}

TEST_P(SoftWork, EventsAHundredTimesTooFastCostNobodyAnything) {
  TaskSet set = robot();
  set.servers[0].budget = 1ms;
  set.tasks.push_back(on_events("called", 300us, 10ms));
  set.tasks.push_back(on_events("device", 300us, 10ms));
  Executor executor{set};
  bind_counted_jobs(executor);
  Server soft{executor, "soft"};
  flood(soft, 100us);
  const Descriptor always_readable{::eventfd(1, 0)};
  executor.release_on("device", always_readable.get());
  executor.start(1s);
  for (const TimePoint end = Clock::now() + 1s; Clock::now() < end; std::this_thread::sleep_for(50us))
    executor.release("called");
  const Report report = executor.wait();
  EXPECT_THAT(share(report) / 0.1, DoubleNear(1, 0.02));
  EXPECT_THAT(report.tasks[3].completed, AllOf(testing::Ge(99), testing::Le(102)));
  EXPECT_GT(report.tasks[2].merged, 30 * report.tasks[2].completed);
  expect_tasks_unharmed(report, executor.plan());
  // An event waits up to a period for its release.
  for (const std::size_t task : {2U, 3U})
    EXPECT_LE(report.tasks[task].response.max - 10ms, executor.plan().tasks[task].response);
}

TEST_P(SoftWork, BlockedDiskCostsNobodyAnything) {
  const Scratch scratch;
  const std::string disk = scratch.path("pipe");
  ASSERT_EQ(::mkfifo(disk.c_str(), 0600), 0);
  const Descriptor never_read{::open(disk.c_str(), O_RDONLY | O_NONBLOCK)};
  Executor executor{robot()};
  Server soft{executor, "soft"};
  Recorder recorder{soft, disk, {.buffer = 16 << 10, .close_timeout = 1ms}};
  flood(soft, 100us);
  executor.on("control", [&](Job& job) {
    compute(180us);
    recorder.log("job {:>400}", job.index);
  });
  executor.on("plan", [] { compute(4ms); });
  const Report report = executor.run_for(1s);
  expect_tasks_unharmed(report, executor.plan());
  EXPECT_THAT(share(report) / 0.2, DoubleNear(1, 0.02));
  EXPECT_THAT(report.notes, ElementsAre(HasSubstr("did not keep up")));
  const RecorderStatus status = recorder.close();
  EXPECT_GT(status.written, 0);
  EXPECT_EQ(status.written + status.dropped, report.tasks[0].released);
}

TEST_P(SoftWork, CameraWithJitterLosesNoFrameAndADeadOneIsNoticed) {
  TaskSet set =
      set_of({periodic("camera", 1200us, 33'333'333ns, 3ms), on_events("detect", 5ms, 33'333'333ns, 1ms)},
             GetParam());
  set.platform.overhead = 8us;
  set.tasks[0].offset = 1ms;
  set.tasks[1].timeout = 100ms;
  Executor executor{set};
  const Descriptor frames{::eventfd(0, 0)};
  executor.release_on("detect", frames.get());
  TimePoint sent;
  int well_dated = 0;
  executor.on("camera", [&](Job& job) {
    if (job.index >= 30) return;
    if (job.index % 2 == 0) compute(900us);
    sent = Clock::now();
    ::eventfd_write(frames.get(), 1);
    compute(200us);
  });
  executor.on("detect", [&](Job& job) {
    eventfd_t count = 0;
    ::eventfd_read(frames.get(), &count);
    well_dated += std::chrono::abs(job.release - sent) < 50us ? 1 : 0;
    compute(4900us);
  });
  Duration lag = kNever;
  executor.on_miss([&](const Miss& miss) { lag = Clock::now() - miss.deadline; });
  const TaskReport detect = executor.run_for(1100ms).tasks[1];
  EXPECT_EQ(detect.completed, 30);
  EXPECT_EQ(detect.missed, 1);
  EXPECT_EQ(detect.timeouts, 1);
  EXPECT_LT(lag, 2500us);
  // The lane ran only after the camera's job, yet the deadline counts from the frame. The monitor task can be
  // due just as the lane falls asleep, which hides the wait, in at most one of the six phases of a frame.
  EXPECT_GE(well_dated, 25);
  EXPECT_EQ(detect.deferred, 0);
}

INSTANTIATE_TEST_SUITE_P(Guest, SoftWork,
                         testing::Values(Scheduler::deadline, Scheduler::fifo, Scheduler::global),
                         scheduler_name);

}  // namespace
}  // namespace takt::test
