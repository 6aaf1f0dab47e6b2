#pragma once

#include <string>

#include "linux/file.hpp"

/// Where clients find an arbiter. An address is the path of one directory for each device, which containers
/// can mount. The arbiter holds a lock on that directory and listens at `UID.socket` in it: the directory is
/// sticky, so one user could not replace the stale socket of another. An address that starts with '@' is an
/// abstract socket, for a device that only this process has.
namespace takt::gpu {

inline constexpr const char* kSocketDirectoryVariable = "TAKT_GPU_SOCKET_DIRECTORY";

/// The parent of every device's address.
fs::path get_socket_directory();

struct Listener {
  Descriptor lock{};
  Descriptor socket{};  ///< Not valid if the device has an arbiter already.
};

/// Throws if the directory or the socket can't be created.
Listener listen_as_arbiter(const std::string& address);

/// Not valid if no arbiter listens at `address`.
Descriptor connect_to_arbiter(const std::string& address);

/// Creates `directory` for all users if it is missing, and locks it until the descriptor is closed. Not valid
/// if another process has the lock. Throws if `directory` can't be opened.
Descriptor try_lock_directory(const fs::path& directory);

}  // namespace takt::gpu
