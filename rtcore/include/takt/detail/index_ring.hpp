#pragma once

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

namespace takt::detail {

/// A lock-free queue of the indices below a capacity, each of which is in it at most once, so it is never
/// full. An entry holds its index together with its lap round the ring, so one compare-and-swap both takes a
/// position and fills it, and a preempted thread leaves no hole for others to wait at. After Nikolaev's NCQ
/// (DISC 2019). Entries are sequentially consistent, as a `Doorbell` needs.
class IndexRing {
 public:
  explicit IndexRing(std::size_t capacity)
      : entries_(std::bit_ceil(capacity)),
        mask_{entries_.size() - 1},
        head_{entries_.size()},
        tail_{entries_.size()} {}

  void push(std::size_t index) noexcept {
    // The tail is only a hint: a thread that was preempted may set it back, and the entries' laps put that
    // right.
    for (std::uint64_t position = tail_.load(std::memory_order_acquire);;) {
      std::atomic<std::uint64_t>& entry = entries_[position & mask_];
      std::uint64_t seen = entry.load(std::memory_order_acquire);
      if (lap(seen) < lap(position) && entry.compare_exchange_strong(seen, lap(position) | index)) {
        tail_.store(position + 1, std::memory_order_release);
        return;
      }
      position = (lap(seen) | (position & mask_)) + 1;
    }
  }

  std::optional<std::size_t> pop() noexcept {
    for (std::uint64_t position = head_.load(std::memory_order_acquire);;) {
      const std::uint64_t seen = entries_[position & mask_].load();
      if (lap(seen) < lap(position)) return std::nullopt;
      // If the entry is of a later lap, the head has moved on and this fails.
      if (head_.compare_exchange_weak(position, position + 1, std::memory_order_acq_rel)) return seen & mask_;
    }
  }

  /// For display: it may be out of date.
  [[nodiscard]] std::size_t size() const noexcept {
    const std::uint64_t head = head_.load(std::memory_order_acquire);
    return std::max(tail_.load(std::memory_order_acquire), head) - head;
  }

 private:
  [[nodiscard]] std::uint64_t lap(std::uint64_t value) const noexcept { return value & ~mask_; }

  std::vector<std::atomic<std::uint64_t>> entries_;
  std::uint64_t mask_;
  alignas(64) std::atomic<std::uint64_t> head_;
  alignas(64) std::atomic<std::uint64_t> tail_;
};

}  // namespace takt::detail
