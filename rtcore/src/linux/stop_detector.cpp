#include "linux/stop_detector.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

namespace takt {

StopDetector::StopDetector() : exit_event_{::eventfd(0, EFD_CLOEXEC)} {
  require(error_of(exit_event_.get()), "create an eventfd");
  epoll_ = Descriptor{::epoll_create1(EPOLL_CLOEXEC)};
  require(error_of(epoll_.get()), "create an epoll instance");
  epoll_event event{.events = EPOLLIN, .data = {}};
  require(error_of(::epoll_ctl(epoll_.get(), EPOLL_CTL_ADD, exit_event_.get(), &event)),
          "add an eventfd to an epoll instance");
  thread_.emplace(Thread::kSmallStack, [this] {
    Thread::set_name("takt-stops");
    for (epoll_event ready{}; ::epoll_wait(epoll_.get(), &ready, 1, -1) < 0 && errno == EINTR;) ++stop_count_;
  });
}

void StopDetector::join_thread() noexcept {
  ::eventfd_write(exit_event_.get(), 1);
  thread_.reset();
}

}  // namespace takt
