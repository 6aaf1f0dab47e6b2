#pragma once

#include <algorithm>
#include <functional>
#include <utility>

#include <takt/resources.hpp>

/// Dijkstra's Banker's algorithm, for several kinds (Habermann, 1969). It does not allocate.
namespace takt::detail {

inline bool fits(const Units& part, const Units& whole) {
  return std::equal(part.begin(), part.end(), whole.begin(), std::less_equal{});
}

inline Units plus(Units a, const Units& b) {
  std::transform(a.begin(), a.end(), b.begin(), a.begin(), std::plus{});
  return a;
}

inline Units minus(Units a, const Units& b) {
  std::transform(a.begin(), a.end(), b.begin(), a.begin(), std::minus{});
  return a;
}

/// Whether the holdings can all reach their claims and finish, one after another. `for_each` calls its
/// argument with each of them.
template <class ForEach>
bool is_safe(Units free, ForEach for_each) {
  for_each([](Holding& holding) { holding.is_done = false; });
  for (bool progress = true;;) {
    bool all_done = true;
    if (!std::exchange(progress, false)) return false;
    for_each([&](Holding& holding) {
      if (holding.is_done) return;
      holding.is_done = fits(minus(holding.claim, holding.held), free);
      if (holding.is_done) free = plus(free, holding.held);
      progress = progress || holding.is_done;
      all_done = all_done && holding.is_done;
    });
    if (all_done) return true;
  }
}

/// `asker` is one of the holdings. `returning` is not free yet, but will be whatever they do.
template <class ForEach>
bool may_grant(Holding& asker, const Units& wants, const Units& free, const Units& returning,
               ForEach for_each) {
  if (!fits(wants, free)) return false;
  // One that could finish at once leaves a safe state as safe as it was.
  if (fits(minus(asker.claim, asker.held), free)) return true;
  asker.held = plus(asker.held, wants);
  const bool safe = is_safe(plus(minus(free, wants), returning), for_each);
  asker.held = minus(asker.held, wants);
  return safe;
}

}  // namespace takt::detail
