#pragma once

#include <cstdint>

#include "arithmetic.hpp"

namespace takt {

/// A duration from 0 to `most` that depends only on the three keys. The mixing constants are
/// SplitMix64's (Steele, Lea and Flood, 2014).
constexpr Duration draw(Duration most, std::uint64_t seed, std::uint64_t stream, std::uint64_t index) {
  const auto mix = [](std::uint64_t x) {
    x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
    x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
    return x ^ (x >> 31U);
  };
  constexpr std::uint64_t kStep = 0x9e3779b97f4a7c15U;
  const std::uint64_t bits = mix(mix(seed + (stream + 1) * kStep) + index * kStep);
  return saturate((Wide{bits} * (most.count() + 1)) >> 64);
}

}  // namespace takt
