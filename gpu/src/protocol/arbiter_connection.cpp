#include "protocol/arbiter_connection.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cerrno>

#include "linux/futex.hpp"
#include "linux/local_socket.hpp"
#include "protocol/socket_directory.hpp"

namespace takt::gpu {
namespace {

constexpr std::chrono::milliseconds kHandshakeTimeout = 2s;

/// Anyone can listen in the socket directory, and an arbiter can hold its clients up.
bool is_trusted(const Descriptor& socket, const Descriptor& memory) {
  const uid_t user = peer_of(socket).user;
  if (user == 0 || user == ::geteuid()) return true;
  std::int64_t named = -1;
  const bool has_group =
      ::pread(memory.get(), &named, sizeof named, offsetof(ArbiterState, group)) == sizeof named &&
      named >= 0;
  const auto group = static_cast<gid_t>(named);
  return has_group && is_peer_in_group(socket, group) && (::getegid() == group || ::group_member(group) != 0);
}

}  // namespace

ArbiterConnection::ArbiterConnection(std::string address, const ConnectRequest& first)
    : connect_request{first}, address_{std::move(address)} {
  connect_request.program = FixedString<32>::of(program_invocation_short_name);
}

ConnectResponse ArbiterConnection::join() {
  Descriptor socket = connect_to_arbiter(address_);
  ConnectResponse response;
  ::send(socket.get(), &connect_request, sizeof connect_request, MSG_NOSIGNAL);
  if (!socket || !await_readable(socket, kHandshakeTimeout) ||
      ::recv(socket.get(), &response, sizeof response, 0) != sizeof response)
    return {};
  if (response.answer != ConnectResponse::kAccepted) return response;
  const Descriptor memory =
      await_readable(socket, kHandshakeTimeout) ? receive_descriptor(socket) : Descriptor{};
  struct stat status{};
  if (!memory || ::fstat(memory.get(), &status) != 0 ||
      std::cmp_not_equal(status.st_size, SegmentLayout{}.size()) || response.client_index >= kMaxClientCount)
    return {};
  if (!is_trusted(socket, memory))
    return {.reason = FixedString<496>::of("it belongs to a user who is not in a group of yours")};
  mapping_.attach(memory, connect_request.needs_slot != 0 ? std::optional<std::size_t>{response.client_index}
                                                          : std::nullopt);
  socket_ = std::move(socket);
  return response;
}

void ArbiterConnection::leave() noexcept {
  mapping_.detach();
  socket_ = {};
}

bool ArbiterConnection::watch(Duration time) {
  pollfd polled{socket_.get(), POLLIN, 0};
  const timespec timeout = to_timespec(TimePoint{time});
  if (::ppoll(&polled, 1, &timeout, nullptr) > 0) socket_ = {};
  return static_cast<bool>(socket_);
}

}  // namespace takt::gpu
