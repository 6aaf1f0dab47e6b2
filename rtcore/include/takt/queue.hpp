#pragma once

#include <utility>

#include <takt/detail/index_ring.hpp>
#include <takt/error.hpp>
#include <takt/event.hpp>

namespace takt {

/// A bounded first-in, first-out queue for any number of producers and consumers. No call waits for another
/// thread, even one that was preempted halfway; such a thread only keeps one place taken. Every call but the
/// constructor is safe on a lane, provided that moving a `T` is.
///
/// Boost.Lockfree's queue gives the same guarantee, but only for trivial types.
template <class T>
class Queue : public EventSource {
 public:
  explicit Queue(std::size_t capacity = 256)
      : places_(checked(capacity)), empty_{capacity}, filled_{capacity} {
    for (std::size_t index = 0; index < capacity; ++index) empty_.push(index);
  }

  /// False if the queue is full, and then `value` is left as it was.
  [[nodiscard]] bool push(const T& value) { return put(value); }
  [[nodiscard]] bool push(T&& value) { return put(std::move(value)); }

  /// The oldest value, if there is one.
  [[nodiscard]] std::optional<T> pop() {
    const std::optional<std::size_t> index = filled_.pop();
    if (!index) return std::nullopt;
    const Handover done{*this, *index, &empty_};
    return std::move(places_[*index].value);
  }

  /// The same into `value`, which spares a large one a copy. False if the queue is empty.
  [[nodiscard]] bool pop(T& value) {
    const std::optional<std::size_t> index = filled_.pop();
    if (!index) return false;
    const Handover done{*this, *index, &empty_};
    if (std::optional<T>& oldest = places_[*index].value) value = std::move(*oldest);
    return true;
  }

  [[nodiscard]] std::size_t capacity() const noexcept { return places_.size(); }

  /// How many pushes found the queue full.
  [[nodiscard]] std::uint64_t refused() const noexcept { return refused_.load(std::memory_order_relaxed); }

 private:
  /// Large values copy much faster from the start of a cache line.
  struct alignas(std::max(sizeof(T) >= 256 ? 64 : 1, int{alignof(std::optional<T>)})) Place {
    std::optional<T> value;
  };

  /// Passes a place on, also when copying throws.
  struct Handover {
    Handover(Queue& queue, std::size_t place, detail::IndexRing* ring)
        : owner{queue}, index{place}, to{ring} {}
    Handover(const Handover&) = delete;
    Handover& operator=(const Handover&) = delete;
    ~Handover() {
      if (to == &owner.empty_) owner.places_[index].value.reset();
      to->push(index);
    }

    Queue& owner;
    std::size_t index;
    detail::IndexRing* to;
  };

  static std::size_t checked(std::size_t capacity) {
    if (capacity == 0) throw Error{Error::Kind::input, "a Queue needs a capacity of at least 1"};
    return capacity;
  }

  template <class Value>
  bool put(Value&& value) {
    const std::optional<std::size_t> index = empty_.pop();
    if (!index) {
      refused_.fetch_add(1, std::memory_order_relaxed);
      return false;
    }
    {
      Handover done{*this, *index, &empty_};
      places_[*index].value.emplace(std::forward<Value>(value));
      done.to = &filled_;
    }
    announce();
    return true;
  }

  std::vector<Place> places_;
  detail::IndexRing empty_;
  detail::IndexRing filled_;
  std::atomic<std::uint64_t> refused_{0};
};

}  // namespace takt
