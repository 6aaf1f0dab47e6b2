#pragma once

#include "client/launch_throttle.hpp"

namespace takt::gpu {

/// The throttle of one budget. A request is either made whole, by `begin_request`, `submit_request` and
/// `finish_request`, or gathered from the launches that come through `begin_launch`, until they add up to the
/// longest request or its time is up.
class BudgetThrottle final : public LaunchThrottle {
 public:
  /// What became of a request, with `GpuReport`'s counts as flags.
  struct RequestResult {
    Duration waited;
    Duration flight;
    Duration used;
    bool shared;  ///< Others had work on the device meanwhile.
    bool postponed;
    bool overlong;
    bool overrun;
  };

  /// It uses the process's reservation of that `index`.
  BudgetThrottle(const SharedStateMapping& mapping, std::size_t index, const GpuClaim& claim,
                 bool is_periodic, GpuEventPool& events,
                 std::function<void(const RequestResult&)> on_finish = {});

  void start_job(Duration release) noexcept;
  void end_job(Duration now) noexcept;

  std::optional<WaitCondition> begin_request(Duration now) noexcept;
  void submit_request(Duration now) noexcept;

  /// `elapsed` is between events around the request, and `host_delay` how long this thread took to record
  /// them.
  void finish_request(Duration now, Duration elapsed, Duration host_delay) noexcept;

  std::optional<WaitCondition> begin_launch(const Request& launch, Duration now,
                                            LaunchRecord& record) noexcept override;
  void end_launch(const Request& launch, Duration now, const LaunchRecord& record) noexcept override;
  void release_events() noexcept { tracker_.release_events(); }

  /// From any thread.
  [[nodiscard]] GpuReport get_report() const { return report_.get(); }

 private:
  void read_peers(Duration now) noexcept;
  void poll_fences(Duration now) noexcept;
  [[nodiscard]] Interference get_interference(Duration now) const;
  void finish_gathered_request(Duration now) noexcept;
  void charge_request(Duration now, Duration used, Duration certain) noexcept;
  void publish_state() noexcept;

  const SharedStateMapping& mapping_;
  SharedReservation& shared_;
  detail::GpuAccount account_;
  UsageTracker tracker_;
  std::function<void(const RequestResult&)> on_finish_;
  PeerSnapshot peers_;
  SharedValue<GpuReport> report_;
  Interference interference_;  ///< Of the present request.
  bool is_behind_others_ = false;
  bool is_gathering_ = false;
  Duration charged_time_{};  ///< Of the tracker's used time.
  bool holds_device_ = false;
};

}  // namespace takt::gpu
