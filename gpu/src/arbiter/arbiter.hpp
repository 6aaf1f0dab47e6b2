#pragma once

#include <list>

#include "arbiter/client_table.hpp"
#include "linux/thread.hpp"
#include "protocol/socket_directory.hpp"

namespace takt::gpu {

/// Throws if they make no sense.
void check(const ArbiterOptions& options);

/// "train (4711) made a GPU request of ...", for a client that has made one that was too long.
std::string describe_overlong(const ConnectRequest& client, std::int64_t process,
                              const RequestLimitViolations& overlong, Duration longest_request);

/// The thread that lets clients in and out and shares the device. No deadline depends on it.
class Arbiter {
 public:
  /// `listener` is at the device's address.
  Arbiter(Listener listener, const ArbiterOptions& options, bool is_embedded);
  Arbiter(const Arbiter&) = delete;
  Arbiter& operator=(const Arbiter&) = delete;
  ~Arbiter();

 private:
  struct Connection {
    Descriptor socket;
    Duration since{};
    pid_t process = 0;
    Descriptor handle{};  ///< Of the process. It tells of its end even if a child keeps the socket.
    bool is_accepted = false;
    std::optional<std::size_t> client_index{};
    bool is_killed = false;
  };

  void serve();
  void wait_for_events(Duration until) const;
  void accept();

  /// Returns whether it is still there.
  bool handle_connection(Connection& connection);
  bool handle_handshake(Connection& connection);
  void enforce_request_limit(Connection& connection, std::size_t client_index);

  Listener listener_;
  ArbiterOptions options_;
  std::int64_t group_;
  ClientTable clients_;
  std::list<Connection> connections_;
  Duration due_{};
  Descriptor ending_;
  std::optional<Thread> thread_;
};

}  // namespace takt::gpu
