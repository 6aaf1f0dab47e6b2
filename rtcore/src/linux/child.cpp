#include "linux/child.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "linux/futex.hpp"
#include "linux/launch.hpp"
#include "linux/procfs.hpp"

namespace takt {
namespace {

constexpr int kGate = 9;

[[noreturn]] void cannot_run(const std::string& program, int error) {
  throw Error{Error::Kind::input,
              fmt::format("{}: cannot run it: {}", program, std::generic_category().message(error))};
}

}  // namespace

void require_program(const std::string& program) {
  const char* path = ::secure_getenv("PATH");
  const bool is_path = program.find('/') != std::string::npos;
  int error = ENOENT;
  for (const std::string& folder : split(is_path ? "." : path != nullptr ? path : "/bin:/usr/bin", ':')) {
    const fs::path file = fs::path{folder} / program;
    if (!is_there(file)) continue;
    if (std::error_code ignored; fs::is_regular_file(file, ignored) && ::access(file.c_str(), X_OK) == 0)
      return;
    error = EACCES;
  }
  cannot_run(program, error);
}

Child::Child(std::vector<std::string> words, ChildOptions options) : has_own_group_{options.has_own_group} {
  if (words.empty()) throw Error{Error::Kind::input, "there is no command to run"};
  // If it were ignored, the exit status would be lost.
  struct sigaction action{};
  if (::sigaction(SIGCHLD, nullptr, &action) == 0 && action.sa_handler == SIG_IGN)
    std::ignore = std::signal(SIGCHLD, SIG_DFL);
  Descriptor theirs;
  if (options.is_held) {
    require_program(words[0]);
    std::array<int, 2> ends{};
    require(error_of(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data())),
            "make a socket pair");
    gate_ = Descriptor{ends[0]};
    theirs = Descriptor{ends[1]};
    // A fork would write-protect the memory of an executor in this process, so a shell does the waiting.
    words.insert(words.begin(),
                 {"/bin/sh", "-c", fmt::format(R"(read -r _ <&{0} && exec "$@" {0}<&-)", kGate), "sh"});
  }

  Launch launch;
  if (options.errors) {
    launch.give(*options.errors, STDERR_FILENO);
    launch.silence(STDIN_FILENO);
    launch.silence(STDOUT_FILENO);
  }
  if (theirs) launch.give(theirs.get(), kGate);
  if (const std::error_code error = launch.start(id_, words, has_own_group_ ? POSIX_SPAWN_SETPGROUP : 0,
                                                 std::move(options.environment)))
    cannot_run(words[0], error.value());
}

Child::~Child() {
  send(SIGKILL);
  while (::waitpid(id_, nullptr, 0) < 0 && errno == EINTR) {
  }
}

void Child::release() {
  ::send(gate_.get(), "\n", 1, MSG_NOSIGNAL);
  gate_ = {};
}

void Child::send(int signal) const { ::kill(has_own_group_ ? -id_ : id_, signal); }

std::optional<int> Child::status() const {
  siginfo_t end{};
  ::waitid(P_PID, static_cast<id_t>(id_), &end, WEXITED | WNOHANG | WNOWAIT);
  if (end.si_pid == 0) return std::nullopt;
  return end.si_status + (end.si_code == CLD_EXITED ? 0 : 128);
}

std::optional<int> Child::wait_for(Duration limit) const {
  const Descriptor handle{static_cast<int>(::syscall(SYS_pidfd_open, id_, 0))};
  require(error_of(handle.get()), "wait for a command");
  pollfd polled{handle.get(), POLLIN, 0};
  const timespec time = to_timespec(TimePoint{std::max(limit, Duration{})});
  while (::ppoll(&polled, 1, &time, nullptr) < 0 && errno == EINTR) {
  }
  return status();
}

Relay::Relay() {
  ::sigemptyset(&taken_);
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGWINCH, SIGCHLD})
    ::sigaddset(&taken_, signal);
  ::pthread_sigmask(SIG_BLOCK, &taken_, &before_);
}

Relay::~Relay() { ::pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

int Relay::pass_to(const Child& child, Duration limit) const {
  siginfo_t signal{};
  const timespec time = to_timespec(TimePoint{std::max(limit, Duration{})});
  if (::sigtimedwait(&taken_, &signal, &time) <= 0 || signal.si_signo == SIGCHLD) return 0;
  // What the terminal sends, the command gets by itself.
  if (signal.si_code != SI_KERNEL || signal.si_signo == SIGHUP) child.send(signal.si_signo);
  return signal.si_signo;
}

}  // namespace takt
