#pragma once

#include <csignal>

#include <takt/time.hpp>

#include "linux/file.hpp"

namespace takt {

struct ChildOptions {
  std::optional<std::vector<std::string>> environment{};  ///< Default: this process's.
  bool is_held = false;        ///< It waits for `release`, so that it can be placed before it does anything.
  bool has_own_group = false;  ///< Signals then go to all of the group.
  /// If given, its errors go to this descriptor, and it has no input or other output.
  std::optional<int> errors{};
};

/// Throws unless the program can be found and run.
void require_program(const std::string& program);

/// A command in a process of its own. Its id stays its own until destruction, which kills it if it still
/// runs.
class Child {
 public:
  explicit Child(std::vector<std::string> words, ChildOptions options = {});
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  [[nodiscard]] pid_t id() const { return id_; }
  void release();
  void send(int signal) const;

  /// Empty while it runs, and 128 + the signal if it was killed.
  [[nodiscard]] std::optional<int> status() const;
  [[nodiscard]] std::optional<int> wait_for(Duration limit) const;

 private:
  pid_t id_ = 0;
  bool has_own_group_;
  Descriptor gate_;
};

constexpr bool asks_to_end(int signal) {
  return signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
}

/// Takes the signals that are a command's business. It has to be there before other threads start.
class Relay {
 public:
  Relay();
  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;
  ~Relay();

  /// Waits for one signal or the child's end, and passes the signal on. Returns it, or 0.
  int pass_to(const Child& child, Duration limit) const;

 private:
  sigset_t taken_{};
  sigset_t before_{};
};

}  // namespace takt
