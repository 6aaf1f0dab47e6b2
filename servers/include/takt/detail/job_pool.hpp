#pragma once

#include <array>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>

#include <takt/clock.hpp>
#include <takt/detail/index_ring.hpp>
#include <takt/detail/relaxed.hpp>
#include <takt/detail/time_queue.hpp>
#include <takt/service.hpp>

namespace takt::detail {

/// A server's bounded queue. Any thread may put a job without allocating or waiting; one thread runs them.
class JobPool {
 public:
  static constexpr std::size_t kLargestJob = 224;

  explicit JobPool(std::size_t capacity);
  JobPool(const JobPool&) = delete;
  JobPool& operator=(const JobPool&) = delete;
  ~JobPool();

  template <class Function>
  bool put(Function&& function, TimePoint deadline) {
    using Stored = std::decay_t<Function>;
    static_assert(
        sizeof(Stored) <= kLargestJob && alignof(Stored) <= alignof(std::max_align_t),
        "a posted job is stored without allocating, in 224 bytes; pass larger data in a takt::Queue");
    const std::optional<std::size_t> index = empty_.pop();
    if (!index) {
      refused_.fetch_add(1, std::memory_order_relaxed);
      return false;
    }
    Place& place = places_[*index];
    // Places mostly come round in order, and the server's core has the next one in its cache.
    const auto* next =
        reinterpret_cast<const std::byte*>(&places_[*index + 2 < places_.size() ? *index + 2 : 0]);
    for (std::size_t line = 0; line < offsetof(Place, job) + sizeof(Stored); line += 64)
      __builtin_prefetch(next + line, 1);
    try {
      new (place.job.data()) Stored(std::forward<Function>(function));
    } catch (...) {
      empty_.push(*index);
      throw;
    }
    place.consume = consume<Stored>;
    place.times = {get_current_time(), deadline};
    filled_.push(*index);
    return true;
  }

  /// For the one thread: by deadline, and those without in the order of posting.
  [[nodiscard]] bool has_job() noexcept;
  std::optional<Service::Served> run_next();

  [[nodiscard]] std::uint64_t unfinished() const noexcept { return filled_.size() + held_.get(); }
  [[nodiscard]] std::uint64_t refused() const noexcept { return refused_.load(std::memory_order_relaxed); }

 private:
  struct alignas(64) Place {
    void (*consume)(void* job, bool runs) = nullptr;
    Service::Served times;
    alignas(std::max_align_t) std::array<std::byte, kLargestJob> job{};
  };

  template <class Stored>
  static void consume(void* storage, bool runs) {
    const auto destroy = [](Stored* job) { std::destroy_at(job); };
    const std::unique_ptr<Stored, decltype(destroy)> job{std::launder(static_cast<Stored*>(storage)),
                                                         destroy};
    if (runs) std::invoke(*job);
  }

  std::vector<Place> places_;
  IndexRing empty_;
  IndexRing filled_;
  alignas(64) std::atomic<std::uint64_t> refused_{0};
  alignas(64) TimeQueue order_;  ///< An id is the count of jobs before it, and below that the place.
  std::size_t stride_;
  std::size_t taken_ = 0;
  Relaxed<std::uint64_t> held_;  ///< In `order_`, or running.
};

}  // namespace takt::detail
