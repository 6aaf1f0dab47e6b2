#pragma once

#include <takt/mutex.hpp>
#include <takt/resources.hpp>

#include "locks/lock_user.hpp"

namespace takt {

/// A thread that has waited for a while with no time limit. The kernel's wait for a mutex can't be broken off
/// from outside, so each waiter sleeps in slices, and between them finds out for itself whether it has to
/// give up.
class Waiter {
 public:
  /// Until the first slice has passed, waiting costs nothing more.
  static TimePoint end_of_slice(TimePoint began, TimePoint now);

  explicit Waiter(Mutex& mutex) : Waiter{&mutex, nullptr} {}
  explicit Waiter(Resources::Lease& lease) : Waiter{nullptr, &lease} {}
  Waiter(const Waiter&) = delete;
  Waiter& operator=(const Waiter&) = delete;
  ~Waiter();

  /// Throws `Deadlock` if this thread is the one to end one. It allocates only then.
  void check();

  /// For one that waits for its turn at a pool: whether keeping to the turns would leave others stuck.
  [[nodiscard]] bool must_overtake();

  /// For a deadlock of which only this thread's part is known.
  [[noreturn]] void fail(std::string_view cause);

  static void add_pool(Resources& pool);
  static void remove_pool(Resources& pool) noexcept;

 private:
  friend class Snapshot;
  Waiter(Mutex* mutex, Resources::Lease* lease);
  void withdraw() noexcept;

  const detail::Locker& thread_ = detail::introduce();
  Caller caller_;
  Mutex* mutex_;
  Resources::Lease* lease_;
  Waiter* next_ = nullptr;
};

}  // namespace takt
