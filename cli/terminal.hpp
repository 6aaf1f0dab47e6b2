#pragma once

#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <iostream>
#include <string>

namespace takt::cli {

/// The whole screen and single keys, for as long as this lives. Ctrl-C comes as a key, and so does a signal
/// to end.
class Terminal {
 public:
  static constexpr std::string_view kInterrupt = "\x03";

  Terminal() {
    ::tcgetattr(STDIN_FILENO, &before_);
    termios keys = before_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO | ISIG);
    ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    struct sigaction action{};
    action.sa_handler = [](int signal) { is_ending = signal != SIGWINCH ? 1 : is_ending; };
    for (const int signal : {SIGWINCH, SIGTERM, SIGINT, SIGHUP}) ::sigaction(signal, &action, nullptr);
    std::cout << "\x1b[?1049h\x1b[?25l\x1b[?7l" << std::flush;
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;
  ~Terminal() {
    std::cout << "\x1b[?7h\x1b[?25h\x1b[?1049l" << std::flush;
    ::tcsetattr(STDIN_FILENO, TCSANOW, &before_);
  }

  [[nodiscard]] static winsize size() {
    winsize size{};
    return ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_row > 1 && size.ws_col > 0
               ? size
               : winsize{24, 80, 0, 0};
  }

  /// Empty if the time passes first, or the window changes.
  [[nodiscard]] std::string key(int milliseconds) {
    pollfd input{STDIN_FILENO, POLLIN, 0};
    if (typed_.empty() && is_ending == 0 && ::poll(&input, 1, milliseconds) > 0) {
      std::array<char, 4096> bytes{};
      const auto count = ::read(STDIN_FILENO, bytes.data(), bytes.size());
      typed_ =
          count > 0 ? std::string{bytes.data(), static_cast<std::size_t>(count)} : std::string{kInterrupt};
    }
    if (is_ending != 0) return std::string{kInterrupt};
    // A held key comes many times in one read. A sequence is Escape, a bracket or O, numbers, and a last
    // letter.
    const std::size_t last = typed_.starts_with('\x1b') ? typed_.find_first_not_of("0123456789;", 2) : 0;
    std::string key = typed_.substr(0, std::min(last, typed_.size()) + 1);
    typed_.erase(0, key.size());
    return key;
  }

 private:
  static inline volatile std::sig_atomic_t is_ending = 0;
  termios before_{};
  std::string typed_;
};

}  // namespace takt::cli
