#pragma once

#include <sys/types.h>

#include <takt/plan.hpp>

#include "linux/futex.hpp"

namespace takt {

/// Whether a lane's thread has its place in the plan or has been made an ordinary one, for being out of
/// budget. An ordinary thread takes a real-time priority for a lock section, so that nothing outside the plan
/// holds it up.
class Standing {
 public:
  Standing(const Plan& plan, const Lane& lane)
      : lane_{lane}, is_fifo_{lane.kind != Lane::Kind::unreserved && plan.scheduler == Scheduler::fifo} {}

  void set_thread(pid_t thread) noexcept { thread_ = thread; }
  [[nodiscard]] bool is_fifo() const noexcept { return is_fifo_; }
  [[nodiscard]] bool is_demoted() const noexcept { return demoted_; }
  [[nodiscard]] bool is_in_section() const noexcept { return section_limit_.load() > Duration{}; }

  /// Under `fifo`, from its own thread or the watchdog. It finishes a section first, unless its `cpu` time
  /// shows that to be too long.
  void demote(Duration cpu) noexcept;
  void promote() noexcept;

  /// Under `deadline`, from any thread. It must be runnable: the kernel does not free the bandwidth of a
  /// thread that leaves SCHED_DEADLINE asleep.
  void make_absent() noexcept;
  [[nodiscard]] TimePoint may_return() const noexcept {
    return may_return_;
  }  ///< `kNoTimeout` unless it is absent.
  void come_back(bool has_reserved) noexcept;

  /// On its own thread. The section may last until its CPU time reaches `limit`.
  void enter_section(Duration limit) noexcept;
  void leave_section() noexcept;

 private:
  [[nodiscard]] bool is_ordinary() const noexcept { return demoted_ || lane_.kind == Lane::Kind::unreserved; }

  const Lane& lane_;
  bool is_fifo_;
  pid_t thread_ = 0;
  std::atomic<bool> demoted_{false};
  std::atomic<Duration> section_limit_{};
  std::atomic<TimePoint> may_return_{kNoTimeout};
};

}  // namespace takt
