#pragma once

#include <atomic>

#include "linux/file.hpp"
#include "linux/thread.hpp"

namespace takt {

/// Counts how often the process is stopped and continued: by SIGSTOP, a debugger or the cgroup freezer. It
/// installs no signal handler. Its thread waits in epoll_wait(2) with signals blocked, and that call fails
/// with EINTR after a stop (signal(7)).
class StopDetector {
 public:
  StopDetector();
  StopDetector(const StopDetector&) = delete;
  StopDetector& operator=(const StopDetector&) = delete;
  ~StopDetector() { join_thread(); }

  /// After this the count is final.
  void join_thread() noexcept;

  [[nodiscard]] std::uint64_t get_stop_count() const noexcept { return stop_count_; }

 private:
  Descriptor exit_event_;
  Descriptor epoll_;
  std::atomic<std::uint64_t> stop_count_{0};
  std::optional<Thread> thread_;
};

}  // namespace takt
