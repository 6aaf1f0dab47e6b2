#include "fieldbus/controller.hpp"
#include "support/common.hpp"

namespace takt::test {
namespace {

/// The same drive and clock as the example's, in simulated time.
class PaperBus final : public fieldbus::Bus {
 public:
  fieldbus::Feedback exchange(TimePoint release) override {
    const Duration elapsed = release.time_since_epoch();
    const Duration bus_time = 170us + elapsed + elapsed / 10'000;
    offset = fieldbus::offset_in_cycle(bus_time);
    speed += 0.01 * (torque - 0.5 * speed);
    return {bus_time, speed};
  }
  void command(double value) override { torque = value; }

  Duration offset{};
  double speed = 0;
  double torque = 0;
};

class FieldbusController : public testing::Test {
 protected:
  FieldbusController() { controller_.bind(executor_); }

  PaperBus bus_;
  fieldbus::Controller controller_{bus_};
  Executor executor_{load(source_path("examples/fieldbus/fieldbus.yaml"))};
};

TEST_F(FieldbusController, LocksToTheBusAndReachesTheSetpoint) {
  executor_.step(1ms);
  EXPECT_GT(bus_.offset, 100us);
  executor_.step(500ms);
  EXPECT_LT(std::chrono::abs(bus_.offset), 100ns);
  EXPECT_NEAR(bus_.speed, 10, 0.1);
  EXPECT_NE(bus_.torque, 0);
  executor_.stop();
  EXPECT_EQ(bus_.torque, 0);
}

TEST_F(FieldbusController, ZeroesTheTorqueAfterAThrow) {
  controller_.faulty_cycle = 100;
  executor_.step(40ms);
  EXPECT_NE(bus_.torque, 0);
  EXPECT_THROW(executor_.step(40ms), Error);
  EXPECT_EQ(bus_.torque, 0);
}

}  // namespace
}  // namespace takt::test
