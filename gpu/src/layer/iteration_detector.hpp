#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <utility>

namespace takt::gpu::layer {

/// Finds a program's iterations. Its synchronizations cut its launches into stretches, and an iteration ends
/// with the longest stretch that recurs: in training, the one that has the backward pass.
class IterationDetector {
 public:
  /// Only the kernel counts, since its grid may change with each batch.
  void note_launch(const void* kernel) noexcept {
    open_.signature =
        (std::rotl(open_.signature, 5) ^ reinterpret_cast<std::uintptr_t>(kernel)) * 0x9e3779b97f4a7c15U + 1;
    ++open_.launches;
  }

  /// Whether the synchronization that has just returned ends an iteration.
  bool is_boundary() noexcept {
    const LaunchSequence last = std::exchange(open_, {});
    if (last.launches == 0) return false;
    recent_[count_++ % recent_.size()] = last;
    LaunchSequence anchor;
    for (const LaunchSequence& stretch : recent_) {
      if (stretch > anchor && std::ranges::count(recent_, stretch) > 1) anchor = stretch;
    }
    // If nothing recurs, any will do.
    return anchor.launches > 0 ? last == anchor : count_ >= recent_.size();
  }

 private:
  struct LaunchSequence {
    std::uint64_t launches = 0;
    std::uint64_t signature = 0;
    auto operator<=>(const LaunchSequence&) const = default;
  };

  LaunchSequence open_;
  std::array<LaunchSequence, 32> recent_{};
  std::size_t count_ = 0;
};

}  // namespace takt::gpu::layer
