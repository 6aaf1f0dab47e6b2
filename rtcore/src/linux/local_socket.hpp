#pragma once

#include <sys/types.h>

#include <chrono>

#include "linux/file.hpp"

/// Unix sockets in the abstract namespace. None of these calls waits; a failure gives a descriptor that is
/// not valid.
namespace takt {

Descriptor listen_at(std::string_view name);
Descriptor connect_to(std::string_view name);
Descriptor accept_from(const Descriptor& listener);

struct Peer {
  pid_t process = 0;
  uid_t user = static_cast<uid_t>(-1);
};
Peer peer_of(const Descriptor& socket);
bool is_peer_in_group(const Descriptor& socket, gid_t group);

bool has_hung_up(const Descriptor& socket);

/// This one waits. It is also true if the other side has hung up.
bool await_readable(const Descriptor& socket, std::chrono::milliseconds limit);

void send_descriptor(const Descriptor& socket, const Descriptor& file);
Descriptor receive_descriptor(const Descriptor& socket);

}  // namespace takt
