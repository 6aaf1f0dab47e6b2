#include <fmt/format.h>

#include <mutex>
#include <optional>

#include "linux/futex.hpp"
#include "locks/banker.hpp"
#include "locks/detector.hpp"
#include "misuse.hpp"

namespace takt {
namespace {

using namespace detail;

constexpr std::int64_t kMostUnits = std::int64_t{1} << 56;

}  // namespace

Resources::Resources(Amounts capacity) {
  if (capacity.size() == 0 || capacity.size() > capacity_.size()) misuse("a pool has 1 to 8 kinds of unit");
  for (const Amount& amount : capacity) {
    if (std::ranges::count(kinds_, amount.kind) > 0)
      misuse(fmt::format("a pool has the kind \"{}\" twice", amount.kind));
    kinds_.emplace_back(amount.kind);
  }
  free_ = capacity_ = units_of(capacity);
  Waiter::add_pool(*this);
}

Resources::~Resources() { Waiter::remove_pool(*this); }

std::size_t Resources::index_of(std::string_view kind) const {
  const auto found = std::ranges::find(kinds_, kind);
  if (found == kinds_.end()) misuse(fmt::format("the pool has no kind named \"{}\"", kind));
  return static_cast<std::size_t>(found - kinds_.begin());
}

Units Resources::units_of(Amounts amounts) const {
  Units units{};
  for (const auto& [kind, count] : amounts) {
    if (count < 0 || count > kMostUnits)
      misuse(fmt::format("{} of {} is not a number of units", count, kind));
    units[index_of(kind)] += count;
  }
  return units;
}

void Resources::check_within(const Units& units, const Units& limit, const char* what) const {
  for (std::size_t kind = 0; kind < kinds_.size(); ++kind) {
    if (units[kind] > limit[kind])
      misuse(fmt::format("{} of {} is more than {}, {}", units[kind], kinds_[kind], what, limit[kind]));
  }
}

std::int64_t Resources::available(std::string_view kind) const {
  const std::size_t index = index_of(kind);
  const std::scoped_lock guard{lock_};
  return free_[index];
}

/// Those who hold something may pass the queue, since a safe order counts on them finishing.
void Resources::grant_waiting() noexcept {
  const auto for_each = [&](auto visit) {
    for (Lease* lease = leases_; lease != nullptr; lease = lease->next_) visit(static_cast<Holding&>(*lease));
  };
  for (Lease** link = &waiting_; *link != nullptr;) {
    Lease& lease = **link;
    const bool could = may_grant(lease, lease.wants_, free_, lent_, for_each);
    lease.is_behind_ = could && link != &waiting_ && lease.held == Units{} && !lease.may_overtake_;
    if (!could || lease.is_behind_) {
      link = &lease.next_waiting_;
      continue;
    }
    free_ = minus(free_, lease.wants_);
    lease.held = plus(lease.held, std::exchange(lease.wants_, {}));
    *link = std::exchange(lease.next_waiting_, nullptr);
    if (lease.granted_.exchange(1) == 0 && lease.thread_ != this_locker.id) futex_wake(lease.granted_);
  }
}

/// False if it has been served meanwhile.
// NOLINTNEXTLINE(bugprone-exception-escape): the spin lock throws only if it is misused.
bool Resources::withdraw(Lease& lease) noexcept {
  const std::scoped_lock guard{lock_};
  if (lease.granted_ == 1) return false;
  Lease** link = &waiting_;
  while (*link != &lease) link = &(*link)->next_waiting_;
  *link = std::exchange(lease.next_waiting_, nullptr);
  lease.wants_ = {};
  grant_waiting();
  return true;
}

Resources::Lease::Lease(Resources& pool, Amounts greatest)
    : Holding{.claim = pool.units_of(greatest)}, pool_{pool} {
  pool.check_within(claim, pool.capacity_, "the pool has");
  const std::scoped_lock guard{pool.lock_};
  next_ = std::exchange(pool.leases_, this);
}

// NOLINTNEXTLINE(bugprone-exception-escape): the spin lock throws only if it is misused.
Resources::Lease::~Lease() {
  const std::scoped_lock guard{pool_.lock_};
  Lease** link = &pool_.leases_;
  while (*link != this) link = &(*link)->next_;
  *link = next_;
  pool_.free_ = plus(pool_.free_, held);
  pool_.grant_waiting();
}

bool Resources::Lease::try_acquire_until(Amounts amounts, TimePoint limit) {
  const Units wants = pool_.units_of(amounts);
  {
    const std::scoped_lock guard{pool_.lock_};
    const bool has_claim = claim != Units{};
    pool_.check_within(plus(held, wants), has_claim ? claim : pool_.capacity_,
                       has_claim ? "the lease's claim" : "the pool has");
    wants_ = wants;
    thread_ = this_locker.id;
    this_locker.has_leased = true;
    may_overtake_ = false;
    granted_ = 0;
    Lease** link = &pool_.waiting_;
    while (*link != nullptr) link = &(*link)->next_waiting_;
    *link = this;
    pool_.grant_waiting();
  }
  try {
    return granted_ == 1 || await_grant(limit) || !pool_.withdraw(*this);
  } catch (...) {
    // If the units came at that very moment, they stay with the lease.
    pool_.withdraw(*this);
    throw;
  }
}

bool Resources::Lease::await_grant(TimePoint limit) {
  std::optional<Waiter> waiter;
  const TimePoint began = Clock::now();
  for (TimePoint now = began; now < limit; now = Clock::now()) {
    futex_wait(granted_, 0, limit < kNoTimeout ? limit : Waiter::end_of_slice(began, now));
    if (granted_ == 1) return true;
    if (limit < kNoTimeout) continue;
    if (!waiter) waiter.emplace(*this);
    waiter->check();
    if (!waiter->must_overtake()) continue;
    const std::scoped_lock guard{pool_.lock_};
    may_overtake_ = true;
    pool_.grant_waiting();
  }
  return false;
}

void Resources::Lease::release(Amounts amounts) { std::ignore = lend(amounts); }

Resources::Loan Resources::Lease::lend(Amounts amounts) {
  Loan loan;
  loan.units_ = pool_.units_of(amounts);
  const std::scoped_lock guard{pool_.lock_};
  pool_.check_within(loan.units_, held, "the lease holds");
  held = minus(held, loan.units_);
  pool_.lent_ = plus(pool_.lent_, loan.units_);
  loan.pool_ = &pool_;
  return loan;
}

// NOLINTNEXTLINE(bugprone-exception-escape): the spin lock throws only if it is misused.
Resources::Loan::~Loan() {
  if (pool_ == nullptr) return;
  const std::scoped_lock guard{pool_->lock_};
  pool_->lent_ = minus(pool_->lent_, units_);
  pool_->free_ = plus(pool_->free_, units_);
  pool_->grant_waiting();
}

}  // namespace takt
