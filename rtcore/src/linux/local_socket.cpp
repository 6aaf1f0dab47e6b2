#include "linux/local_socket.hpp"

#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cstring>

namespace takt {
namespace {

Descriptor open_with(std::string_view name, int (*call)(int, const sockaddr*, socklen_t)) {
  Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  sockaddr_un address{AF_UNIX, {}};
  const std::size_t length =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  if (call(socket.get(), reinterpret_cast<const sockaddr*>(&address), static_cast<socklen_t>(length)) != 0)
    return {};
  return socket;
}

/// One byte, with room for one descriptor.
struct Envelope {
  char byte = 0;
  iovec data{&byte, 1};
  alignas(cmsghdr) std::array<char, CMSG_LEN(sizeof(int))> control{};
  msghdr message{nullptr, 0, &data, 1, control.data(), control.size(), 0};
};

}  // namespace

Descriptor listen_at(std::string_view name) {
  Descriptor socket = open_with(name, ::bind);
  return ::listen(socket.get(), SOMAXCONN) == 0 ? std::move(socket) : Descriptor{};
}

Descriptor connect_to(std::string_view name) { return open_with(name, ::connect); }

Descriptor accept_from(const Descriptor& listener) {
  return Descriptor{::accept4(listener.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
}

Peer peer_of(const Descriptor& socket) {
  ucred peer{};
  socklen_t size = sizeof peer;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? Peer{peer.pid, peer.uid}
                                                                                : Peer{};
}

bool is_peer_in_group(const Descriptor& socket, gid_t group) {
  ucred peer{};
  socklen_t size = sizeof peer;
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.gid == group)
    return true;
  std::array<gid_t, 1024> groups{};
  size = sizeof groups;
  return ::getsockopt(socket.get(), SOL_SOCKET, SO_PEERGROUPS, groups.data(), &size) == 0 &&
         std::count(groups.data(), groups.data() + size / sizeof(gid_t), group) > 0;
}

bool await_readable(const Descriptor& socket, std::chrono::milliseconds limit) {
  pollfd polled{socket.get(), POLLIN, 0};
  int result = 0;
  while ((result = ::poll(&polled, 1, static_cast<int>(limit.count()))) < 0 && errno == EINTR) {
  }
  return result > 0;
}

bool has_hung_up(const Descriptor& socket) {
  pollfd polled{socket.get(), POLLRDHUP, 0};
  return ::poll(&polled, 1, 0) != 0;
}

void send_descriptor(const Descriptor& socket, const Descriptor& file) {
  Envelope envelope;
  const cmsghdr head{envelope.control.size(), SOL_SOCKET, SCM_RIGHTS};
  const int number = file.get();
  std::memcpy(envelope.control.data(), &head, sizeof head);
  std::memcpy(&envelope.control[CMSG_LEN(0)], &number, sizeof number);
  ::sendmsg(socket.get(), &envelope.message, MSG_NOSIGNAL);
}

Descriptor receive_descriptor(const Descriptor& socket) {
  Envelope envelope;
  int number = -1;
  if (::recvmsg(socket.get(), &envelope.message, MSG_CMSG_CLOEXEC) == 1 &&
      envelope.message.msg_controllen >= envelope.control.size())
    std::memcpy(&number, &envelope.control[CMSG_LEN(0)], sizeof number);
  return Descriptor{number};
}

}  // namespace takt
