#pragma once

#include "client/duration_cache.hpp"
#include "client/gpu_event_pool.hpp"

namespace takt::gpu {

struct DurationEstimate {
  std::array<std::uint64_t, 3> keys{};  ///< From the most specific. Zero where one does not apply.
  std::optional<Duration> length{};     ///< Of the most specific key that is known.
  bool is_guess = true;                 ///< That is not this request's own key,
  bool is_grid_known = false;           ///< but at least that of its kernel and grid.
  bool needs_sample = true;
};

/// Predicts a request's length by its arguments, else by its kernel and grid, else by its kernel.
class DurationPredictor {
 public:
  explicit DurationPredictor(GpuEventPool& events) : events_{events} {}

  /// Reading the arguments takes time, so without `is_thorough` that is left out for very short kernels.
  [[nodiscard]] DurationEstimate predict(const Request& request, bool is_thorough) const noexcept {
    DurationEstimate estimate{.keys = {0, request.key, reinterpret_cast<std::uintptr_t>(request.kernel)}};
    const DurationCache::Entry* own_entry = cache_.find_entry(request.key);
    estimate.is_grid_known = own_entry != nullptr;
    const DurationCache::Entry* entry =
        own_entry == nullptr && request.kernel != nullptr ? cache_.find_entry(estimate.keys[2]) : own_entry;
    // A short kernel with a counter or a seed among its arguments would be timed at every launch.
    const bool reads_arguments =
        entry == nullptr || entry->peak >= kLongKernel ||
        (entry->variant_count < kMaxVariantCount && (is_thorough || entry->peak >= kShortKernel));
    if (const std::uint64_t variant =
            request.variant == 0 && reads_arguments ? events_.hash_arguments(request) : request.variant) {
      own_entry = cache_.find_entry(estimate.keys[0] = combine_hash(request.key, variant));
      if (own_entry != nullptr) entry = own_entry;
    }
    if (entry != nullptr) estimate.length = entry->length;
    estimate.is_guess = own_entry == nullptr;
    estimate.needs_sample = estimate.is_guess || (!own_entry->is_measured_exclusively &&
                                                  own_entry->sample_count < kMaxSampleCount);
    return estimate;
  }

  /// See `DurationCache::add_sample`.
  Duration add_sample(const DurationEstimate& estimate, Duration min_length, Duration max_length,
                      Duration guess) {
    Duration length{};
    for (std::size_t level = estimate.keys.size(); level-- > 0;) {
      if (estimate.keys[level] != 0)
        length = cache_.add_sample(estimate.keys[level], min_length, max_length, guess);
    }
    if (estimate.is_guess && estimate.keys[0] != 0) cache_.count_variant(estimate.keys[1]);
    return length;
  }

 private:
  static constexpr Duration kShortKernel = 15us;
  static constexpr Duration kLongKernel = 200us;
  static constexpr std::uint16_t kMaxVariantCount = 16;
  static constexpr std::uint32_t kMaxSampleCount = 3;  ///< To try for an exclusive one.

  GpuEventPool& events_;
  DurationCache cache_;
};

}  // namespace takt::gpu
