#pragma once

#include <atomic>
#include <cstdint>
#include <ctime>

#include <takt/time.hpp>

namespace takt {

inline constexpr TimePoint kNoTimeout{kNever};

timespec to_timespec(TimePoint time) noexcept;

enum class Reach { process, machine };

/// Sleeps while the word is `seen`, until `time` at the latest. May return early.
void futex_wait(const std::atomic<std::uint32_t>& word, std::uint32_t seen, TimePoint time,
                Reach reach = Reach::process) noexcept;
/// Returns how many it woke.
long futex_wake(std::atomic<std::uint32_t>& word, Reach reach = Reach::process,
                int count = INT32_MAX) noexcept;

/// A word that holds its owner's thread id, which inherits the priority of those who wait (futex(2)). The
/// first two return 0 or errno.
int futex_lock(std::atomic<std::uint32_t>& word, TimePoint limit) noexcept;
int futex_try_lock(std::atomic<std::uint32_t>& word) noexcept;
void futex_unlock(std::atomic<std::uint32_t>& word) noexcept;

/// For a thread that spins.
inline void relax() noexcept {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#else
  asm volatile("yield");
#endif
}

/// A word that threads sleep on. Lanes sleep here rather than on a timerfd, which PREEMPT_RT fires from a
/// thread that a busy lane starves. Every call is safe on a lane and in a signal handler.
class Futex {
 public:
  [[nodiscard]] std::uint32_t load() const noexcept { return word_.load(); }

  /// Changes the word and wakes all who wait.
  void store(std::uint32_t value) noexcept;
  void bump() noexcept;

  void wait(std::uint32_t seen, TimePoint time = kNoTimeout) const noexcept { futex_wait(word_, seen, time); }

 private:
  std::atomic<std::uint32_t> word_{0};
};

}  // namespace takt
