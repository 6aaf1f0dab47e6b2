#include "linux/futex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <tuple>

namespace takt {

timespec to_timespec(TimePoint time) noexcept {
  const auto seconds = std::chrono::floor<std::chrono::seconds>(time);
  return {.tv_sec = seconds.time_since_epoch().count(), .tv_nsec = (time - seconds).count()};
}

void Futex::store(std::uint32_t value) noexcept {
  word_.store(value);
  futex_wake(word_);
}

void Futex::bump() noexcept {
  word_.fetch_add(1);
  futex_wake(word_);
}

long futex_wake(std::atomic<std::uint32_t>& word, Reach reach, int count) noexcept {
  return ::syscall(SYS_futex, &word, reach == Reach::process ? FUTEX_WAKE_PRIVATE : FUTEX_WAKE, count,
                   nullptr, nullptr, 0);
}

void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t seen, TimePoint time,
                Reach reach) noexcept {
  // Only the bitset form takes an absolute time on CLOCK_MONOTONIC.
  const timespec until = to_timespec(time);
  ::syscall(SYS_futex, &word, reach == Reach::process ? FUTEX_WAIT_BITSET_PRIVATE : FUTEX_WAIT_BITSET, seen,
            time >= kNoTimeout ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
}

// The kernel orders memory by itself. The accesses to the word tell the language so, and ThreadSanitizer.

int futex_lock(std::atomic<std::uint32_t>& word, TimePoint limit) noexcept {
  const timespec until = to_timespec(limit);
  const long result =
      ::syscall(SYS_futex, &word, FUTEX_LOCK_PI2, 0, limit >= kNoTimeout ? nullptr : &until, nullptr, 0);
  std::ignore = word.load(std::memory_order_acquire);
  return result == 0 ? 0 : errno;
}

int futex_try_lock(std::atomic<std::uint32_t>& word) noexcept {
  const long result = ::syscall(SYS_futex, &word, FUTEX_TRYLOCK_PI, 0, nullptr, nullptr, 0);
  std::ignore = word.load(std::memory_order_acquire);
  return result == 0 ? 0 : errno;
}

void futex_unlock(std::atomic<std::uint32_t>& word) noexcept {
  word.fetch_or(0, std::memory_order_release);
  while (::syscall(SYS_futex, &word, FUTEX_UNLOCK_PI, 0, nullptr, nullptr, 0) != 0 && errno == EAGAIN) {
  }
}

}  // namespace takt
