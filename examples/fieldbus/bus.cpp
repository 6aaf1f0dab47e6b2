#include "bus.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <cmath>
#include <system_error>
#include <thread>

namespace fieldbus {
namespace {

using namespace std::chrono_literals;

constexpr takt::Duration kWireTime = 30us;

struct Frame {
  bool is_command = false;
  double torque = 0;
  takt::TimePoint sent{};
};

void check(ssize_t result) {
  if (result < 0) throw std::system_error{errno, std::generic_category(), "the bus"};
}

}  // namespace

SimulatedBus::SimulatedBus() {
  check(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, sockets_.data()));
}

SimulatedBus::~SimulatedBus() {
  for (const int socket : sockets_) ::close(socket);
}

takt::Duration SimulatedBus::bus_time(takt::TimePoint time) const {
  const takt::Duration elapsed = time - powered_;
  return elapsed + elapsed / 10'000;
}

Feedback SimulatedBus::exchange(takt::TimePoint release) {
  const Frame frame{.sent = takt::Clock::now()};
  check(::send(sockets_[0], &frame, sizeof frame, 0));
  std::this_thread::sleep_until(frame.sent + kWireTime);
  serve_drive();
  Feedback feedback;
  check(::recv(sockets_[0], &feedback, sizeof feedback, 0));
  // How late the frame left says nothing about the clocks.
  feedback.bus_time -= frame.sent - release;

  if (++frames_ > 1s / kCycle) {
    log_.worst_offset = std::max(log_.worst_offset, std::chrono::abs(offset_in_cycle(bus_time(release))));
  }
  return feedback;
}

void SimulatedBus::command(double torque) {
  const Frame frame{.is_command = true, .torque = torque};
  check(::send(sockets_[0], &frame, sizeof frame, 0));
}

void SimulatedBus::serve_drive() {
  for (Frame frame; ::recv(sockets_[1], &frame, sizeof frame, MSG_DONTWAIT) > 0;) {
    if (frame.is_command) {
      log_.last_torque = frame.torque;
      log_.greatest_torque = std::max(log_.greatest_torque, std::abs(frame.torque));
      continue;
    }
    log_.speed += 0.01 * (log_.last_torque - 0.5 * log_.speed);
    const Feedback feedback{bus_time(frame.sent), log_.speed};
    check(::send(sockets_[1], &feedback, sizeof feedback, 0));
    return;
  }
}

SimulatedBus::Log SimulatedBus::log() {
  serve_drive();
  return log_;
}

}  // namespace fieldbus
