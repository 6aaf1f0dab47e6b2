#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <stdexcept>
#include <thread>
#include <utility>

namespace robot {

/// Stands in for the hardware: a cart between two walls, whose bumper is a descriptor that gives a byte for
/// each hit.
class World {
 public:
  static constexpr double kWall = 1;

  World() {
    if (::pipe(bumper_.data()) != 0) throw std::runtime_error{"cannot make a pipe"};
    physics_ = std::jthread{[this](const std::stop_token& stop) {
      for (bool was_touching = false; !stop.stop_requested();
           std::this_thread::sleep_for(std::chrono::milliseconds{2})) {
        position_ = std::clamp(position_ + 0.002 * speed_, -kWall, kWall);
        const bool is_touching = std::abs(position_) == kWall;
        if (!std::exchange(was_touching, is_touching) && is_touching && ::write(bumper_[1], "!", 1) != 1)
          return;
      }
    }};
  }
  World(const World&) = delete;
  World& operator=(const World&) = delete;
  ~World() {
    physics_ = {};
    for (const int end : bumper_) ::close(end);
  }

  [[nodiscard]] int bumper() const { return bumper_[0]; }
  [[nodiscard]] double position() const { return position_; }
  void drive(double speed) { speed_ = speed; }

 private:
  std::array<int, 2> bumper_{};
  std::atomic<double> position_{0};
  std::atomic<double> speed_{0};
  std::jthread physics_;
};

}  // namespace robot
