#pragma once

#include "protocol/shared_state_mapping.hpp"

namespace takt::gpu {

/// A process's connection to an arbiter. Only `get_mapping` may be used from several threads.
class ArbiterConnection {
 public:
  ArbiterConnection(std::string address, const ConnectRequest& first);

  /// The reason is empty if no arbiter answers.
  ConnectResponse join();
  void leave() noexcept;

  /// Waits for that long, or until the arbiter has gone. Returns whether it is still there; if not, the old
  /// state stays in force among the clients until `join` succeeds.
  bool watch(Duration time);

  /// In a forked child, which must not keep its parent's slot.
  void close_after_fork() noexcept { socket_ = {}; }

  [[nodiscard]] const SharedStateMapping& get_mapping() const { return mapping_; }

  ConnectRequest connect_request;

 private:
  std::string address_;
  Descriptor socket_;
  SharedStateMapping mapping_;
};

}  // namespace takt::gpu
