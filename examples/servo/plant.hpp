#pragma once

#include <algorithm>

namespace servo {

struct State {
  double position = 0;  ///< rad
  double speed = 0;     ///< rad/s
};

/// A simulated motor with inertia and friction. A real program reads an encoder and drives an amplifier here.
class Plant {
 public:
  [[nodiscard]] State sense() const { return state_; }

  void drive(double torque, double seconds) {
    state_.speed += (torque - kFriction * state_.speed) / kInertia * seconds;
    state_.position += state_.speed * seconds;
  }

 private:
  static constexpr double kInertia = 0.01;
  static constexpr double kFriction = 0.05;

  State state_;
};

/// Proportional and derivative, critically damped at 30 rad/s.
inline double torque_for(const State& state, double target) {
  return std::clamp(9.0 * (target - state.position) - 0.55 * state.speed, -5.0, 5.0);
}

}  // namespace servo
