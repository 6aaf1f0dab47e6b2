#pragma once

#include "client/duration_predictor.hpp"

namespace takt::gpu {

/// What other clients can have added to a request's elapsed time.
struct Interference {
  std::uint64_t completed_work = 0;  ///< Their work counter at its launch, less what was still on the device.
  Duration per_time_slice{};         ///< By the contexts whose work that does not count.
  /// How many clients shared the device, this one included. With zero, a sample that others may have
  /// lengthened counts as little as it can, so that no budget is charged for them.
  std::size_t sharing_count = 0;

  [[nodiscard]] Duration get_upper_bound(std::uint64_t total_work, Duration elapsed) const {
    return Duration{std::min<std::uint64_t>(total_work - completed_work, Duration{1h}.count())} +
           per_time_slice * count_gpu_slices(elapsed);
  }
};

/// What is kept from just before a launch to just after it.
struct LaunchRecord {
  bool is_refused = false;
  bool needs_fence = false;
  DurationEstimate estimate{};
  Duration length{};   ///< What it counts as.
  GpuEvent start{};    ///< If it is timed.
  Duration free_at{};  ///< When its stream can first get to it.
  Interference interference{};
};

/// Follows one client's work, stream by stream. It predicts each request's length, times a sample of them,
/// and now and then records a fence, an event that shows how far a stream has really come.
class UsageTracker {
 public:
  /// How much predicted work may pass between two of each.
  struct SamplingIntervals {
    Duration fence;
    Duration timing;
  };

  struct StreamStatus {
    Duration busy_until{};
    /// It may be waiting for something that the program has yet to do, so none of its launches may wait for
    /// it.
    bool is_stalled = false;
    bool has_guess = false;  ///< `busy_until` may be far out.
  };

  /// As of the last `poll_fences` or launch.
  struct Status {
    Duration busy_until{};  ///< Of the streams that are neither stalled nor behind a copy or a wait.
    Duration next_poll = kNever;
    bool has_fences = false;
    bool has_stalled_stream = false;
    bool has_overdue_kernel = false;  ///< It has started, and is running for far longer than predicted.
  };

  explicit UsageTracker(GpuEventPool& events) : events_{events}, predictor_{events} {}
  UsageTracker(const UsageTracker&) = delete;
  UsageTracker& operator=(const UsageTracker&) = delete;
  ~UsageTracker() { release_events(); }

  [[nodiscard]] DurationEstimate predict(const Request& request, bool is_thorough) const {
    return predictor_.predict(request, is_thorough);
  }

  /// Whether `begin_launch` would ask for a fence, which is a good time to `poll_fences`.
  [[nodiscard]] bool is_fence_due(const Request& request, const DurationEstimate& estimate,
                                  const SamplingIntervals& intervals);

  /// `start_after` is when other work will be done that comes first.
  LaunchRecord begin_launch(const Request& request, const DurationEstimate& estimate, Duration length,
                            const SamplingIntervals& intervals, Duration now, Duration start_after) noexcept;
  void end_launch(const Request& request, const LaunchRecord& record, Duration now) noexcept;

  /// Counts a launch with no event, and with no reading of the clock.
  void add_unfenced_launch(const Request& request, Duration length) noexcept;

  /// Learns from the fences that are complete. `peer_work` is the counter of `Interference`.
  void poll_fences(Duration now, std::uint64_t peer_work, Duration longest_request) noexcept;

  /// The program has waited for that stream, or with none for all.
  void mark_synchronized(std::optional<std::uintptr_t> stream_id, Duration now) noexcept;

  void release_events() noexcept;

  [[nodiscard]] StreamStatus get_stream_status(const Request& request);
  [[nodiscard]] const Status& get_status() const { return status_; }
  [[nodiscard]] Duration get_launched_time() const { return launched_; }
  [[nodiscard]] Duration get_used_time() const { return launched_ + corrections_; }
  [[nodiscard]] const RequestLimitViolations& get_violations() const { return violations_; }

  /// Whether a request with this `request.key` is being timed in its stream, or no more can be.
  [[nodiscard]] bool is_sample_pending(const Request& request);

 private:
  struct Fence {
    LaunchRecord launch{};
    GpuEvent end{};
    RequestKind kind = RequestKind::device_work;
    Duration work{};        ///< Of all requests since the fence before.
    Duration host_delay{};  ///< How long the stream can have waited for the launching thread.
    Duration recorded_at{};
    bool is_overlong = false;
    KernelName name{};
  };

  struct StreamState {
    static constexpr std::size_t kMaxFenceCount = 48;

    std::array<Fence, kMaxFenceCount> fences{};
    std::size_t first_fence = 0;
    std::size_t fence_count = 0;
    std::size_t guess_count = 0;
    Duration fenced_work{};
    Duration unfenced_work{};
    std::size_t unfenced_count = 0;
    Duration busy_until{};
    Duration head_since{};  ///< When the oldest fence was first seen to be that.
    std::optional<Duration> head_started_at{};
    bool is_stalled = false;

    Fence& get_fence(std::size_t index) { return fences[(first_fence + index) % kMaxFenceCount]; }
    [[nodiscard]] bool is_full() const { return fence_count == kMaxFenceCount; }
    [[nodiscard]] bool is_on_device() {
      return !is_stalled && (fence_count == 0 || get_fence(0).kind == RequestKind::device_work);
    }
  };

  static constexpr std::size_t kMaxStreamCount = 16;

  StreamState& find_stream(std::uintptr_t stream_id) noexcept;
  [[nodiscard]] bool is_timing_due(const DurationEstimate& estimate,
                                   const SamplingIntervals& intervals) const {
    return estimate.needs_sample || untimed_work_ + estimate.length.value_or(0ns) >= intervals.timing;
  }
  /// Some request has been mispredicted, so the next launch is timed.
  void request_timing() noexcept { untimed_work_ = std::max<Duration>(untimed_work_, 1s); }
  void poll_stream(StreamState& stream, Duration now, std::uint64_t peer_work,
                   Duration longest_request) noexcept;
  void check_pending_head(StreamState& stream, Duration now, std::uint64_t peer_work,
                          Duration longest_request) noexcept;
  void record_length(Fence& fence, Duration min_length, Duration longest_request) noexcept;
  void pop_fence(StreamState& stream) noexcept;
  void update_status(Duration now) noexcept;

  GpuEventPool& events_;
  DurationPredictor predictor_;
  std::array<std::uintptr_t, kMaxStreamCount> stream_ids_{};
  std::vector<StreamState> streams_ = std::vector<StreamState>(kMaxStreamCount);
  std::size_t stream_count_ = 0;
  Status status_;
  Duration untimed_work_{};
  Duration last_host_wait_ = -kNever;
  Duration launched_{};
  Duration corrections_{};
  RequestLimitViolations violations_;
};

}  // namespace takt::gpu
