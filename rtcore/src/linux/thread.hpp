#pragma once

#include <pthread.h>

#include <csignal>
#include <functional>
#include <optional>
#include <string>

namespace takt {

/// One of takt's threads. Unlike std::thread it has a chosen stack, since all of it gets locked, and it
/// starts as an ordinary thread with asynchronous signals blocked. The destructor joins.
class Thread {
 public:
  static constexpr std::size_t kSmallStack = std::size_t{128} << 10;

  Thread(std::size_t stack, std::function<void()> body);
  Thread(Thread&& other) noexcept;
  Thread(const Thread&) = delete;
  Thread& operator=(const Thread&) = delete;
  Thread& operator=(Thread&&) = delete;
  ~Thread() { join(); }

  /// Takes away its real-time policy, and with it any wait for its next period.
  void make_ordinary() noexcept;
  void join() noexcept;
  void detach() noexcept;

  /// Whether the caller is such a thread.
  static bool is_current() noexcept;

  /// Names the calling thread, as far as the kernel's 15 bytes allow.
  static void set_name(const std::string& name) noexcept;

 private:
  std::optional<pthread_t> handle_;
};

/// While this lives, a `Thread` has the signal mask of the program's thread that started it. Threads and
/// processes inherit the mask of their creator. On any other thread it does nothing.
class ScopedProgramSignalMask {
 public:
  ScopedProgramSignalMask() noexcept;
  ScopedProgramSignalMask(const ScopedProgramSignalMask&) = delete;
  ScopedProgramSignalMask& operator=(const ScopedProgramSignalMask&) = delete;
  ~ScopedProgramSignalMask();

 private:
  sigset_t previous_mask_{};
};

}  // namespace takt
