#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include <takt/time.hpp>

namespace takt::detail {

/// A simulated GPU that is told the time. Contexts take turns in time slices, which preempt a kernel. Within
/// a context, kernels that fill the device take turns one by one, and narrow ones run concurrently. One copy
/// engine runs beside all of that. It holds no pointer, so it can be shared memory.
class GpuModel {
 public:
  /// The defaults are fitted to response times on an H100; docs/performance.md compares them.
  struct Costs {
    Duration gap = std::chrono::microseconds{3};  ///< Between two kernels.
    Duration context_switch = std::chrono::microseconds{140};
    Duration slice = std::chrono::microseconds{2200};  ///< Of a context that has not set its own.
  };

  enum class Kind : std::uint8_t {
    kernel,         ///< Fills the device. One of length zero is an event.
    narrow_kernel,  ///< Leaves room for the other kernels of its context.
    copy,           ///< Between host and device.
    host_wait,      ///< Blocks its stream until `release_host_wait`.
    stream_wait,
  };

  static constexpr std::size_t kMaxStreamCount = 64;
  static constexpr std::uint64_t kQueueDepth = 1024;
  static constexpr std::uint64_t kHistoryLength =
      4 * kQueueDepth;  ///< The commands that `get_end_time` knows.

  explicit GpuModel(const Costs& costs) : costs_{costs} {}

  /// Empty if all streams are in use.
  std::optional<std::size_t> open_stream(std::int64_t context);
  void close_stream(std::size_t stream) { streams_[stream].is_open = false; }
  /// As when its process ends: its pending commands never run.
  void abort_stream(std::size_t stream);
  [[nodiscard]] std::int64_t get_context(std::size_t stream) const { return streams_[stream].context; }

  /// For the streams that `context` has open, and those that it opens while it has any.
  void set_time_slice(std::int64_t context, Duration slice);

  /// Returns the command's number in its stream, from 1; or 0 if the queue is full.
  std::uint64_t submit(std::size_t stream, Duration length, Duration now, Kind kind = Kind::kernel);
  /// Blocks `stream` until command `number` of `other_stream` is complete.
  std::uint64_t submit_wait(std::size_t stream, std::size_t other_stream, std::uint64_t number, Duration now);
  void release_host_wait(std::size_t stream, std::uint64_t number, Duration now);

  void advance(Duration now);

  /// When a command next ends or the device switches; `kNever` if it is idle.
  [[nodiscard]] Duration get_next_event_time() const;

  [[nodiscard]] std::uint64_t get_submitted_count(std::size_t stream) const {
    return streams_[stream].submitted;
  }
  [[nodiscard]] std::uint64_t get_completed_count(std::size_t stream) const {
    return streams_[stream].completed;
  }

  /// The total length of the stream's completed commands.
  [[nodiscard]] Duration get_served_time(std::size_t stream) const { return streams_[stream].served; }
  [[nodiscard]] Duration get_remaining_time(std::size_t stream) const {
    return streams_[stream].queued - streams_[stream].progress;
  }

  /// When a recent command ended, or else the soonest that it can.
  [[nodiscard]] Duration get_end_time(std::size_t stream, std::uint64_t number) const;

 private:
  static constexpr std::size_t kNone = SIZE_MAX;

  struct Stream {
    std::int64_t context = 0;
    bool is_open = false;
    Duration slice{};
    std::uint64_t submitted = 0;
    std::uint64_t completed = 0;
    Duration progress{};  ///< Of its first pending command.
    Duration served{};
    Duration queued{};
    /// A command's length, and once it is complete its end. A wait has its condition here instead.
    std::array<Duration, kHistoryLength> times{};
    std::array<Kind, kHistoryLength> kinds{};

    [[nodiscard]] bool has_work() const { return completed < submitted; }
    [[nodiscard]] Duration get_head_time() const { return times[(completed + 1) % kHistoryLength]; }
    [[nodiscard]] Kind get_head_kind() const { return kinds[(completed + 1) % kHistoryLength]; }
    [[nodiscard]] bool has_head(Kind kind) const { return has_work() && get_head_kind() == kind; }
  };

  void schedule();
  void schedule_copy_engine();
  [[nodiscard]] bool is_head_complete(const Stream& stream) const;
  void complete_head(Stream& stream);
  [[nodiscard]] std::size_t find_next_kernel(bool is_of_current_context) const;

  Costs costs_;
  std::array<Stream, kMaxStreamCount> streams_{};
  std::size_t stream_count_ = 0;  ///< Of the streams that have ever been open.
  Duration now_ = -kNever;
  std::optional<std::int64_t> context_;
  Duration context_slice_ = costs_.slice;
  std::uint64_t running_mask_ = 0;  ///< A bit for each stream whose head makes progress.
  std::size_t last_kernel_stream_ = 0;
  std::size_t copy_stream_ = 0;
  Duration switch_end_ = -kNever;
  Duration slice_end_ = -kNever;
  bool is_contended_ = false;
};

}  // namespace takt::detail
