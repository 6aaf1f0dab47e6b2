#pragma once

#include "arbiter/arbiter.hpp"
#include "protocol/arbiter_connection.hpp"

namespace takt::gpu {

/// A link that becomes the arbiter if there is none, and again if an embedded one ends.
class FailoverConnection {
 public:
  FailoverConnection(const std::string& address, const ConnectRequest& connect_request,
                     ArbiterOptions options);

  /// Throws if it is refused. Until `leave`, a thread then joins each new arbiter, and calls `look` now and
  /// then.
  void join(std::function<void(const std::string& trouble)> look = {});
  void leave() noexcept;
  ~FailoverConnection() { leave(); }
  FailoverConnection(const FailoverConnection&) = delete;
  FailoverConnection& operator=(const FailoverConnection&) = delete;

  [[nodiscard]] const SharedStateMapping& get_mapping() const { return connection_.get_mapping(); }

 private:
  ConnectResponse try_to_join(bool may_serve);

  std::string address_;
  ArbiterOptions options_;
  std::optional<Arbiter> arbiter_;
  ArbiterConnection connection_;
  std::atomic<bool> is_leaving_{false};
  std::optional<Thread> keeper_;
};

}  // namespace takt::gpu
