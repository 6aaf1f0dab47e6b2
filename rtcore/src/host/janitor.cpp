#include "host/janitor.hpp"

#include <fmt/format.h>
#include <kJanitorScript.hpp>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <random>

#include "linux/launch.hpp"

namespace takt {
namespace {

enum KeeperState : std::uint8_t { kStarting, kHolding, kFailed, kDismissed };

std::error_code send_text(int socket, std::string_view text) {
  return error_of(::send(socket, text.data(), text.size(), MSG_NOSIGNAL));
}

/// The shell inherits the limit, and would die at its first redirection with nothing undone.
void require_descriptor_limit(int inherited_count) {
  constexpr int kShellDescriptorCount = 8;
  const auto required = static_cast<rlim_t>(inherited_count) + kShellDescriptorCount;
  rlimit limit{};
  ::getrlimit(RLIMIT_NOFILE, &limit);
  if (limit.rlim_cur >= required) return;
  throw Error{
      Error::Kind::machine,
      fmt::format("the process that cleans up after the run needs an RLIMIT_NOFILE of {}, and it is {}; "
                  "raise it with `ulimit -n`",
                  required, limit.rlim_cur)};
}

pid_t spawn(int input, const fs::path& root, std::span<const Descriptor> locks) {
  Launch launch;
  launch.give(input, STDIN_FILENO);
  // Clear of the script's own descriptors and of every one that is copied.
  int first = 10;
  for (const Descriptor& lock : locks) first = std::max(first, lock.get() + 1);
  require_descriptor_limit(first + static_cast<int>(locks.size()));
  int next = first;
  for (const Descriptor& lock : locks) launch.give(lock.get(), next++);
  for (int number = STDERR_FILENO + 1; number < first; ++number) launch.close(number);
  launch.close_from(next);
  launch.silence(STDOUT_FILENO);
  launch.silence(STDERR_FILENO);

  // The script travels in the environment, so that killing takt by its command line spares the janitor.
  const char* path = ::secure_getenv("PATH");
  const std::vector variables{
      fmt::format("SCRIPT={}", kJanitorScript),
      fmt::format("PATH=/usr/sbin:/usr/bin:/sbin:/bin:{}", path != nullptr ? path : "/bin")};
  pid_t process = 0;
  require(
      launch.start(process,
                   {"/bin/sh", "-c", "eval \"$SCRIPT\"", "core-janitor", std::to_string(::getpid()), root},
                   POSIX_SPAWN_SETSID, variables),
      "start /bin/sh, which cleans up after the run");
  return process;
}

}  // namespace

fs::path unused_path(const fs::path& parent, std::string_view prefix) {
  std::random_device random;
  return fs::absolute(parent) / fmt::format("{}{:08x}{:08x}", prefix, random(), random());
}

Janitor::Janitor(const fs::path& cpuset_root, std::span<const Descriptor> locks) {
  std::array<int, 2> ends{};
  require(error_of(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())), "make a socket pair");
  socket_ = Descriptor{ends[0]};
  const Descriptor theirs{ends[1]};
  process_ = spawn(theirs.get(), cpuset_root, locks);
}

Janitor::~Janitor() {
  if (socket_) std::ignore = send_text(socket_.get(), farewell_);
  keeper_state_.store(kDismissed);
  keeper_.reset();
  while (::waitpid(process_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Janitor::will_undo(std::string_view step, int argument, const fs::path& path) {
  if (path.native().find('\n') != std::string::npos)
    throw Error{Error::Kind::input,
                path.string() + ": takt can't clean up a path with a line break in it; choose another"};
  require(send_text(socket_.get(), fmt::format("{} {} {}\n", step, argument, path.string())),
          "reach the process that cleans up after the run");
}

void Janitor::make_folder(std::string_view step, int argument, const fs::path& folder) {
  will_undo(step, argument, folder);
  require(error_of(::mkdir(folder.c_str(), S_IRWXU)), "make a folder in " + folder.parent_path().string());
}

/// The socket moves to a thread with a descriptor table of its own, which closes when that one thread dies.
void Janitor::seal() {
  keeper_.emplace(Thread::kSmallStack, [this, socket = socket_.get()] {
    Thread::set_name("takt-keeper");
    const auto number = static_cast<unsigned>(socket);
    const bool alone = ::close_range(number + 1, ~0U, CLOSE_RANGE_UNSHARE) == 0;
    if (alone && number > 0) ::close_range(0, number - 1, 0);
    keeper_state_.store(alone ? kHolding : kFailed);
    if (!alone) return;
    while (keeper_state_.load() == kHolding) keeper_state_.wait(kHolding);
    ::syscall(SYS_sendto, socket, farewell_.data(), farewell_.size(), MSG_NOSIGNAL, nullptr, 0);
  });
  while (keeper_state_.load() == kStarting) keeper_state_.wait(kStarting);
  if (keeper_state_.load() == kHolding) socket_ = {};
}

}  // namespace takt
