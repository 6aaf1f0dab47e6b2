#include "linux/lap_clock.hpp"

#include "support/common.hpp"

namespace takt::test {
namespace {

TEST(LapClock, StaysBetweenRealReadings) {
  LapClock clock;
  for (const TimePoint end = Clock::now() + 50ms; clock.read() < end;) {
    clock.calibrate();
    for (int lap = 0; lap < 500; ++lap) {
      const TimePoint before = Clock::now();
      const TimePoint time = clock.lap();
      ASSERT_GT(time, before - 10us);
      ASSERT_LT(time, Clock::now() + 10us);
    }
  }
}

}  // namespace
}  // namespace takt::test
