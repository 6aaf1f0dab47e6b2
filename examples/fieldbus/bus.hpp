#pragma once

#include <array>

#include <takt/time.hpp>

namespace fieldbus {

inline constexpr takt::Duration kCycle = std::chrono::microseconds{500};

struct Feedback {
  takt::Duration bus_time{};  ///< When the frame passed the drive, on the bus's clock.
  double speed = 0;
};

/// What the controller needs of a bus.
class Bus {
 public:
  virtual ~Bus() = default;

  /// Sends a frame and sleeps until it returns. The time is that of the frame at `release`.
  virtual Feedback exchange(takt::TimePoint release) = 0;
  virtual void command(double torque) = 0;
};

/// A drive at the far end of a socket pair, with a clock that runs 100 ppm fast. Real hardware takes no CPU
/// time, so the drive has no thread: it answers when the frame's time on the wire is over.
class SimulatedBus final : public Bus {
 public:
  SimulatedBus();
  SimulatedBus(const SimulatedBus&) = delete;
  SimulatedBus& operator=(const SimulatedBus&) = delete;
  ~SimulatedBus() override;

  Feedback exchange(takt::TimePoint release) override;
  void command(double torque) override;

  /// The drive's view, once the run is over.
  struct Log {
    double last_torque = 0;
    double greatest_torque = 0;
    double speed = 0;
    takt::Duration
        worst_offset{};  ///< Of a cycle's release from the bus's own cycle, after the first second.
  };
  Log log();

 private:
  [[nodiscard]] takt::Duration bus_time(takt::TimePoint time) const;
  void serve_drive();

  std::array<int, 2> sockets_{};
  takt::TimePoint powered_ = takt::Clock::now();
  std::int64_t frames_ = 0;
  Log log_;
};

/// How far `bus_time` is past the nearest start of a cycle.
inline takt::Duration offset_in_cycle(takt::Duration bus_time) {
  return (bus_time + kCycle / 2) % kCycle - kCycle / 2;
}

}  // namespace fieldbus
