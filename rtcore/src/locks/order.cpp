#include "locks/order.hpp"

#include <bit>
#include <optional>

#include "locks/lock_user.hpp"
#include "locks/mutex_access.hpp"
#include "locks/warnings.hpp"

namespace takt::order {
namespace {

constexpr std::size_t kPlaces = 1024;
constexpr std::size_t kWords = kPlaces / 64;
using Row = std::array<std::atomic<std::uint64_t>, kWords>;

std::array<std::atomic<const Mutex*>, kPlaces> occupants;
std::array<Row, kPlaces> inside;  ///< For each, those that have been taken while it was held.

std::uint64_t bit(std::size_t place) { return std::uint64_t{1} << (place % 64); }

/// The mutex only has a hint, since another process may have left its own.
std::optional<std::size_t> find_place(Mutex& mutex) noexcept {
  const std::uint32_t hint = MutexAccess::place_in_order(mutex).load(std::memory_order_acquire);
  if (hint == 0 || hint > kPlaces) return std::nullopt;
  if (occupants[hint - 1] == &mutex) return hint - 1;
  for (std::size_t place = 0; place < kPlaces; ++place) {
    if (occupants[place] == &mutex) return place;
  }
  return std::nullopt;
}

std::optional<std::size_t> place_of(Mutex& mutex) noexcept {
  std::atomic<std::uint32_t>& hint = MutexAccess::place_in_order(mutex);
  std::uint32_t before = hint;
  if (const auto known = find_place(mutex); known || before > kPlaces) return known;
  for (std::uint32_t place = 0; place < kPlaces; ++place) {
    const Mutex* vacant = nullptr;
    if (occupants[place] != nullptr || !occupants[place].compare_exchange_strong(vacant, &mutex)) continue;
    if (hint.compare_exchange_strong(before, place + 1)) return place;
    occupants[place] = nullptr;  // Another thread was quicker.
    return find_place(mutex);
  }
  hint.compare_exchange_strong(before, kPlaces + 1);  // So that it does not search each time.
  return std::nullopt;
}

bool leads_to(std::size_t from, std::size_t to) noexcept {
  std::array<std::uint64_t, kWords> seen{};
  std::array<std::uint16_t, kPlaces + 1> open{static_cast<std::uint16_t>(from)};
  for (std::size_t count = 1; count > 0;) {
    const Row& row = inside[open[--count]];
    for (std::size_t word = 0; word < kWords; ++word) {
      std::uint64_t fresh = row[word] & ~seen[word];
      for (seen[word] |= fresh; fresh != 0; fresh &= fresh - 1)
        open[count++] =
            static_cast<std::uint16_t>(64 * word + static_cast<std::size_t>(std::countr_zero(fresh)));
    }
  }
  return (seen[to / 64] & bit(to)) != 0;
}

/// Returns whether the pair is new and closes a cycle. It is entered first, so that of two threads which take
/// opposite orders at once, one sees the other's.
bool add(Mutex& outer, Mutex& inner) noexcept {
  const auto from = place_of(outer);
  const auto to = place_of(inner);
  if (!from || !to) return false;
  std::atomic<std::uint64_t>& word = inside[*from][*to / 64];
  return (word & bit(*to)) == 0 && (word.fetch_or(bit(*to)) & bit(*to)) == 0 && leads_to(*to, *from);
}

}  // namespace

void declare(Mutex& outer, Mutex& inner) noexcept { add(outer, inner); }

void check(Mutex& wanted) noexcept {
  Mutex* offended = nullptr;
  MutexAccess::for_each_held(detail::this_locker,
                             [&](Mutex& held) { offended = add(held, wanted) ? &held : offended; });
  if (offended == nullptr) return;
  warnings::add(
      "{0} took {1} while it held {2}, but elsewhere {1} comes first, so they can deadlock. Keep to one "
      "order, or take both with std::scoped_lock.",
      Caller{}.name(), MutexAccess::label(wanted).data(), MutexAccess::label(*offended).data());
}

void forget(Mutex& mutex) noexcept {
  const auto place = find_place(mutex);
  if (!place) return;
  for (auto& word : inside[*place]) word.store(0, std::memory_order_relaxed);
  for (std::size_t other = 0; other < kPlaces; ++other) {
    if (auto& word = inside[other][*place / 64]; occupants[other] != nullptr && (word & bit(*place)) != 0)
      word &= ~bit(*place);
  }
  occupants[*place] = nullptr;
}

}  // namespace takt::order
