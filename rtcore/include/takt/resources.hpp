#pragma once

#include <array>
#include <initializer_list>
#include <string>
#include <vector>

#include <takt/deadlock.hpp>
#include <takt/spin_lock.hpp>
#include <takt/time.hpp>

namespace takt {

namespace detail {

/// A count for each kind of a pool.
using Units = std::array<std::int64_t, 8>;

struct Holding {
  Units held{};
  Units claim{};         ///< Zeros if none was declared.
  bool is_done = false;  ///< Scratch space for the safety test.
};

}  // namespace detail

/// Units of up to eight kinds, such as buffers, DMA channels or bytes of GPU memory, that threads of one
/// process take and give back through a `Lease`. It must outlive its leases and loans.
///
///     takt::Resources pool{{"buffers", 8}, {"dma", 2}};
///     takt::Resources::Lease lease{pool, {{"buffers", 4}, {"dma", 1}}};   // the most that it will hold
///     lease.acquire({{"buffers", 2}});
///
/// Only making the pool allocates. A job that waits for units sleeps, so its task needs `waits`; a holder
/// does not inherit its priority. Misuse, such as an unknown kind or more than the claim, throws `Error`.
class Resources {
 public:
  struct Amount {
    std::string_view kind;
    std::int64_t units = 0;
  };
  using Amounts = std::initializer_list<Amount>;

  /// Units that have left their lease, to go to another thread with the data that they stand for. They return
  /// to the pool when it is destroyed, and the pool counts on that.
  class Loan {
   public:
    Loan() = default;
    Loan(Loan&& other) noexcept { swap(other); }
    Loan& operator=(Loan other) noexcept {
      swap(other);
      return *this;
    }
    Loan(const Loan&) = delete;
    ~Loan();

   private:
    friend class Resources;
    void swap(Loan& other) noexcept {
      std::swap(pool_, other.pool_);
      std::swap(units_, other.units_);
    }

    Resources* pool_ = nullptr;
    detail::Units units_{};
  };

  /// What one thread holds. The destructor gives it all back.
  class Lease : private detail::Holding {
   public:
    /// With a `claim`, it is granted only what leaves an order in which every lease can get its own and
    /// finish (Dijkstra's Banker's algorithm). Leases that all have claims can't deadlock on one pool.
    explicit Lease(Resources& pool, Amounts greatest = {});
    Lease(const Lease&) = delete;
    Lease& operator=(const Lease&) = delete;
    ~Lease();

    /// All of it at once. Leases that hold nothing are served in order of arrival, so no large request
    /// starves while each holder gives everything back in the end. Throws `Deadlock` if it is chosen to end
    /// one.
    void acquire(Amounts amounts) { try_acquire_until(amounts, TimePoint{kNever}); }
    [[nodiscard]] bool try_acquire(Amounts amounts) { return try_acquire_until(amounts, TimePoint{}); }
    [[nodiscard]] bool try_acquire_for(Amounts amounts, Duration time) {
      return try_acquire_until(amounts, Clock::now() + std::min(time, kNever / 4));
    }
    bool try_acquire_until(Amounts amounts, TimePoint limit);

    void release(Amounts amounts);
    [[nodiscard]] Loan lend(Amounts amounts);

   private:
    friend class Resources;
    friend struct ResourcesAccess;

    bool await_grant(TimePoint limit);

    Resources& pool_;
    Lease* next_ = nullptr;
    Lease* next_waiting_ = nullptr;
    detail::Units wants_{};
    std::uint32_t thread_ = 0;  ///< The last that acquired through it.
    bool is_behind_ = false;    ///< It waits only for its turn.
    bool may_overtake_ = false;
    std::atomic<std::uint32_t> granted_{0};
  };

  Resources(Amounts capacity);
  Resources(const Resources&) = delete;
  Resources& operator=(const Resources&) = delete;
  ~Resources();

  [[nodiscard]] std::int64_t available(std::string_view kind) const;

 private:
  friend struct ResourcesAccess;

  [[nodiscard]] std::size_t index_of(std::string_view kind) const;
  [[nodiscard]] detail::Units units_of(Amounts amounts) const;
  void check_within(const detail::Units& units, const detail::Units& limit, const char* what) const;
  void grant_waiting() noexcept;
  bool withdraw(Lease& lease) noexcept;

  std::vector<std::string> kinds_;
  detail::Units capacity_{};
  mutable SpinLock lock_;  ///< Guards the rest, and the leases.
  detail::Units free_{};
  detail::Units lent_{};
  Lease* leases_ = nullptr;
  Lease* waiting_ = nullptr;  ///< The oldest first.
};

}  // namespace takt
