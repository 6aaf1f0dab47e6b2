// A loop that a device paces, with a timerfd as the device.

#include <sys/timerfd.h>

#include "guest/work.hpp"
#include "linux/file.hpp"
#include "linux/futex.hpp"

namespace takt::test {
namespace {

class DevicePacedLoop : public testing::TestWithParam<Scheduler> {
 protected:
  static constexpr Duration kDeadline = 400us;
  static constexpr std::int64_t kDelayedTick = 20;

  struct Result {
    TaskReport report;
    std::uint64_t late_reply_count = 0;  ///< By the device's clock.
    std::int64_t last_late_tick = 0;
    Duration last_response{};
  };

  static TaskSet make_reply_set(Duration jitter) {
    TaskSet set = set_of({on_events("reply", 150us, 1ms, jitter)}, GetParam());
    set.tasks[0].deadline = kDeadline;
    return set;
  }

  /// The device ticks once an `interval`, except that tick `kDelayedTick` comes `delay` late.
  static Result run_loop(const TaskSet& set, Duration interval, Duration delay, Duration duration) {
    Executor executor{set};
    const Descriptor device{::timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK)};
    executor.release_on("reply", device.get());
    TimePoint origin;
    const auto get_tick_time = [&](std::int64_t tick) {
      return origin + interval * tick + (tick == kDelayedTick ? delay : 0ns);
    };
    Result result;
    std::int64_t next_tick = 0;
    executor.on("reply", [&](Job& job) {
      if (job.index == 0) origin = job.release;
      const std::int64_t tick = next_tick;
      while (get_tick_time(next_tick) <= Clock::now()) ++next_tick;
      const itimerspec expiry{.it_interval = {}, .it_value = to_timespec(get_tick_time(next_tick))};
      ::timerfd_settime(device.get(), TFD_TIMER_ABSTIME, &expiry, nullptr);
      compute(110us);
      result.last_response = Clock::now() - get_tick_time(tick);
      if (result.last_response <= kDeadline) return;
      ++result.late_reply_count;
      result.last_late_tick = next_tick - 1;
    });
    executor.release("reply");
    result.report = executor.run_for(duration).tasks[0];
    return result;
  }
};

TEST_P(DevicePacedLoop, RegainsThePhaseAfterALateEventAndCountsEachLateReply) {
  for (const auto& [jitter, delay] : {std::pair{100us, 600us}, {0us, 600us}, {100us, 950us}}) {
    SCOPED_TRACE(fmt::format("jitter {}, delay {}", to_string(jitter), to_string(delay)));
    const Result result = run_loop(make_reply_set(jitter), 1ms, delay, 50ms);
    EXPECT_GT(result.late_reply_count, 0);
    EXPECT_EQ(result.report.missed, result.late_reply_count);
    EXPECT_GT(result.report.response.max, kDeadline);
    EXPECT_LE(result.last_late_tick, kDelayedTick + 6);
    EXPECT_LT(result.last_response, 150us);
    EXPECT_EQ(result.report.completed, 50);
  }
}

TEST_P(DevicePacedLoop, FollowsAClockThatIsATenthOfAPercentFast) {
  const Result result = run_loop(make_reply_set(0us), 999us, 0ns, 400ms);
  EXPECT_EQ(result.late_reply_count + result.report.missed, 0);
  EXPECT_LT(result.last_response, 150us);
  EXPECT_EQ(result.report.completed, 401);
}

INSTANTIATE_TEST_SUITE_P(Guest, DevicePacedLoop, testing::Values(Scheduler::deadline, Scheduler::fifo),
                         scheduler_name);

}  // namespace
}  // namespace takt::test
