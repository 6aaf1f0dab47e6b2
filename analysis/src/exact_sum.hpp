#pragma once

#include <compare>
#include <vector>

#include <takt/time.hpp>

namespace takt {

struct Fraction {
  Duration part;
  Duration whole;
};

/// The sum of the fractions against 1, without rounding.
std::strong_ordering compare_with_one(const std::vector<Fraction>& fractions);

}  // namespace takt
