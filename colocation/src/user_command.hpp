#pragma once

#include <vector>

#include <takt/user.hpp>

namespace takt::colocation {

/// A command line that executes `command`, in the same process, with the ids, groups and HOME of `user`.
/// `command` itself if `user` is empty or is this process's. Throws if `command[0]` can't be found.
std::vector<std::string> make_user_command(std::vector<std::string> command, const std::optional<User>& user);

}  // namespace takt::colocation
