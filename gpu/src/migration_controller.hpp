#pragma once

#include <deque>

#include "arbiter/failover_connection.hpp"
#include "device/device.hpp"

namespace takt::gpu {

/// Watches the devices that a command may use, and asks it to move when another would make it clearly faster:
/// a better GPU has come free, or it shares one while another idles.
class MigrationController {
 public:
  /// Joins each device's arbiter, or starts it.
  MigrationController(const GpuCommand& command, std::int64_t command_id);

  [[nodiscard]] const DeviceInfo& device() const { return sites_[here_].identity; }
  [[nodiscard]] const ArbiterOptions& options() const { return options_; }

  /// Call it now and then while the command runs. The `directory` is the layer's.
  void look(const fs::path& directory);

  /// When the command has ended: whether that was to move. `device` is then the new one.
  bool complete_migration(const fs::path& directory);

 private:
  struct CandidateDevice {
    CandidateDevice(DeviceInfo found, double own_speed, const ArbiterOptions& options)
        : identity{std::move(found)},
          speed{own_speed},
          connection{identity.address, {.needs_slot = 0}, options} {}

    DeviceInfo identity;
    double speed;
    FailoverConnection connection;
  };

  [[nodiscard]] double expected_speed(std::size_t site) const;
  [[nodiscard]] std::size_t best_site() const;
  [[nodiscard]] std::optional<Progress> own_progress() const;
  void say(const std::string& line) const;

  ArbiterOptions options_;
  std::int64_t command_id_;
  std::deque<CandidateDevice> sites_;
  std::size_t here_ = 0;
  std::optional<std::size_t> target_device_;
  Descriptor moving_;  ///< One command on the host moves at a time, or all would go to the same idle GPU.
  Duration pause_;
  Duration next_try_{};
  Duration give_up_at_{};
};

}  // namespace takt::gpu
