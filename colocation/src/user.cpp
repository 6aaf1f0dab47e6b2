#include <fmt/format.h>
#include <pwd.h>

#include <charconv>

#include "linux/child.hpp"
#include "user_command.hpp"

namespace takt::colocation {
namespace {

/// The largest value is no id: setresuid(2) takes it for "unchanged".
std::optional<id_t> parse_id(std::string_view text) {
  id_t id = 0;
  const char* const text_end = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), text_end, id);
  return error == std::errc{} && end == text_end && id != static_cast<id_t>(-1) ? std::optional{id}
                                                                                : std::nullopt;
}

std::optional<id_t> read_id_variable(const char* name) {
  const char* const text = ::secure_getenv(name);
  if (text == nullptr) return std::nullopt;
  if (const std::optional<id_t> id = parse_id(text)) return id;
  throw Error{Error::Kind::input,
              fmt::format("{}=\"{}\" is not a numeric id; name the command's user with --user", name, text)};
}

}  // namespace

User find_user(const std::string& name_or_id) {
  constexpr std::size_t kBufferSize = 1 << 16;
  const std::optional<id_t> id = parse_id(name_or_id);
  std::vector<char> buffer(kBufferSize);
  passwd entry{};
  passwd* found = nullptr;
  if (id) {
    ::getpwuid_r(*id, &entry, buffer.data(), buffer.size(), &found);
  } else {
    ::getpwnam_r(name_or_id.c_str(), &entry, buffer.data(), buffer.size(), &found);
  }
  if (found != nullptr) return {entry.pw_uid, entry.pw_gid, entry.pw_name, entry.pw_dir};
  if (id) return {*id, *id};
  throw Error{Error::Kind::input, fmt::format("there is no user named \"{}\"", name_or_id)};
}

std::optional<User> find_invoking_user() {
  const std::optional<id_t> user_id = ::geteuid() == 0 ? read_id_variable("SUDO_UID") : std::nullopt;
  if (!user_id) return std::nullopt;
  User user = find_user(std::to_string(*user_id));
  user.group_id = read_id_variable("SUDO_GID").value_or(user.group_id);
  return user;
}

/// posix_spawn(3) can't change credentials, and a fork would write-protect the memory of an executor in this
/// process, so setpriv(1) of util-linux does it. The path is absolute because BusyBox prefers its own applet,
/// which has no --reuid.
std::vector<std::string> make_user_command(std::vector<std::string> command,
                                           const std::optional<User>& user) {
  if (!user || user->user_id == ::geteuid() || command.empty()) return command;
  if (::geteuid() != 0)
    throw Error{Error::Kind::machine, fmt::format("only root can run a command as user {}", user->user_id)};
  require_program(command[0]);
  const std::string name = user->name.empty() ? std::to_string(user->user_id) : user->name;
  command.insert(command.begin(), {"env", "HOME=" + user->home_directory, "USER=" + name, "LOGNAME=" + name,
                                   "/usr/bin/setpriv", fmt::format("--reuid={}", user->user_id),
                                   fmt::format("--regid={}", user->group_id),
                                   user->name.empty() ? "--clear-groups" : "--init-groups", "--"});
  return command;
}

}  // namespace takt::colocation
