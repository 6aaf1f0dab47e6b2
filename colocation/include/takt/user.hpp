#pragma once

#include <sys/types.h>

#include <optional>
#include <string>

/// The account under which `colocate` and the profilers run a command. Link `takt::colocation`.
namespace takt::colocation {

struct User {
  uid_t user_id = 0;
  gid_t group_id = 0;
  std::string name{};  ///< Empty if the user database has no entry for `user_id`.
  std::string home_directory = "/";
};

/// Looks up a name or a numeric id, which needs no entry. Throws `Error` for an unknown name.
User find_user(const std::string& name_or_id);

/// The user who ran sudo, from SUDO_UID and SUDO_GID. Empty unless this process is root and has SUDO_UID.
std::optional<User> find_invoking_user();

}  // namespace takt::colocation
