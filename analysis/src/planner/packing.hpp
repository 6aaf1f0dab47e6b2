#pragma once

#include "planner/fit.hpp"

namespace takt {

/// A core, what is on it, and whether that fits.
struct Bin {
  int core = 0;
  UnitList units{};
  Share load = 0;
  Fit fit{};
};

struct Packing {
  std::vector<Bin> bins{};  ///< If nothing passes, the most even spread.
  Verdict verdict = Verdict::unknown;
};

/// Spreads the units over the cores if that passes, and otherwise searches, for at most `search` steps a
/// stage, for a tighter packing.
Packing pack(const Rules& rules, const std::vector<Unit>& units, const std::vector<int>& cores,
             Effort& effort, std::int64_t search);

}  // namespace takt
