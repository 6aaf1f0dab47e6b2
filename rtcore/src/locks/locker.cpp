#include <fmt/format.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <takt/detail/locker.hpp>

#include "linux/scheduling.hpp"
#include "locks/lock_user.hpp"
#include "locks/mutex_access.hpp"
#include "observe/tracepoints.hpp"

namespace takt {

detail::Locker& detail::introduce() noexcept {
  Locker& me = this_locker;
  if (me.list != nullptr) return me;
  // A forked child has another id, and an empty list.
  static const int kRegistered = ::pthread_atfork(nullptr, nullptr, [] { this_locker = {}; });
  std::ignore = kRegistered;
  std::size_t size = 0;
  me.id = static_cast<std::uint32_t>(::gettid());
  if (::syscall(SYS_get_robust_list, 0, &me.list, &size) == 0 && me.list != nullptr) return me;

  // As under an emulator: the kernel will not read it, but it still says what the thread holds.
  thread_local std::array<std::uintptr_t, 3> own{};
  own[0] = reinterpret_cast<std::uintptr_t>(own.data());
  me.list = reinterpret_cast<RobustList*>(own.data());
  return me;
}

TracedWait::TracedWait(const Mutex& mutex, bool at_gate) noexcept {
  if (const LockUser* user = detail::this_locker.user)
    TAKT_TRACE(lock_wait, user->run, user->lane, MutexAccess::holder(mutex), at_gate,
               std::string_view{MutexAccess::label(mutex).data()});
}

TracedWait::~TracedWait() {
  if (const LockUser* user = detail::this_locker.user) TAKT_TRACE(lock_resume, user->run, user->lane);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the format is checked when it is compiled.
Caller::Caller() noexcept {
  const detail::Locker& me = detail::introduce();
  if (me.user != nullptr) {
    task_ = me.user->name();
    patience_ = me.user->deadline();
    return;
  }
  std::array<char, 16> name{};
  ::prctl(PR_GET_NAME, name.data());
  fmt::format_to_n(thread_.data(), thread_.size() - 1, "thread {} ({})", me.id, name.data());
  patience_ = kNever - Duration{policy_of(0).priority};
}

}  // namespace takt
