#pragma once

#include "client/anticipation.hpp"
#include "client/launch_throttle.hpp"

namespace takt::gpu {

/// The throttle of a program without a budget. No wait of its is endless: each ends when work that makes
/// progress is done, or has a timeout.
class BestEffortThrottle final : public LaunchThrottle {
 public:
  BestEffortThrottle(const SharedStateMapping& mapping, GpuEventPool& events)
      : mapping_{mapping}, tracker_{events} {}

  /// While no other command or job is active, most launches need only this, which reads no clock. If it
  /// returns false, call `begin_launch`.
  bool try_launch_uncontended(const Request& request, bool may_grant_unobserved = false) noexcept;

  /// Where it is alone and its kernels are so short that the host limits its speed, `try_launch_uncontended`
  /// grants a few launches that are not even described. They count at the mean length. From any thread, with
  /// no lock.
  bool try_launch_unobserved() noexcept {
    return unobserved_grant_.load(std::memory_order_relaxed) > 0 &&
           unobserved_grant_.fetch_sub(1, std::memory_order_relaxed) > 0;
  }

  std::optional<WaitCondition> begin_launch(const Request& request, Duration now,
                                            LaunchRecord& record) noexcept override;
  void end_launch(const Request& request, Duration now, const LaunchRecord& record) noexcept override;

  /// Follows the work that is in flight while the program does not launch. Returns when the next call is due.
  Duration poll(Duration now) noexcept;

  /// The program has waited for that stream, or with none for all.
  void mark_synchronized(std::optional<std::uintptr_t> stream_id, Duration now) noexcept;

  void release_events() noexcept { tracker_.release_events(); }

  [[nodiscard]] bool is_contended() const {
    return has_active_peers_ || has_active_jobs_ || is_context_limited_;
  }

  /// Why the last launch was delayed or refused.
  [[nodiscard]] DelayReason get_delay_reason() const { return delay_reason_; }

 private:
  void settle_unobserved_launches() noexcept;
  void read_peers(Duration now) noexcept;
  void poll_fences(Duration now) noexcept;
  void account_time(Duration now) noexcept;
  void publish_state(Duration now) noexcept;
  [[nodiscard]] UsageTracker::SamplingIntervals get_sampling_intervals() const;

  [[nodiscard]] Duration get_start_time(Duration now) const;

  std::optional<WaitCondition> find_wait(const Request& request, const DurationEstimate& estimate,
                                         Duration now, std::uint32_t epoch);
  [[nodiscard]] std::optional<WaitCondition> check_share(Duration now, std::uint32_t epoch) const;
  [[nodiscard]] std::optional<WaitCondition> check_other_work(Duration now) const;
  [[nodiscard]] std::optional<WaitCondition> check_queue_depth(const UsageTracker::StreamStatus& stream,
                                                               Duration now) const;
  std::optional<WaitCondition> check_jobs(Duration now, Duration length);
  std::optional<WaitCondition> check_unsliced_work(const Request& request, const DurationEstimate& estimate,
                                                   Duration now, Duration length);
  std::optional<WaitCondition> check_context_limit(Duration now);
  [[nodiscard]] Duration get_too_long_time(const Request& request, Duration now) const;
  bool has_timed_out(const Request& request, DelayReason reason, Duration now);
  void record_wait(WaitCondition& wait, Duration now) noexcept;
  [[nodiscard]] WaitCondition to_wait_condition(const detail::GpuHalt& halt, DelayReason reason) const;

  const SharedStateMapping& mapping_;
  UsageTracker tracker_;
  PeerSnapshot peers_;
  bool is_time_sliced_ = false;
  bool has_active_peers_ = false;
  bool has_active_jobs_ = false;
  bool is_context_limited_ = false;

  Duration uncontended_allowance_{};  ///< The work that may still go by `try_launch_uncontended`.
  Duration mean_length_ = 1ms;
  std::atomic<int> unobserved_grant_{0};
  std::optional<Request> unobserved_request_;  ///< The launch that made the grant.
  Duration next_sample_at_ = -kNever;
  bool may_sample_ = true;

  /// It has a timer of its own, since other threads' launches restart `waiting_since_`.
  struct TooLongRequest {
    std::uint64_t key;
    Duration since;
    Duration last_attempt;
  };

  std::optional<TooLongRequest> too_long_request_;
  std::optional<Duration> waiting_since_;
  DelayReason delay_reason_ = DelayReason::none;
  Duration wait_until_{};
  std::optional<Duration> waits_for_context_since_;
  std::optional<Duration> deferred_for_job_;  ///< The end of the job's expected start.
  Duration ignores_jobs_until_{};

  Duration active_since_{};
  Duration last_activity_{};
  bool has_launched_since_synchronization_ = false;
  Anticipation anticipation_;
  Duration claim_until_{};
  Duration accounted_until_{};
  std::size_t last_busy_count_ = 0;
  Duration busy_time_{};
  Duration demand_time_{};
  std::uint64_t peer_work_at_launch_ = 0;
  std::uint64_t request_count_ = 0;
};

}  // namespace takt::gpu
