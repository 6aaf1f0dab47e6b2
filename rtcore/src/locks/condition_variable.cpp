#include <takt/condition_variable.hpp>

#include "linux/futex.hpp"

namespace takt {

std::cv_status ConditionVariable::wait_until(std::unique_lock<Mutex>& lock, TimePoint limit) {
  ++waiters_;
  const std::uint32_t seen = notices_;
  lock.unlock();
  futex_wait(notices_, seen, limit, Reach::machine);
  --waiters_;
  lock.lock();
  return limit < kNoTimeout && Clock::now() >= limit ? std::cv_status::timeout : std::cv_status::no_timeout;
}

void ConditionVariable::notify(int count) noexcept {
  if (waiters_ == 0) return;
  ++notices_;
  futex_wake(notices_, Reach::machine, count);
}

}  // namespace takt
