#pragma once

#include <map>
#include <vector>

#include "protocol/protocol.hpp"

namespace takt::gpu {

/// Orders the commands without a budget by the device time that each has had for its weight. It is told the
/// time and what their `ClientState`s say.
///
/// The policies are those of Menychtas, Shen and Scott, "Disengaged Scheduling for Fair, Protected Access to
/// Fast Computational Accelerators" (ASPLOS 2014). They infer use from how the device arbitrates; here one
/// command at a time has the device, and reports for how long.
class FairShareScheduler {
 public:
  struct ClientUsage {
    std::size_t client_index = 0;
    std::int64_t command_id = 0;
    double weight = 1;
    std::uint64_t busy_time = 0;
    std::uint64_t demand_time = 0;
    bool is_active = false;
  };

  FairShareScheduler(GpuPolicy policy, Duration interval) : policy_{policy}, interval_{interval} {}

  /// Returns the commands, from the one that launches first.
  std::vector<std::int64_t> rank_commands(Duration now, std::span<const ClientUsage> clients);

  /// Until the next decision: the interval, or for a token's holder its weight's part of that.
  [[nodiscard]] Duration get_slice() const;

 private:
  struct Command {
    double virtual_time = -1e300;  ///< Nanoseconds of device time for each unit of weight.
    double weight = 0;             ///< Zero if it has gone.
    Duration busy_time{};          ///< Since the last decision, as is the next.
    Duration demand_time{};
    bool is_active = false;
  };

  void read_usage(Duration elapsed, std::span<const ClientUsage> clients);
  void charge_commands(Duration elapsed);
  void limit_credit(Duration elapsed);

  GpuPolicy policy_;
  Duration interval_;
  Duration decided_at_{};
  std::int64_t first_command_ = 0;
  bool holds_token_ = false;  ///< That command keeps others waiting even while it idles.
  std::map<std::int64_t, Command> commands_;
  std::map<std::size_t, ClientUsage> last_usage_;  ///< By client index.
};

}  // namespace takt::gpu
