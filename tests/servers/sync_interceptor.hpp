#pragma once

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "linux/file.hpp"
#include "support/common.hpp"

namespace takt::test {

/// Holds each fdatasync() in the kernel, as a slow disk does, until the test answers it. It applies to the
/// threads that `run` starts, and to those that they start. Calls fail with ENOSYS once it is destroyed.
class SyncInterceptor {
 public:
  /// Runs `action` to its end on a new thread.
  template <class Action>
  void run(Action action) {
    std::jthread{[&] {
      std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_fdatasync, 0, 1),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
                                        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
      const sock_fprog program{rules.size(), rules.data()};
      ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
      listener_ = Descriptor{static_cast<int>(
          ::syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER, &program))};
      ASSERT_TRUE(listener_) << error_of(-1).message();
      action();
    }}.join();
  }

  /// False if no call comes within `timeout`.
  bool wait_for_call(std::chrono::milliseconds timeout = 30s) {
    pollfd request{listener_.get(), POLLIN, 0};
    call_ = {};
    return ::poll(&request, 1, static_cast<int>(timeout.count())) == 1 && (request.revents & POLLIN) != 0 &&
           ::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_RECV, &call_) == 0;
  }

  /// Fails the call with `error`, or for 0 lets the kernel run it.
  void answer_call(int error = 0) {
    seccomp_notif_resp response{.id = call_.id, .val = 0, .error = -error, .flags = 0};
    if (error == 0) response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
    EXPECT_EQ(::ioctl(listener_.get(), SECCOMP_IOCTL_NOTIF_SEND, &response), 0);
  }

 private:
  Descriptor listener_;
  seccomp_notif call_{};
};

}  // namespace takt::test
