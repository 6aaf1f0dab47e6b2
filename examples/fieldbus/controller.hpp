#pragma once

#include <atomic>

#include <takt/executor.hpp>

#include "bus.hpp"

namespace fieldbus {

/// Holds a drive at the speed that a slow solver asks for, in step with the bus's clock.
class Controller {
 public:
  explicit Controller(Bus& bus) : bus_{bus} {}

  /// Binds the tasks of fieldbus.yaml.
  void bind(takt::Executor& executor) {
    executor.on("read", [this](takt::Job& job) { read(job); });
    executor.on("update", [this](takt::Job& job) { update(job); });
    executor.on("write", [this] { bus_.command(torque_); });
    executor.on("solve", [this](takt::Job& job) { solve(job); });
    executor.on_stop("write", [this] { bus_.command(0); });
  }

  /// To see what a fault does: `update` throws in this cycle.
  std::optional<std::uint64_t> faulty_cycle;

 private:
  /// A phase-locked loop: the shift follows the offset and its sum.
  void read(takt::Job& job) {
    feedback_ = bus_.exchange(job.release);
    const takt::Duration offset = offset_in_cycle(feedback_.bus_time);
    const takt::Duration wanted = -offset / 8 - summed_offset_ / 256;
    if (job.shift_next(wanted) == wanted) summed_offset_ += offset;  // Not while it is at max_shift.
  }

  void update(const takt::Job& job) {
    if (faulty_cycle && job.index >= *faulty_cycle) throw std::runtime_error{"the encoder failed"};
    const double error = setpoint_ - feedback_.speed;
    summed_error_ += error;
    torque_ = 4 * error + 0.05 * summed_error_;
  }

  /// Stands for an anytime solver: each round refines the answer, and some problems want more than there is
  /// time for.
  void solve(takt::Job& job) {
    using namespace std::chrono_literals;
    double speed = 0;
    for (auto rounds = 10 + job.index * 37 % 400; rounds > 0 && job.budget_left() > 500us; --rounds) {
      for (int step = 0; step < 10'000; ++step) speed += (10 - speed) * 1e-4;
    }
    setpoint_ = speed;
  }

  Bus& bus_;
  Feedback feedback_;
  takt::Duration summed_offset_{};
  double summed_error_ = 0;
  double torque_ = 0;
  std::atomic<double> setpoint_ = 0;
};

}  // namespace fieldbus
