#pragma once

#include <array>
#include <vector>

#include <takt/plan.hpp>

#include "linux/futex.hpp"

namespace takt {

/// One core's ceiling gate: the locks that its lanes hold, and those who wait for that to end. Every call but
/// the constructor is safe on a lane.
class Gate {
 public:
  explicit Gate(const Plan& plan);

  [[nodiscard]] bool is_closed_to(std::uint64_t locks) const noexcept {
    return (closed_.load(std::memory_order_acquire) & locks) != 0;
  }

  /// The lock to wait for, if any of these closes it. A holder that has long overstayed no longer does, so
  /// that it can't freeze the core, and so that a deadlock which it is in shows.
  [[nodiscard]] std::optional<std::size_t> find_closed(std::uint64_t locks, TimePoint now) const noexcept;

  /// Sleeps until that lock may have been left, or `limit`.
  void wait(std::size_t lock, TimePoint limit) noexcept;

  /// False if another lane has closed it with the same lock.
  bool close(std::size_t lock) noexcept;
  void open(std::size_t lock) noexcept;

 private:
  struct Door {
    Duration patience{};
    std::atomic<TimePoint> closed_at{};
    /// Under `fifo`: the holder owns this, so that it inherits from those who wait.
    std::atomic<std::uint32_t> turnstile{0};
    /// Otherwise they all wake at once, since each has its runtime cut for as long as it sleeps.
    std::atomic<std::uint32_t> openings{0};
    std::atomic<int> sleepers{0};
  };

  void wake_sleepers(std::size_t lock) noexcept;

  bool inherits_;
  std::atomic<std::uint64_t> closed_{0};
  std::vector<Door> doors_;
};

/// Lanes on different cores take a lock in the order in which they asked, which bounds their waits.
class Turns {
 public:
  Turns(const Plan& plan, const LockPlan& lock);

  void ask(int core) noexcept;
  [[nodiscard]] bool is_first(int core) const noexcept;
  void withdraw(int core) noexcept { ticket_of(core) = 0; }

 private:
  struct Place {
    int core = 0;
    mutable std::atomic<std::uint64_t> ticket{0};
  };
  [[nodiscard]] std::atomic<std::uint64_t>& ticket_of(int core) const noexcept;

  std::vector<Place> places_;
  std::atomic<std::uint64_t> next_{2};
};

/// How long a section may take before something is surely wrong.
Duration patience_with(const LockPlan& lock);

}  // namespace takt
