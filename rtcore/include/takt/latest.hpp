#pragma once

#include <atomic>
#include <bit>
#include <cstdint>
#include <optional>
#include <vector>

#include <takt/clock.hpp>
#include <takt/error.hpp>
#include <takt/event.hpp>
#include <takt/time.hpp>

namespace takt {

/// The newest value of something, for several readers and writers. A reader gets a whole value, and no
/// call waits for another thread, even one that was preempted halfway. Every call but the constructor is safe
/// on a lane, provided that copying a `T` is.
///
/// Each write goes to a spare copy and then becomes the current one. A copy is spare again when its last
/// reader has left.
template <class T>
class Latest : public EventSource {
 public:
  struct Sample {
    T value;
    std::optional<TimePoint> written;  ///< Empty for the initial value.

    [[nodiscard]] Duration age(TimePoint now = get_current_time()) const {
      return written ? now - *written : Duration::max();
    }
  };

  /// `threads` is how many may be inside a call at once, up to 63. Each costs one copy of the value.
  explicit Latest(const T& initial = T{}, std::size_t threads = 8) {
    if (threads < 1 || threads > kMostThreads)
      throw Error{Error::Kind::input, "a Latest serves 1 to 63 threads"};
    spare_ = ((std::uint64_t{1} << threads) - 1) << 1U;
    slots_.reserve(threads + 1);
    while (slots_.size() <= threads) slots_.emplace_back(initial);
    slots_.front().holders = kWriter;
  }

  /// Returns false, and writes nothing, only if more threads are inside than the constructor was told.
  bool write(const T& value) { return publish(value, get_current_time(), !is_time_simulated()); }

  /// `time` is what the age counts from, such as when a sensor took the value.
  bool write(const T& value, TimePoint time) { return publish(value, time, false); }

  [[nodiscard]] T read() const {
    const Hold reading{*this, enter(), 1};
    return reading.slot->sample.value;
  }

  /// The value with its age. Under `step`, a write from before the first step counts at simulated time zero.
  [[nodiscard]] Sample sample() const {
    const Hold reading{*this, enter(), 1};
    Sample sample = reading.slot->sample;
    if (reading.slot->has_real_time_stamp && is_time_simulated()) sample.written = TimePoint{};
    return sample;
  }

 private:
  struct alignas(64) alignas(T) Slot {
    explicit Slot(const T& initial) : sample{initial, std::nullopt} {}
    Slot(const Slot& other) : sample{other.sample} {}
    Slot& operator=(const Slot&) = delete;
    ~Slot() = default;

    Sample sample;  ///< First, since large values copy faster from the start of a cache line.
    /// Zero when spare. While it is current: `kWriter`, less the readers that have left.
    std::atomic<std::uint64_t> holders{0};
    bool has_real_time_stamp = false;
  };

  /// Leaves a slot, also when copying throws.
  struct Hold {
    Hold(const Latest& channel, Slot& held, std::uint64_t share)
        : owner{channel}, slot{&held}, amount{share} {}
    Hold(const Hold&) = delete;
    Hold& operator=(const Hold&) = delete;
    ~Hold() { owner.leave(*slot, amount); }

    const Latest& owner;
    Slot* slot;
    std::uint64_t amount;
  };

  static constexpr std::uint64_t kReader = 64;
  static constexpr std::size_t kMostThreads = kReader - 1;
  static constexpr std::uint64_t kWriter = std::uint64_t{1} << 62;

  bool publish(const T& value, TimePoint time, bool has_real_time_stamp) {
    Slot* const slot = claim();
    if (slot == nullptr) return false;
    Hold writing{*this, *slot, kWriter};
    slot->sample.value = value;
    slot->sample.written = time;
    slot->has_real_time_stamp = has_real_time_stamp;
    const auto index = static_cast<std::uint64_t>(slot - slots_.data());
    const std::uint64_t replaced = current_.exchange(index, std::memory_order_acq_rel);
    // The writer leaves the old slot instead, to the readers that have come in.
    writing.slot = &slots_[replaced % kReader];
    writing.amount = kWriter - replaced / kReader;
    announce();
    return true;
  }

  /// One step both finds the current slot and counts the reader in, so no writer can come between the two.
  Slot& enter() const noexcept {
    return slots_[current_.fetch_add(kReader, std::memory_order_acquire) % kReader];
  }

  /// Whoever brings the count to zero makes the slot spare, after every other holder's use of it.
  void leave(Slot& slot, std::uint64_t amount) const noexcept {
    if (slot.holders.fetch_sub(amount, std::memory_order_acq_rel) != amount) return;
    spare_.fetch_or(std::uint64_t{1} << (&slot - slots_.data()), std::memory_order_release);
  }

  Slot* claim() noexcept {
    for (std::uint64_t spare = spare_.load(std::memory_order_relaxed); spare != 0;) {
      if (!spare_.compare_exchange_weak(spare, spare & (spare - 1), std::memory_order_acquire,
                                        std::memory_order_relaxed))
        continue;
      Slot& slot = slots_[static_cast<std::size_t>(std::countr_zero(spare))];
      slot.holders.store(kWriter, std::memory_order_relaxed);
      return &slot;
    }
    return nullptr;
  }

  mutable std::vector<Slot> slots_;
  /// The current slot's index, plus `kReader` for each reader that has come in.
  alignas(64) mutable std::atomic<std::uint64_t> current_{0};
  mutable std::atomic<std::uint64_t> spare_{0};  ///< A bit for each slot.
};

}  // namespace takt
