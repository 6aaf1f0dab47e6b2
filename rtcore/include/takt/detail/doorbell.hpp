#pragma once

#include <atomic>
#include <cstdint>

#include <takt/time.hpp>

namespace takt::detail {

/// Wakes one thread that waits for work. The sleeper arms the bell, looks for work once more, and sleeps; a
/// poster publishes its work with a sequentially consistent operation, and rings.
class Doorbell {
 public:
  enum class Way : std::uint32_t { futex = 1, descriptor = 2 };

  Doorbell() = default;
  Doorbell(const Doorbell&) = delete;
  Doorbell& operator=(const Doorbell&) = delete;
  ~Doorbell();

  /// Safe on a lane and in a signal handler. It makes a system call only if the thread sleeps.
  void ring() noexcept {
    if (const std::uint32_t state = state_.load(); (state & kWays) != 0) wake(state);
  }

  void arm(Way way) noexcept {
    seen_ = rings_.load();
    state_.store((++naps_ << 2U) | static_cast<std::uint32_t>(way));
  }
  void disarm() noexcept { state_.store(0, std::memory_order_relaxed); }

  /// For `Way::futex`. May return early.
  void sleep(TimePoint until) const noexcept;

  /// For `Way::descriptor`: one that turns readable. The first call opens it, and may throw.
  int descriptor();
  void drain() const noexcept;

 private:
  static constexpr std::uint32_t kWays = 3;

  void wake(std::uint32_t state) noexcept;

  alignas(64) std::atomic<std::uint32_t> state_{0};
  std::atomic<std::uint32_t> rings_{0};
  std::uint32_t seen_ = 0;
  std::uint32_t naps_ = 0;
  int descriptor_ = -1;
};

}  // namespace takt::detail
