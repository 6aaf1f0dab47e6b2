#pragma once

#include <sys/types.h>

#include <ctime>
#include <span>
#include <system_error>
#include <tuple>

#include <takt/plan.hpp>

/// The kernel's scheduling calls. A `thread` of 0 is the caller. Those marked noexcept are safe on a lane.
namespace takt {

std::error_code set_deadline(const Reservation& reservation) noexcept;
std::error_code set_fifo(int priority, pid_t thread = 0) noexcept;
std::error_code set_ordinary(pid_t thread = 0) noexcept;

/// Makes it ordinary for good. Otherwise the kernel takes its bandwidth off the books up to a period later,
/// from whatever scheduling domain its core is in by then, and the next run's new one would refuse lanes.
std::error_code give_up_reservation(pid_t thread = 0) noexcept;

/// SCHED_IDLE, which its children inherit.
std::error_code set_idle(pid_t thread) noexcept;

/// Where that is allowed. Returns the value that the thread had.
int set_nice(int nice, pid_t thread = 0) noexcept;
inline constexpr int kLeastNice = -20;

std::error_code set_affinity(std::span<const int> cores, pid_t thread = 0) noexcept;
std::vector<int> affinity(pid_t thread = 0);

struct ThreadPolicy {
  int policy = 0;
  int priority = 0;
  Reservation reservation{};  ///< All zero unless it holds SCHED_DEADLINE bandwidth.
};
ThreadPolicy policy_of(pid_t thread) noexcept;

/// A system call, which also makes the kernel check that thread's budget.
Duration cpu_time(clockid_t clock = CLOCK_THREAD_CPUTIME_ID) noexcept;

/// How often the calling thread has slept.
long count_sleeps() noexcept;

bool has_capability(int capability) noexcept;

}  // namespace takt
