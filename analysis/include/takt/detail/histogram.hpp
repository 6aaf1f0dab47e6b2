#pragma once

#include <algorithm>
#include <bit>
#include <memory>
#include <vector>

#include <takt/detail/relaxed.hpp>
#include <takt/report.hpp>

namespace takt::detail {

/// Durations in 64 buckets to an octave. One thread records, without allocating; any may read.
///
/// The histograms of a lane are the columns of one table. Jobs that run in a row have like times, so they
/// count in the same cache line, which halves the cost of a short job.
class Histogram {
 public:
  using Table = std::vector<Relaxed<std::uint64_t>>;

  static std::shared_ptr<Table> make_table(std::size_t columns) {
    return std::make_shared<Table>(kBuckets * columns);
  }

  /// Call this before recording. The table must outlive the histogram.
  void attach(Table& table, std::size_t column) noexcept {
    counts_ = &table[column];
    stride_ = table.size() / kBuckets;
  }

  void record(Duration sample) noexcept {
    counts_[bucket_of(sample) * stride_].add(1);
    most_.raise(sample);
    if (sample < least_.get()) least_.set(sample);
  }

  [[nodiscard]] Distribution read() const;

 private:
  static constexpr unsigned kFineBits = 6;
  static constexpr unsigned kRangeBits = 38;  // Four and a half minutes. Longer samples read as the longest.
  static constexpr std::size_t kBuckets = (kRangeBits - kFineBits + 1) << kFineBits;

  static std::size_t bucket_of(Duration sample) noexcept {
    constexpr Duration::rep kMost = (Duration::rep{1} << kRangeBits) - 1;
    const auto value = static_cast<std::uint64_t>(std::clamp<Duration::rep>(sample.count(), 0, kMost));
    const auto shift = static_cast<unsigned>(63 - std::countl_zero(value | (1U << kFineBits))) - kFineBits;
    return (std::size_t{shift} << kFineBits) + (value >> shift);
  }

  Relaxed<std::uint64_t>* counts_ = nullptr;
  std::size_t stride_ = 0;
  Relaxed<Duration> least_{kNever};
  Relaxed<Duration> most_;
};

/// One that has its table to itself.
class LoneHistogram : public Histogram {
 public:
  LoneHistogram() { attach(*table_, 0); }

 private:
  std::shared_ptr<Table> table_ = make_table(1);
};

}  // namespace takt::detail
