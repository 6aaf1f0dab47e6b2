// From writing a descriptor on one core to the start of the job on another: an event task against a bare
// thread in ppoll that has the same core and the same reservation.

#include <poll.h>
#include <sys/eventfd.h>

#include <thread>

#include "host/claim.hpp"
#include "soft.hpp"

namespace bench {
namespace {

class Device {
 public:
  [[nodiscard]] int descriptor() const { return file_.get(); }

  void send_all() {
    const Pinned here{first_core()};
    for (int event = 0; event < kEvents; ++event) {
      std::this_thread::sleep_for(1100us);
      sent_ = Clock::now();
      ::eventfd_write(file_.get(), 1);
      while (received_ <= event) {
      }
    }
  }

  /// False after the last.
  bool receive(std::vector<Duration>& delays) {
    delays.push_back(Clock::now() - sent_.load());
    eventfd_t count = 0;
    ::eventfd_read(file_.get(), &count);
    return ++received_ < kEvents;
  }

  static constexpr int kEvents = 500;

 private:
  takt::Descriptor file_{::eventfd(0, EFD_NONBLOCK)};
  std::atomic<takt::TimePoint> sent_{};
  std::atomic<int> received_{0};
};

void with_takt(const takt::TaskSet& set, std::vector<Duration>& delays) {
  Device device;
  takt::Executor executor{set};
  executor.release_on("device", device.descriptor());
  executor.on("device", [&] { device.receive(delays); });
  if (set.tasks.size() > 1) executor.on("neighbour", [] {});
  executor.start();
  std::this_thread::sleep_for(100ms);
  device.send_all();
  executor.stop();
}

void bare(const takt::Plan& plan, std::vector<Duration>& delays) {
  Device device;
  const takt::Claim claim{plan};
  const std::jthread waiter{[&] {
    takt::require(claim.enter(last_core()), "enter the core");
    takt::require(takt::set_deadline(plan.lanes.front().reservation), "reserve");
    pollfd polled{device.descriptor(), POLLIN, 0};
    do {
      ::ppoll(&polled, 1, nullptr, nullptr);
    } while (device.receive(delays));
  }};
  std::this_thread::sleep_for(100ms);
  device.send_all();
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return guarded([] {
    constexpr std::size_t kRounds = 11;
    takt::TaskSet alone = takt::parse(
        "platform: {scheduler: deadline}\ntasks: [{name: device, trigger: event, period: 1ms, wcet: 100us}]");
    alone.platform.cores = {last_core()};
    takt::TaskSet shared = alone;
    shared.tasks.push_back({.name = "neighbour", .period = 20ms, .wcet = 10us});
    std::array<std::vector<Duration>, 3> delays;
    for (auto& each : delays) each.reserve(kRounds * Device::kEvents);
    for (std::size_t round = 0; round < kRounds; ++round) {
      bare(takt::analyze(alone), delays[0]);
      with_takt(alone, delays[1]);
      with_takt(shared, delays[2]);
    }
    takt::Table table{1, {{"", "bare ppoll", "takt, alone on its core", "beside another lane"}}};
    for (const double share : {0.5, 0.99}) {
      const Duration peer = quantile(delays[0], share);
      const auto own = [&](std::size_t i) {
        const Duration delay = quantile(delays.at(i), share);
        return fmt::format("{} ({:.2f}x)", show(delay), ratio(delay, peer));
      };
      table.rows.push_back({fmt::format("p{:g}", 100 * share), show(peer), own(1), own(2)});
    }
    std::cout << table << "goal: within 1.2x\n";
  });
}
