#include "support/common.hpp"

namespace takt::test {
namespace {

using EventTime = std::function<Duration(std::int64_t index)>;

Report simulate_events(const TaskSet& set, Duration duration, const EventTime& time,
                       Timeline* timeline = nullptr) {
  return simulate(
      set, analyze(set),
      {.duration = duration,
       .event_time = [&](std::size_t, std::uint64_t index) { return time(static_cast<std::int64_t>(index)); },
       .timeline = timeline});
}

TEST(Events, CameraWithJitterLosesNoFrameAndWaitsForNone) {
  constexpr Duration kFrame = 33'333'333ns;
  TaskSet set = set_of({on_events("detect", 5ms, kFrame, 5ms), periodic("control", 200us, 1ms)});
  const auto frames = [&](std::int64_t n) { return kFrame * n + (n % 2 == 0 ? 5ms : 0ms); };
  const TaskReport detect = simulate_events(set, 300 * kFrame, frames).tasks[0];
  EXPECT_EQ(detect.completed, 300);
  EXPECT_EQ(detect.merged + detect.deferred + detect.missed, 0);

  set.tasks[0].jitter = 0ns;
  EXPECT_GT(simulate_events(set, 300 * kFrame, frames).tasks[0].deferred, 100);
}

TEST(Events, FloodIsHeldToThePeriodAndCounted) {
  const TaskSet set = set_of({on_events("flooded", 1ms, 10ms, 2ms), periodic("control", 200us, 1ms)});
  Timeline timeline{.until = 1s};
  const Report report = simulate_events(set, 1s, [](std::int64_t n) { return 100us * n; }, &timeline);
  EXPECT_EQ(report.tasks[1].missed, 0);
  // One more than fit the second with the jitter, for catching up.
  EXPECT_EQ(report.tasks[0].released, 102);
  EXPECT_GT(report.tasks[0].response.p50, 10ms);
  Duration last = -kNever;
  for (const Timeline::Job& job : timeline.jobs) {
    if (job.task != 0) continue;
    const Duration release = job.release + job.deferral;
    EXPECT_GE(release - std::exchange(last, release), 7980us);
  }
  // Every event until the lane last woke is counted. Later ones are still pending when the run ends.
  EXPECT_GT(last, 990ms);
  EXPECT_EQ(report.tasks[0].released + report.tasks[0].merged, (last + set.platform.latency) / 100us + 1);
}

struct DeviceLoop {
  Scheduler scheduler;
  Duration jitter;
  bool has_room;  ///< To catch up.
};

TaskSet make_device_set(const DeviceLoop& loop) {
  TaskSet set =
      set_of({on_events("reply", 150us, 1ms, loop.jitter), periodic("other", 1ms, 10ms)}, loop.scheduler);
  set.tasks[0].deadline = 500us;
  if (!loop.has_room) set.chains = {{"bounded", {"other"}, 1s}};
  return set;
}

constexpr std::array kDeviceLoops{
    DeviceLoop{Scheduler::deadline, 100us, true}, DeviceLoop{Scheduler::deadline, 0us, true},
    DeviceLoop{Scheduler::fifo, 0us, true},       DeviceLoop{Scheduler::fifo, 100us, false},
    DeviceLoop{Scheduler::deadline, 20us, false}, DeviceLoop{Scheduler::fifo, 0us, false}};

TEST(Events, LateEventCostsAFewRepliesAndEachIsCounted) {
  for (const DeviceLoop& loop : kDeviceLoops) {
    for (const Duration delay : {600us, 800us, 900us}) {
      const TaskSet set = make_device_set(loop);
      SCOPED_TRACE(to_yaml(set) + to_string(delay));
      ASSERT_EQ(analyze(set).lanes[0].catches_up, loop.has_room);
      const auto get_event_time = [&](std::int64_t n) { return 1ms * n + (n % 50 == 10 ? delay : 0ns); };
      Timeline timeline{.until = 1s};
      const Report report = simulate_events(set, 200ms, get_event_time, &timeline);
      std::uint64_t late_count = 0;
      for (const Timeline::Job& job : timeline.jobs) {
        if (job.task != 0) continue;
        const std::int64_t index = job.release / 1ms;
        ASSERT_EQ(job.release, get_event_time(index));
        const bool is_late = job.end > job.release + 500us;
        late_count += is_late ? 1 : 0;
        EXPECT_TRUE(!is_late || (index % 50 > 10 && index % 50 <= 16)) << index;
        EXPECT_TRUE(!loop.has_room || index % 50 < 18 || job.deferral == 0ns) << index;
      }
      EXPECT_GT(late_count, 0);
      EXPECT_EQ(report.tasks[0].missed, late_count);
      EXPECT_EQ(report.tasks[0].completed + report.tasks[0].merged, 200);
      EXPECT_TRUE(!loop.has_room || report.tasks[0].merged == 0);
      EXPECT_EQ(report.tasks[1].missed, 0);
    }
  }
}

TEST(Events, DeviceThatIsATenthOfAPercentFastIsNeverDeferred) {
  for (const DeviceLoop& loop : kDeviceLoops) {
    const Report report =
        simulate_events(make_device_set(loop), 4995ms, [](std::int64_t n) { return 999us * n; });
    EXPECT_EQ(report.tasks[0].completed, 5000);
    EXPECT_EQ(report.tasks[0].deferred, 0);
    EXPECT_TRUE(report.is_clean());
  }
}

TEST(Events, DeferredJobThatMissesBeforeItStartsStopsTheRun) {
  TaskSet set = set_of({on_events("a", 100us, 10ms)});
  set.tasks[0].deadline = 2ms;
  set.tasks[0].on_miss = OnMiss::stop;
  const Report report =
      simulate_events(set, 1s, [](std::int64_t n) { return n < 2 ? Duration{1ms * n} : kNever; });
  EXPECT_EQ(report.duration, 3ms + 1ns);
  EXPECT_EQ(report.tasks[0].missed, 1);
  expect_all_accounted_for(report);
}

TEST(Events, ChainThatFeedsATaskTooFastNeedsADeadlineBeyondThePeriod) {
  TaskSet set = set_of({periodic("imu", 50us, 1ms), on_events("filter", 1ms, 10ms)});
  set.chains = {{"estimate", {"imu", "filter"}}};
  const Plan refused = analyze(set);
  ASSERT_FALSE(refused.admitted);
  EXPECT_THAT(explain(set, refused.overloads.at(0)), HasSubstr("faster than its period"));
  EXPECT_FALSE(simulate(set, refused, {.duration = 100ms}).is_clean());

  set.tasks[1].deadline = 20ms;
  const Plan plan = analyze(set);
  ASSERT_TRUE(plan.admitted);
  EXPECT_LE(simulate(set, plan, {.duration = 1s}).tasks[1].response.max, plan.tasks[1].response);
}

TEST(Events, SilenceIsAMissForEachTimeout) {
  TaskSet set = set_of({on_events("lidar", 1ms, 10ms)});
  set.tasks[0].timeout = 100ms;
  const auto dies = [](std::int64_t n) { return n <= 10 ? Duration{10ms * n} : kNever; };
  const TaskReport lidar = simulate_events(set, 450ms, dies).tasks[0];
  EXPECT_EQ(lidar.completed, 11);
  EXPECT_EQ(lidar.timeouts, 3);
  EXPECT_EQ(lidar.missed, 3);

  set.tasks[0].on_miss = OnMiss::stop;
  EXPECT_EQ(simulate_events(set, 450ms, dies).duration, 200ms + 1ns);
  set.tasks[0].enabled = false;
  EXPECT_TRUE(simulate_events(set, 450ms, dies).is_clean());
}

TEST(Events, JitterAloneProvesNothingInTheTextbookModel) {
  const auto verdict = [](Duration wcet) {
    return analyze(set_of({on_events("a", wcet, 10ms, 5ms)}), {.ideal = true}).verdict;
  };
  EXPECT_EQ(verdict(5ms), Verdict::schedulable);
  EXPECT_EQ(verdict(6ms), Verdict::unknown);
  EXPECT_EQ(verdict(11ms), Verdict::unschedulable);
}

}  // namespace
}  // namespace takt::test
