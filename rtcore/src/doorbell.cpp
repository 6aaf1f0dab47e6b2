#include <sys/eventfd.h>
#include <unistd.h>

#include <takt/detail/doorbell.hpp>

#include "linux/file.hpp"
#include "linux/futex.hpp"

namespace takt::detail {

Doorbell::~Doorbell() { const Descriptor owner{descriptor_}; }

/// The bell stays armed until the call is done, so no poster relies on one that was preempted before it. The
/// count of naps in the state keeps a slow poster from disarming a later one.
void Doorbell::wake(std::uint32_t state) noexcept {
  const int error = errno;
  if ((state & kWays) == static_cast<std::uint32_t>(Way::futex)) {
    ++rings_;
    futex_wake(rings_);
  } else {
    ::eventfd_write(descriptor_, 1);
  }
  state_.compare_exchange_strong(state, 0);
  errno = error;
}

void Doorbell::sleep(TimePoint until) const noexcept { futex_wait(rings_, seen_, until); }

int Doorbell::descriptor() {
  if (descriptor_ < 0) descriptor_ = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  require(error_of(descriptor_), "open an eventfd (see ulimit -n)");
  return descriptor_;
}

void Doorbell::drain() const noexcept {
  eventfd_t count = 0;
  ::eventfd_read(descriptor_, &count);
}

}  // namespace takt::detail
