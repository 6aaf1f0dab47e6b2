#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

namespace takt::detail {

/// Records of any length, from any number of writers to one reader. No writer waits for another thread; one
/// that is preempted halfway holds up only the reader.
class RecordRing {
 public:
  explicit RecordRing(std::size_t bytes) : words_(std::bit_ceil(bytes) / kWord), mask_{words_.size() - 1} {}

  [[nodiscard]] std::size_t capacity() const noexcept { return words_.size() * kWord; }
  [[nodiscard]] bool is_half_full() const noexcept {
    return tail_.load(std::memory_order_relaxed) - head_.load(std::memory_order_relaxed) > mask_ / 2;
  }

  /// Calls `fill` with room for `size` bytes, which must be more than 0. False if there is none.
  template <class Fill>
  bool write(std::size_t size, Fill fill) noexcept {
    const std::uint64_t length = length_of(size);
    std::uint64_t start = tail_.load(std::memory_order_relaxed);
    std::uint64_t padding = 0;
    do {
      // A record does not go round the end.
      padding = (start & mask_) + length > words_.size() ? words_.size() - (start & mask_) : 0;
      if (start + padding + length > head_.load(std::memory_order_acquire) + words_.size()) return false;
    } while (!tail_.compare_exchange_weak(start, start + padding + length, std::memory_order_relaxed));

    if (padding > 0) header(start).store(kPadding, std::memory_order_release);
    start += padding;
    __builtin_prefetch(&words_[(start + length + kAhead) & mask_], 1);
    __builtin_prefetch(&words_[(start + length + kAhead + 8) & mask_], 1);
    fill(reinterpret_cast<std::byte*>(&words_[(start & mask_) + 1]));
    header(start).store(size, std::memory_order_release);
    return true;
  }

  /// Calls `visit` with each of the oldest records, up to `most`, and frees them. Returns how many there
  /// were.
  template <class Visit>
  std::size_t read(std::size_t most, Visit visit) {
    std::uint64_t start = head_.load(std::memory_order_relaxed);
    std::size_t count = 0;
    while (count < most) {
      const std::uint64_t size = header(start).load(std::memory_order_acquire);
      if (size == 0) break;
      std::uint64_t* const record = &words_[start & mask_];
      if (size != kPadding) {
        visit(std::span{reinterpret_cast<const std::byte*>(record + 1), size});
        ++count;
      }
      const std::uint64_t length = size == kPadding ? words_.size() - (start & mask_) : length_of(size);
      // Any word may be a header on the next lap.
      std::memset(record, 0, (size == kPadding ? 1 : length) * kWord);
      start += length;
    }
    head_.store(start, std::memory_order_release);
    return count;
  }

 private:
  static constexpr std::size_t kWord = sizeof(std::uint64_t);
  static constexpr std::uint64_t kPadding = UINT64_MAX;
  static constexpr std::uint64_t kAhead = 32;

  static std::uint64_t length_of(std::size_t size) noexcept { return 1 + (size + kWord - 1) / kWord; }

  /// Zero until the record is whole, and then its size.
  std::atomic_ref<std::uint64_t> header(std::uint64_t position) noexcept {
    return std::atomic_ref{words_[position & mask_]};
  }

  std::vector<std::uint64_t> words_;
  std::uint64_t mask_;
  alignas(64) std::atomic<std::uint64_t> tail_{0};
  alignas(64) std::atomic<std::uint64_t> head_{0};
};

}  // namespace takt::detail
