#pragma once

#include <algorithm>
#include <tuple>
#include <utility>
#include <vector>

namespace takt::detail {

/// Two jobs share a GPU only if their speeds, each relative to its speed alone, add up to more than this.
/// Taking turns gives 1.
inline constexpr double kWorthPacking = 1.05;

template <class Profit>
void swap_partners(std::vector<std::pair<std::size_t, std::size_t>>& pairs, Profit profit) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (auto one = pairs.begin(); one != pairs.end(); ++one) {
      for (auto other = one + 1; other != pairs.end(); ++other) {
        for (int side = 0; side < 2; ++side, std::swap(other->first, other->second)) {
          if (profit(one->first, other->first) + profit(one->second, other->second) <=
              profit(one->first, one->second) + profit(other->first, other->second) + 1e-9)
            continue;
          std::swap(one->second, other->first);
          has_changed = true;
        }
      }
    }
  }
}

/// Up to `most` disjoint pairs among `count` jobs, with a high sum of `gain(a, b)`: the best first, and then
/// pairs swap partners while that helps. The GPU's arbiter and the replay of a trace both pack by this.
template <class Gain>
std::vector<std::pair<std::size_t, std::size_t>> choose_pairs(std::size_t count, std::size_t most,
                                                              Gain gain) {
  const auto profit = [&](std::size_t a, std::size_t b) {
    const double sum = gain(std::min(a, b), std::max(a, b));
    return sum > kWorthPacking ? sum - 1 : 0;
  };
  std::vector<std::tuple<double, std::size_t, std::size_t>> offers;
  for (std::size_t a = 0; a < count && most > 0; ++a) {
    for (std::size_t b = a + 1; b < count; ++b) {
      if (const double amount = profit(a, b); amount > 0) offers.emplace_back(-amount, a, b);
    }
  }
  std::ranges::sort(offers);
  std::vector<bool> is_paired(count);
  std::vector<std::pair<std::size_t, std::size_t>> pairs;
  const auto join = [&](std::size_t a, std::size_t b) {
    if (is_paired[a] || is_paired[b] || pairs.size() == most) return;
    is_paired[a] = is_paired[b] = true;
    pairs.emplace_back(a, b);
  };
  for (const auto& [loss, a, b] : offers) join(a, b);
  // Two that are left over may do well with the halves of a good pair.
  for (std::size_t a = 0; a < count; ++a) {
    for (std::size_t b = a + 1; b < count; ++b) join(a, b);
  }

  swap_partners(pairs, profit);
  std::erase_if(pairs, [&](const auto& pair) { return profit(pair.first, pair.second) == 0; });
  return pairs;
}

}  // namespace takt::detail
