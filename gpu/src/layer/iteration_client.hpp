#pragma once

#include <mutex>

#include "client/cuda.hpp"
#include "protocol/shared_state_mapping.hpp"

namespace takt::gpu::layer {

/// The program's side of the `IterationScheduler`. Its calls wait for the program's turn.
class IterationClient {
 public:
  /// `driver_mutex` is held by whatever else of the layer's calls the driver, which would hang while the
  /// memory is on the host.
  IterationClient(const SharedStateMapping& mapping, std::mutex& driver_mutex)
      : mapping_{mapping}, driver_mutex_{driver_mutex} {}

  void pass_boundary(bool can_move) noexcept;

  /// For an allocation that has failed. False if no other job makes room.
  bool wait_for_memory() noexcept;

  /// Under `driver_mutex`.
  [[nodiscard]] bool is_evicted() const { return is_evicted_; }

  /// From another thread: ends the process if one of the driver's checkpoint calls does not return.
  void enforce_checkpoint_timeout() const noexcept;

 private:
  bool wait_for_turn() noexcept;
  [[nodiscard]] std::uint64_t hash_peer_progress() const;
  cuda::Result call_checkpoint(const char* name, cuda::Result (*call)(int, cuda::Handle),
                               cuda::Handle arguments = nullptr) noexcept;
  void evict_memory() noexcept;
  bool restore_memory() noexcept;
  void set_evicted(bool is_evicted) noexcept;
  void publish_progress(ExecutionState execution_state) noexcept;

  const SharedStateMapping& mapping_;
  std::mutex& driver_mutex_;
  std::mutex mutex_;
  Progress progress_;
  Duration timeout_{};
  std::optional<std::uint64_t> abandoned_progress_;  ///< Of peers that were waited for in vain.
  std::atomic<const char*> checkpoint_call_{""};
  std::atomic<Duration> checkpoint_timeout_at_{kNever};
  bool is_evicted_ = false;
  bool has_reported_restore_failure_ = false;
};

}  // namespace takt::gpu::layer
