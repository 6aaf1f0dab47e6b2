#include "protocol/socket_directory.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "linux/local_socket.hpp"

namespace takt::gpu {
namespace {

constexpr const char* kSocketSuffix = ".socket";
constexpr int kDirectoryFlags = O_RDONLY | O_DIRECTORY | O_CLOEXEC;

/// The path goes through the descriptor, since `sun_path` holds only 107 bytes.
Descriptor open_socket(const Descriptor& directory, const std::string& name,
                       int (*bind_or_connect)(int, const sockaddr*, socklen_t)) {
  Descriptor socket{::socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  sockaddr_un address{AF_UNIX, {}};
  ("/proc/self/fd/" + std::to_string(directory.get()) + '/' + name)
      .copy(address.sun_path, sizeof address.sun_path - 1);
  if (bind_or_connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0)
    return {};
  return socket;
}

/// Other users can write to the parent, so a symbolic link is never followed to set a mode.
void create_shared_directory(const fs::path& directory) {
  if (::mkdir(directory.c_str(), 0755) == 0)
    ::fchmodat(AT_FDCWD, directory.c_str(), 01777, AT_SYMLINK_NOFOLLOW);
}

}  // namespace

fs::path get_socket_directory() {
  const char* chosen = ::secure_getenv(kSocketDirectoryVariable);
  return chosen != nullptr && *chosen != 0 ? fs::absolute(chosen) : "/run/lock/takt-gpu";
}

Descriptor try_lock_directory(const fs::path& directory) {
  std::error_code ignored;
  fs::create_directories(directory.parent_path().parent_path(), ignored);
  create_shared_directory(directory.parent_path());
  create_shared_directory(directory);
  Descriptor lock{::open(directory.c_str(), kDirectoryFlags | O_NOFOLLOW)};
  if (const std::error_code error = error_of(lock.get()))
    throw Error{Error::Kind::machine, "cannot open the GPU arbiter's directory " + directory.string() + ": " +
                                          error.message() + "; create its parent with mode 1777, or set " +
                                          kSocketDirectoryVariable};
  return ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0 ? std::move(lock) : Descriptor{};
}

Listener listen_as_arbiter(const std::string& address) {
  if (address.starts_with('@')) return {.socket = listen_at(address)};
  Listener listener{try_lock_directory(address)};
  if (!listener.lock) return {};
  const std::string name = std::to_string(::geteuid()) + kSocketSuffix;
  ::unlinkat(listener.lock.get(), name.c_str(), 0);
  listener.socket = open_socket(listener.lock, name, ::bind);
  // Any user may connect. The arbiter checks the peer's credentials, and gives its reason for a refusal.
  const bool is_listening = listener.socket &&
                            ::fchmodat(listener.lock.get(), name.c_str(), 0666, AT_SYMLINK_NOFOLLOW) == 0 &&
                            ::listen(listener.socket.get(), SOMAXCONN) == 0;
  const std::error_code error = error_of(is_listening ? 0 : -1);
  require(error, "listen at " + address + '/' + name);
  return listener;
}

Descriptor connect_to_arbiter(const std::string& address) {
  if (address.starts_with('@')) return connect_to(address);
  const Descriptor directory{::open(address.c_str(), kDirectoryFlags)};
  for (const std::string& name : list_folder(address)) {
    if (!name.ends_with(kSocketSuffix)) continue;
    if (Descriptor socket = open_socket(directory, name, ::connect)) return socket;
  }
  return {};
}

}  // namespace takt::gpu
