#include <sys/eventfd.h>

#include "linux/file.hpp"
#include "support/common.hpp"

namespace takt::test {
namespace {

/// With a deadline that no busy machine misses.
Task patient(std::string name, Duration period = 1ms) {
  Task task = on_events(std::move(name), 1us, period);
  task.deadline = 1min;
  return task;
}

class EventTask : public testing::TestWithParam<Lanes> {
 protected:
  static TaskSet set_with(std::vector<Task> tasks) {
    TaskSet set = set_of(std::move(tasks), Scheduler::none);
    set.platform.lanes = GetParam();
    return set;
  }
};

TEST_P(EventTask, IsReleasedByACallAChannelOrADescriptor) {
  Executor executor{set_with({patient("called"), patient("latest"), patient("queue"), patient("device")})};
  Latest<int> latest;
  Queue<int> queue;
  const Descriptor device{::eventfd(0, EFD_NONBLOCK)};
  std::atomic<eventfd_t> total = 0;
  executor.release_on("latest", latest);
  executor.release_on("queue", queue);
  executor.release_on("device", device.get());
  executor.on("called", [&] { latest.write(2); });
  executor.on("latest", [&] { EXPECT_TRUE(queue.push(latest.read() + 1)); });
  executor.on("queue",
              [&] { ::eventfd_write(device.get(), static_cast<eventfd_t>(queue.pop().value_or(0))); });
  executor.on("device", [&] {
    eventfd_t count = 0;
    EXPECT_EQ(::eventfd_read(device.get(), &count), 0);
    total += count;
  });
  executor.start();
  for (eventfd_t round = 1; round <= 20; ++round) {
    executor.release("called");
    ASSERT_TRUE(eventually([&] { return total == 3 * round; }));
  }
  for (const TaskReport& task : executor.stop().tasks) EXPECT_EQ(task.completed, 20) << task.name;
}

TEST_P(EventTask, FloodLosesNoEventAndKeepsThePeriod) {
  Executor executor{set_with({patient("flooded", 2ms), patient("other")})};
  std::atomic<std::uint64_t> seen = 0;
  TimePoint last;
  executor.on("other", [] {});
  executor.on("flooded", [&](Job& job) {
    const TimePoint release = job.release + job.deferral;
    EXPECT_GE(release - std::exchange(last, release), 1750us);
    seen += 1 + job.skipped;
  });
  executor.start();
  std::atomic<std::uint64_t> sent = 0;
  const auto flood = [&, event = executor.event("flooded"), end = Clock::now() + 100ms] {
    for (; Clock::now() < end; ++sent) event.release();
  };
  {
    const std::jthread other{flood};
    flood();
  }
  EXPECT_TRUE(eventually([&] { return seen == sent; }));
  const TaskReport report = executor.stop().tasks[0];
  EXPECT_EQ(report.completed + report.merged, sent);
  EXPECT_GT(report.merged, report.completed);
  EXPECT_LE(report.completed, 2 + executor.report().duration / 1996us);
}

TEST_P(EventTask, DeadDeviceIsAMiss) {
  TaskSet set = set_with({patient("lidar"), patient("other")});
  set.tasks[0].timeout = 5ms;
  set.tasks[0].on_miss = OnMiss::stop;
  Executor executor{set};
  const Descriptor device{::eventfd(0, 0)};
  executor.release_on("lidar", device.get());
  executor.on("lidar", [] {});
  executor.on("other", [] {});
  std::optional<Miss> told;
  executor.on_miss([&](const Miss& miss) { told = miss; });
  const Report report = executor.run();
  EXPECT_GE(report.tasks[0].timeouts, 1);
  EXPECT_FALSE(report.is_clean());
  EXPECT_TRUE(told && told->timed_out && told->task == "lidar" && told->deadline - told->release == 5ms);
}

INSTANTIATE_TEST_SUITE_P(Lanes, EventTask, testing::Values(Lanes::per_task, Lanes::per_core),
                         [](const auto& lanes) { return lanes.param == Lanes::per_task ? "Own" : "Shared"; });

TEST(Event, MisuseIsNamedAndAHandleOutlivesItsExecutor) {
  std::optional<Event> event;
  {
    Executor executor{set_of({patient("detect"), periodic("control", 1us, 1ms)})};
    EXPECT_THAT(error_from([&] { executor.release("control"); }), HasSubstr("trigger: event"));
    EXPECT_THAT(error_from([&] { executor.release_on("detect", -1); }), HasSubstr("not open"));
    event = executor.event("detect");
  }
  event->release();
}

TEST(Event, UnderStepEventsAndTimeoutsFollowSimulatedTime) {
  TaskSet set = set_of({periodic("camera", 1us, 4ms), patient("detect", 10ms)});
  set.tasks[1].timeout = 30ms;
  Executor executor{set};
  std::vector<Duration> releases;
  std::vector<Duration> events;
  std::vector<Duration> timeouts;
  executor.on("camera", [&] { executor.release("detect"); });
  executor.on("detect", [&](Job& job) {
    releases.push_back(get_current_time().time_since_epoch());
    events.push_back(job.release.time_since_epoch());
  });
  executor.on_miss([&](const Miss& miss) { timeouts.push_back(miss.deadline.time_since_epoch()); });
  executor.step(13ms);
  executor.disable("camera");
  executor.step(50ms);
  executor.release("detect");
  executor.step(1ms);
  EXPECT_THAT(releases, ElementsAre(0ms, 8750us, 17'500us, 63ms));
  EXPECT_THAT(events, ElementsAre(0ms, 4ms, 12ms, 63ms));
  EXPECT_THAT(timeouts, ElementsAre(47'500us));
}

}  // namespace
}  // namespace takt::test
