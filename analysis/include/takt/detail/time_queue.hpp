#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include <takt/time.hpp>

namespace takt::detail {

/// A bounded priority queue of times, ties going to the lower id. It never allocates once made. Periodic
/// tasks mostly push in order, so those entries go round a ring in constant time and only the rest into a
/// heap.
class TimeQueue {
 public:
  struct Entry {
    Duration time = kNever;
    std::size_t id = 0;

    bool operator>(const Entry& other) const {
      return time != other.time ? time > other.time : id > other.id;
    }
  };

  explicit TimeQueue(std::size_t capacity) : ring_(std::bit_ceil(capacity + 1)), mask_{ring_.size() - 1} {
    heap_.reserve(capacity);
  }

  [[nodiscard]] bool empty() const noexcept { return head_ == tail_ && heap_.empty(); }

  /// The time is `kNever` if the queue is empty.
  [[nodiscard]] const Entry& top() const noexcept { return heap_leads() ? heap_.front() : ring_[head_]; }

  void push(Entry entry) noexcept {
    if (head_ == tail_ || entry > ring_[(tail_ - 1) & mask_]) {
      ring_[tail_] = entry;
      tail_ = (tail_ + 1) & mask_;
    } else {
      heap_.push_back(entry);
      std::push_heap(heap_.begin(), heap_.end(), std::greater{});
    }
  }

  Entry pop() noexcept {
    if (heap_leads()) {
      std::pop_heap(heap_.begin(), heap_.end(), std::greater{});
      const Entry entry = heap_.back();
      heap_.pop_back();
      return entry;
    }
    const Entry entry = ring_[head_];
    ring_[head_].time = kNever;  // So that an empty ring shows an entry that loses to all.
    head_ = (head_ + 1) & mask_;
    return entry;
  }

  /// Takes time in proportion to the size. False if there is no such entry.
  bool erase(std::size_t id) noexcept {
    for (; head_ != tail_; head_ = (head_ + 1) & mask_) heap_.push_back(std::exchange(ring_[head_], {}));
    const bool found = std::erase_if(heap_, [id](const Entry& entry) { return entry.id == id; }) > 0;
    std::make_heap(heap_.begin(), heap_.end(), std::greater{});
    return found;
  }

  void clear() noexcept {
    while (!empty()) pop();
  }

 private:
  [[nodiscard]] bool heap_leads() const noexcept { return !heap_.empty() && ring_[head_] > heap_.front(); }

  std::vector<Entry> ring_;
  std::size_t mask_;
  std::size_t head_ = 0;
  std::size_t tail_ = 0;
  std::vector<Entry> heap_;
};

}  // namespace takt::detail
