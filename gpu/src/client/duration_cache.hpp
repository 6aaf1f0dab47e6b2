#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <takt/time.hpp>

namespace takt::gpu {

/// How long requests take, by their keys. It has a fixed size, and evicts an entry when others crowd it out.
class DurationCache {
 public:
  struct Entry {
    std::uint64_t key = 0;
    Duration length{};
    Duration peak{};                       ///< The longest recent sample.
    std::uint32_t sample_count = 0;        ///< Zero if the key is not known.
    bool is_measured_exclusively = false;  ///< It has been timed with the device to itself.
    std::uint16_t variant_count = 0;       ///< How many different arguments it has been timed with.
  };

  [[nodiscard]] const Entry* find_entry(std::uint64_t key) const {
    const Entry& entry = entries_[find_index(key)];
    return entry.key == key && entry.sample_count > 0 ? &entry : nullptr;
  }

  /// The request took from `min_length` to `max_length`, since others may have had the device in between.
  /// `guess` is its likely length, until a sample is exact. Returns the best estimate for this one request.
  Duration add_sample(std::uint64_t key, Duration min_length, Duration max_length, Duration guess) {
    Entry& entry = entries_[find_index(key)];
    if (entry.key != key || entry.sample_count == 0) entry = {key, guess};
    const bool is_exact = max_length - min_length <= max_length / 8 + std::chrono::microseconds{20};
    const Duration sample =
        is_exact ? std::max((min_length + max_length) / 2, max_length - std::chrono::microseconds{10})
                 : std::clamp(entry.is_measured_exclusively ? entry.length : guess, min_length, max_length);
    entry.peak = std::max(sample, entry.peak - entry.peak / 16);
    if (entry.is_measured_exclusively && (sample > entry.length * 3 / 2 || sample < entry.length / 2)) {
      // The estimate has expired, or this sample was disturbed. The next launch is timed and decides.
      entry = {key, std::min(entry.length, sample), entry.peak, 1, false, entry.variant_count};
      return sample;
    }
    // Erring on the long side keeps the device free for the next job.
    const bool is_smoothed = entry.is_measured_exclusively && sample < entry.length;
    entry.length += (sample - entry.length) / (is_smoothed ? 4 : 1);
    entry.is_measured_exclusively = entry.is_measured_exclusively || is_exact;
    entry.sample_count = std::max(entry.sample_count + 1, entry.sample_count);
    return sample;
  }

  void count_variant(std::uint64_t key) {
    Entry& entry = entries_[find_index(key)];
    if (entry.key == key && entry.variant_count < UINT16_MAX) ++entry.variant_count;
  }

 private:
  static constexpr unsigned kIndexBits = 13;
  static constexpr std::size_t kProbeCount = 8;

  [[nodiscard]] std::size_t find_index(std::uint64_t key) const {
    const std::size_t first = key * 0x9e3779b97f4a7c15U >> (64 - kIndexBits);
    for (std::size_t index = first; index < first + kProbeCount; ++index) {
      if (entries_[index].key == key || entries_[index].sample_count == 0) return index;
    }
    return first + key % kProbeCount;
  }

  std::vector<Entry> entries_ = std::vector<Entry>((std::size_t{1} << kIndexBits) + kProbeCount);
};

}  // namespace takt::gpu
