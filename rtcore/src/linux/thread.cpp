#include "linux/thread.hpp"

#include <link.h>
#include <sys/prctl.h>

#include <csignal>
#include <memory>

#include "linux/file.hpp"
#include "linux/scheduling.hpp"

namespace takt {
namespace {

thread_local bool is_takt_thread = false;
thread_local sigset_t program_signal_mask{};

struct ThreadStart {
  std::function<void()> body;
  sigset_t program_signal_mask{};
};

void* run_body(void* argument) {
  const std::unique_ptr<ThreadStart> start{static_cast<ThreadStart*>(argument)};
  program_signal_mask = start->program_signal_mask;
  is_takt_thread = true;
  std::ignore = set_ordinary();
  ::prctl(PR_SET_TIMERSLACK, 1);
  start->body();
  return nullptr;
}

/// glibc carves the program's thread_local variables out of the stack.
std::size_t thread_local_size() {
  std::size_t total = 0;
  ::dl_iterate_phdr(
      [](dl_phdr_info* library, std::size_t /*size*/, void* sum) {
        for (const auto& segment : std::span{library->dlpi_phdr, library->dlpi_phnum}) {
          if (segment.p_type == PT_TLS) *static_cast<std::size_t*>(sum) += segment.p_memsz;
        }
        return 0;
      },
      &total);
  return total;
}

}  // namespace

Thread::Thread(std::size_t stack, std::function<void()> body) {
  auto owned = std::make_unique<ThreadStart>(ThreadStart{std::move(body)});
  sigset_t blocked{};
  sigset_t before{};
  sigfillset(&blocked);
  for (const int fault : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGSYS, SIGABRT})
    sigdelset(&blocked, fault);

  pthread_attr_t attributes{};
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, std::max(stack, kSmallStack) + thread_local_size());
  pthread_sigmask(SIG_BLOCK, &blocked, &before);
  owned->program_signal_mask = is_takt_thread ? program_signal_mask : before;
  pthread_t handle{};
  const int error = pthread_create(&handle, &attributes, run_body, owned.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  pthread_attr_destroy(&attributes);
  require({error, std::generic_category()}, "start a thread (see ulimit -u, and lanes: per-core)");
  std::ignore = owned.release();
  handle_ = handle;
}

Thread::Thread(Thread&& other) noexcept : handle_{std::exchange(other.handle_, std::nullopt)} {}

void Thread::make_ordinary() noexcept {
  const sched_param none{};
  if (handle_) pthread_setschedparam(*handle_, SCHED_OTHER | SCHED_RESET_ON_FORK, &none);
}

void Thread::join() noexcept {
  if (handle_) pthread_join(*handle_, nullptr);
  handle_.reset();
}

void Thread::detach() noexcept {
  if (handle_) pthread_detach(*handle_);
  handle_.reset();
}

bool Thread::is_current() noexcept { return is_takt_thread; }

void Thread::set_name(const std::string& name) noexcept { ::prctl(PR_SET_NAME, name.c_str()); }

ScopedProgramSignalMask::ScopedProgramSignalMask() noexcept {
  if (is_takt_thread) pthread_sigmask(SIG_SETMASK, &program_signal_mask, &previous_mask_);
}

ScopedProgramSignalMask::~ScopedProgramSignalMask() {
  if (is_takt_thread) pthread_sigmask(SIG_SETMASK, &previous_mask_, nullptr);
}

}  // namespace takt
