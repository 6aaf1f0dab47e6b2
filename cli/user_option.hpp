#pragma once

#include <takt/user.hpp>

#include "command.hpp"

namespace takt::cli {

/// `--user`, of the subcommands that need root for themselves and run a command of the user's.
class UserOption {
 public:
  void add_to(Command& command) {
    command.add("--user", name_, "Run the command as this user (the one who ran sudo)");
  }

  [[nodiscard]] std::optional<colocation::User> get_user() const {
    return name_ ? colocation::find_user(*name_) : colocation::find_invoking_user();
  }

 private:
  std::optional<std::string> name_;
};

}  // namespace takt::cli
