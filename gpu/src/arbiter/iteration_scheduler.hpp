#pragma once

#include <map>

#include "protocol/protocol.hpp"

namespace takt::gpu {

/// Gives iterative jobs the device in turns, after Gandiva (Xiao and others, OSDI 2018). It is told the time
/// and what their `ClientState`s say.
///
/// A turn ends only at a boundary between iterations, and the one that has waited longest goes next,
/// newcomers first. Two whose pace alone is known are tried together, and stay so while that gets more done.
/// Once memory has been short, one runs at a time and the others' memory goes to the host.
class IterationScheduler {
 public:
  /// Each has a bit for each slot; see `ArbiterState`.
  struct Decision {
    std::uint64_t suspend_mask = 0;
    std::uint64_t evict_mask = 0;
    std::uint64_t memory_grant_mask = 0;
    bool operator==(const Decision&) const = default;
  };

  explicit IterationScheduler(Duration slice) : slice_{slice} {}

  /// `progress` is by client index.
  Decision decide(Duration now, const std::map<std::size_t, Progress>& progress);
  void remove_client(std::size_t client_index);

 private:
  struct JobState {
    Progress now{};
    Progress at_start{};  ///< Of its turn.
    std::int64_t last_turn = 0;
    std::optional<double> pace{};  ///< Nanoseconds an iteration, alone.
    std::map<std::size_t, double> gains{};
  };

  /// It has not come to a boundary for long, and nobody should wait for it.
  [[nodiscard]] bool is_stalled(const JobState& member, Duration now) const;
  [[nodiscard]] bool is_turn_over(Duration now) const;
  [[nodiscard]] bool are_others_suspended(Duration now) const;
  void learn();
  [[nodiscard]] std::uint64_t choose(Duration now) const;
  [[nodiscard]] std::optional<std::size_t> partner_of(std::size_t client_index, Duration now) const;

  Duration slice_;
  std::map<std::size_t, JobState> members_;
  std::uint64_t running_ = 0;
  std::uint64_t next_ = 0;  ///< While the others come to their boundaries.
  Duration started_{};
  std::int64_t turns_ = 0;
  bool is_memory_constrained_ = false;
};

}  // namespace takt::gpu
