#include "linux/scheduling.hpp"

#include <linux/capability.h>
#include <sched.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>

#include "linux/file.hpp"

namespace takt {
namespace {

/// `struct sched_attr` of sched_setattr(2), which glibc declares only from 2.41.
struct Attributes {
  std::uint32_t size = sizeof(Attributes);
  std::uint32_t policy = 0;
  std::uint64_t flags = 0;
  std::int32_t nice = 0;
  std::int32_t priority = 0;
  std::int64_t runtime = 0;
  std::int64_t deadline = 0;
  std::int64_t period = 0;
};

/// Without this a lane can't start a thread, and io_uring can't start its workers.
constexpr std::uint64_t kResetOnFork = 0x01;

/// Marks the frequency governor's thread, whose reservation is nominal.
constexpr std::uint64_t kGovernor = 0x10000000;

std::error_code set_policy(pid_t thread, int policy, int priority) noexcept {
  const sched_param parameters{.sched_priority = priority};
  return error_of(::sched_setscheduler(thread, policy | SCHED_RESET_ON_FORK, &parameters));
}

}  // namespace

std::error_code set_deadline(const Reservation& reservation) noexcept {
  const Attributes attributes{.policy = SCHED_DEADLINE,
                              .flags = kResetOnFork,
                              .runtime = reservation.runtime.count(),
                              .deadline = reservation.deadline.count(),
                              .period = reservation.period.count()};
  return error_of(::syscall(SYS_sched_setattr, 0, &attributes, 0));
}

std::error_code set_fifo(int priority, pid_t thread) noexcept {
  return set_policy(thread, SCHED_FIFO, priority);
}

std::error_code set_ordinary(pid_t thread) noexcept { return set_policy(thread, SCHED_OTHER, 0); }

std::error_code give_up_reservation(pid_t thread) noexcept {
  // A change to a reservation is booked at once.
  const Attributes next_to_nothing{.policy = SCHED_DEADLINE,
                                   .flags = kResetOnFork,
                                   .runtime = 2'000,
                                   .deadline = 100'000'000,
                                   .period = 100'000'000};
  if (policy_of(thread).policy == SCHED_DEADLINE) ::syscall(SYS_sched_setattr, thread, &next_to_nothing, 0);
  return set_ordinary(thread);
}

std::error_code set_idle(pid_t thread) noexcept {
  const sched_param parameters{};
  return error_of(::sched_setscheduler(thread, SCHED_IDLE, &parameters));
}

int set_nice(int nice, pid_t thread) noexcept {
  const int before = ::getpriority(PRIO_PROCESS, static_cast<id_t>(thread));
  ::setpriority(PRIO_PROCESS, static_cast<id_t>(thread), nice);
  return before;
}

std::error_code set_affinity(std::span<const int> cores, pid_t thread) noexcept {
  cpu_set_t mask{};
  for (const int core : cores) CPU_SET(static_cast<std::size_t>(core), &mask);
  return error_of(::sched_setaffinity(thread, sizeof mask, &mask));
}

std::vector<int> affinity(pid_t thread) {
  cpu_set_t mask{};
  ::sched_getaffinity(thread, sizeof mask, &mask);
  std::vector<int> cores;
  for (int core = 0; core < CPU_SETSIZE; ++core) {
    if (CPU_ISSET(static_cast<std::size_t>(core), &mask)) cores.push_back(core);
  }
  return cores;
}

ThreadPolicy policy_of(pid_t thread) noexcept {
  Attributes attributes;
  if (::syscall(SYS_sched_getattr, thread, &attributes, sizeof attributes, 0) != 0) return {};
  ThreadPolicy found{.policy = static_cast<int>(attributes.policy), .priority = attributes.priority};
  if (attributes.policy == SCHED_DEADLINE && (attributes.flags & kGovernor) == 0) {
    found.reservation = {Duration{attributes.runtime}, Duration{attributes.deadline},
                         Duration{attributes.period}};
  }
  return found;
}

Duration cpu_time(clockid_t clock) noexcept {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::chrono::seconds{time.tv_sec} + Duration{time.tv_nsec};
}

long count_sleeps() noexcept {
  rusage usage{};
  ::getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

bool has_capability(int capability) noexcept {
  __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3, .pid = 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  const auto bit = static_cast<unsigned>(capability);
  return ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         ((sets[bit / 32].effective >> (bit % 32)) & 1U) != 0;
}

}  // namespace takt
