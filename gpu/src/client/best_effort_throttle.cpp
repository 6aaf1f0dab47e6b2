#include "client/best_effort_throttle.hpp"

namespace takt::gpu {
namespace {

/// A peer or a budget that has done nothing for this long is idle, and costs the others nothing.
constexpr Duration kIdleTimeout = 100ms;

/// How much work a stream may have queued while it fills the gaps of a client that has priority.
constexpr Duration kBackfillQueueDepth = 1ms;

/// Work of others that takes longer is not waited for, and shares the device by time slices.
constexpr Duration kMaxDrainWait = 50ms;

/// After waiting this long for jobs that leave no gap, a time-sliced client runs beside them for an interval.
constexpr Duration kMaxJobWait = 100ms;

constexpr Duration kRequestTooLongTimeout = 2s;
constexpr Duration kContextLimitTimeout = 60s;
constexpr Duration kMaxSleep = 50ms;

/// While uncontended, the peers are read after this much work, and one new key is timed in each interval.
constexpr Duration kUncontendedWork = 250us;
constexpr Duration kUncontendedSampleInterval = 2ms;
constexpr int kUncontendedSampleBurst = 64;

constexpr Duration kLaunchBoundLength = 15us;
/// With the observed launch it makes a prime, so that few loops are always sampled at the same launch.
constexpr int kUnobservedLaunchCount = 12;

}  // namespace

UsageTracker::SamplingIntervals BestEffortThrottle::get_sampling_intervals() const {
  if (!is_contended()) return {4ms, 8ms};
  if (mapping_.get_arbiter_state().policy.load(std::memory_order_relaxed) == GpuPolicy::timeslice)
    return {0ns, 0ns};
  return {is_context_limited_ ? 0ns : 250us, 2ms};
}

bool BestEffortThrottle::try_launch_uncontended(const Request& request, bool may_grant_unobserved) noexcept {
  settle_unobserved_launches();
  if (uncontended_allowance_ <= 0ns || request.kind != RequestKind::device_work) return false;
  DurationEstimate estimate = tracker_.predict(request, false);
  estimate.needs_sample = estimate.needs_sample && may_sample_;
  const Duration length = estimate.length.value_or(kNever);
  if (length > uncontended_allowance_ || tracker_.is_fence_due(request, estimate, get_sampling_intervals()))
    return false;
  uncontended_allowance_ -= std::max<Duration>(length, 1us);
  tracker_.add_unfenced_launch(request, length);
  mapping_.get_own_state().requests.store(++request_count_, std::memory_order_relaxed);
  mean_length_ += (length - mean_length_) / 16;
  if (may_grant_unobserved && mean_length_ < kLaunchBoundLength && peers_.reservation_count == 0) {
    unobserved_request_ = request;
    unobserved_grant_.store(kUnobservedLaunchCount, std::memory_order_relaxed);
  }
  return true;
}

void BestEffortThrottle::settle_unobserved_launches() noexcept {
  if (!unobserved_request_) return;
  const int count =
      kUnobservedLaunchCount - std::max(unobserved_grant_.exchange(0, std::memory_order_relaxed), 0);
  tracker_.add_unfenced_launch(*unobserved_request_, count * mean_length_);
  unobserved_request_.reset();
  uncontended_allowance_ -= count * mean_length_ / 4;
  request_count_ += static_cast<std::uint64_t>(count);
  mapping_.get_own_state().requests.store(request_count_, std::memory_order_relaxed);
}

void BestEffortThrottle::read_peers(Duration now) noexcept {
  const ArbiterState& arbiter = mapping_.get_arbiter_state();
  mapping_.read_peers(now, peers_);
  const std::uint64_t time_sliced_mask = arbiter.time_sliced_mask.load(std::memory_order_relaxed);
  is_time_sliced_ = (time_sliced_mask & mapping_.get_own_bit()) != 0;
  has_active_peers_ =
      peers_.last_activity + kIdleTimeout > now && arbiter.valid_until.load(std::memory_order_relaxed) > now;
  has_active_jobs_ = std::ranges::any_of(peers_.turns(), [&](const detail::GpuTurn& turn) {
    return !is_time_sliced_ ||
           std::max({turn.holds_until, turn.expected_until, turn.until}) + kIdleTimeout > now;
  });
  is_context_limited_ = is_time_sliced_ && peers_.reservation_count > 0 &&
                        std::cmp_greater(std::popcount(time_sliced_mask), arbiter.max_context_count.load());
  if (is_contended()) uncontended_allowance_ = 0ns;
}

std::optional<WaitCondition> BestEffortThrottle::begin_launch(const Request& request, Duration now,
                                                              LaunchRecord& record) noexcept {
  const std::uint32_t epoch = mapping_.get_arbiter_state().epoch.load(std::memory_order_acquire);
  read_peers(now);
  if (request.kind != RequestKind::device_work) {
    record = is_contended() ? tracker_.begin_launch(request, {}, 0ns, {}, now, now) : LaunchRecord{};
    record.needs_fence = record.needs_fence && !request.is_synchronous;
    return std::nullopt;
  }
  const UsageTracker::SamplingIntervals intervals = get_sampling_intervals();
  DurationEstimate estimate = tracker_.predict(request, is_contended());
  may_sample_ = is_contended() || next_sample_at_ <= now;
  if (waiting_since_ || now >= tracker_.get_status().next_poll || (estimate.needs_sample && may_sample_) ||
      (!estimate.needs_sample && tracker_.is_fence_due(request, estimate, intervals))) {
    poll_fences(now);
    estimate = tracker_.predict(request, is_contended());
  }
  estimate.needs_sample = estimate.needs_sample && may_sample_;
  account_time(now);
  if (!waiting_since_) {
    const Duration gap = now - std::max(tracker_.get_status().busy_until, last_activity_);
    anticipation_.record_gap(gap);
    if (gap > Anticipation::kMaxTime) active_since_ = now;
  }

  std::optional<WaitCondition> wait =
      is_contended() ? find_wait(request, estimate, now, epoch) : std::nullopt;
  const Duration waited = now - waiting_since_.value_or(now);
  if (wait) record_wait(*wait, now);
  const bool is_refused = wait && has_timed_out(request, wait->reason, now);
  if (wait && !is_refused) return wait;

  waiting_since_ = waits_for_context_since_ = deferred_for_job_ = std::nullopt;
  if (get_too_long_time(request, now) > 0ns) too_long_request_.reset();
  record = {.is_refused = is_refused};
  if (!is_refused) {
    const Duration length = estimate.length.value_or(mapping_.get_platform().longest_request);
    record = tracker_.begin_launch(request, estimate, length, intervals, now, get_start_time(now));
    peer_work_at_launch_ = peers_.all_work.total;
    record.interference = {peers_.get_completed_work(peers_.all_work, now),
                           peers_.has_unpredictable_work ? kDriverTimeSlice : 0ns, 1 + peers_.busy_count};
    if (estimate.needs_sample)
      next_sample_at_ = std::clamp(next_sample_at_ + kUncontendedSampleInterval,
                                   now - kUncontendedSampleBurst * kUncontendedSampleInterval,
                                   now + kUncontendedSampleInterval);
    anticipation_.record_demand(length + waited);
    mean_length_ += (length - mean_length_) / 16;
    last_activity_ = now;
    has_launched_since_synchronization_ = true;
    uncontended_allowance_ = is_contended() ? 0ns : kUncontendedWork;
    mapping_.get_own_state().requests.store(++request_count_, std::memory_order_relaxed);
  }
  publish_state(now);
  return std::nullopt;
}

Duration BestEffortThrottle::get_too_long_time(const Request& request, Duration now) const {
  return too_long_request_ && too_long_request_->key == request.key ? now - too_long_request_->since : 0ns;
}

bool BestEffortThrottle::has_timed_out(const Request& request, DelayReason reason, Duration now) {
  if (reason == DelayReason::context_limit)
    return now - waits_for_context_since_.value_or(now) > kContextLimitTimeout;
  if (reason != DelayReason::request_too_long) return false;
  if (!too_long_request_ || now > too_long_request_->last_attempt + kRequestTooLongTimeout)
    too_long_request_ = {request.key, now, now};
  if (too_long_request_->key == request.key) too_long_request_->last_attempt = now;
  return get_too_long_time(request, now) > kRequestTooLongTimeout;
}

/// When the device can have switched to this client. Work of others that it has not waited for runs beside
/// its own.
Duration BestEffortThrottle::get_start_time(Duration now) const {
  if (peers_.all_work.total == peer_work_at_launch_ || !is_contended()) return now;
  return std::clamp(peers_.all_work.drain, now, now + kGpuLead) + mapping_.get_platform().overhead;
}

void BestEffortThrottle::end_launch(const Request& request, Duration now,
                                    const LaunchRecord& record) noexcept {
  tracker_.end_launch(request, record, now);
  if (request.kind != RequestKind::device_work) publish_state(now);
}

void BestEffortThrottle::record_wait(WaitCondition& wait, Duration now) noexcept {
  // The peers are told when its own work completes, which may also change the decision.
  wait.until = std::min({wait.until, now + kMaxSleep, std::max(tracker_.get_status().next_poll, now + 20us)});
  waiting_since_ = waiting_since_.value_or(now);
  delay_reason_ = wait.reason;
  // Waiting for another command shows that it is not the gaps between jobs that are too short.
  if (wait.reason == DelayReason::share || wait.reason == DelayReason::other_work) deferred_for_job_.reset();
  wait_until_ = wait.until;
  publish_state(now);
}

std::optional<WaitCondition> BestEffortThrottle::find_wait(const Request& request,
                                                           const DurationEstimate& estimate, Duration now,
                                                           std::uint32_t epoch) {
  const UsageTracker::StreamStatus stream = tracker_.get_stream_status(request);
  const Duration length = estimate.length.value_or(mapping_.get_platform().longest_request);
  std::optional<WaitCondition> wait = check_share(now, epoch);
  if (!wait) wait = check_jobs(now, length);
  if (!wait) wait = check_other_work(now);
  if (!wait && !stream.is_stalled) wait = check_queue_depth(stream, now);
  // A guess may be far too short, so a request that has never been seen is not repeated before it has been
  // timed.
  if (!wait && !stream.is_stalled && !estimate.is_grid_known && tracker_.is_sample_pending(request))
    wait = {now + 20us, DelayReason::queue_depth};
  if (!wait && !stream.is_stalled && !is_time_sliced_)
    wait = check_unsliced_work(request, estimate, now, length);
  if (!wait && is_context_limited_) wait = check_context_limit(now);
  return wait;
}

std::optional<WaitCondition> BestEffortThrottle::check_share(Duration now, std::uint32_t epoch) const {
  if (!has_active_peers_) return std::nullopt;
  const ArbiterState& arbiter = mapping_.get_arbiter_state();
  const GpuPolicy policy = arbiter.policy.load(std::memory_order_relaxed);
  const bool has_token = mapping_.get_own_rank() == 0 &&
                         (policy != GpuPolicy::timeslice ||
                          std::max(tracker_.get_status().busy_until, now) < arbiter.slice_end.load());
  // A peer's work may end sooner than predicted.
  const Duration until = policy == GpuPolicy::fair ? std::min(peers_.priority_activity, now + 1ms)
                         : has_token               ? now
                                                   : arbiter.valid_until.load();
  if (until <= now) return std::nullopt;
  return WaitCondition{until, DelayReason::share, &arbiter.epoch, epoch};
}

/// Two commands on the device at once would lose time to context switches, and neither's use could be
/// measured. A client that comes back from idleness goes at once, since it uses less than its share.
std::optional<WaitCondition> BestEffortThrottle::check_other_work(Duration now) const {
  const bool must_wait = has_active_peers_ && peers_.drain > now + kGpuLead &&
                         peers_.drain <= now + kMaxDrainWait &&
                         now >= active_since_ + mapping_.get_arbiter_state().interval.load();
  if (!must_wait) return std::nullopt;
  return WaitCondition{std::min(peers_.drain - kGpuLead, now + 1ms), DelayReason::other_work};
}

std::optional<WaitCondition> BestEffortThrottle::check_queue_depth(const UsageTracker::StreamStatus& stream,
                                                                   Duration now) const {
  const Duration interval = mapping_.get_arbiter_state().interval.load(std::memory_order_relaxed);
  const bool is_backfilling = has_active_peers_ && peers_.priority_activity + kIdleTimeout > now;
  // The processes of a command divide half an interval between them.
  const Duration own_depth = interval / (2 + 2 * static_cast<std::int64_t>(peers_.busy_count));
  const Duration depth = is_backfilling ? kBackfillQueueDepth : std::max(own_depth, kBackfillQueueDepth);
  if (stream.busy_until <= now + depth) return std::nullopt;
  return WaitCondition{stream.has_guess ? now + 20us : stream.busy_until - depth * 3 / 4,
                       DelayReason::queue_depth};
}

WaitCondition BestEffortThrottle::to_wait_condition(const detail::GpuHalt& halt, DelayReason reason) const {
  if (halt.turn == detail::GpuHalt::kNobody) return {halt.until, reason};
  return {halt.until, reason, &peers_.sources[halt.turn].shared->rests, peers_.sources[halt.turn].rests};
}

/// This keeps jobs fast. Their deadlines rest on the time slices, or on `check_unsliced_work`.
std::optional<WaitCondition> BestEffortThrottle::check_jobs(Duration now, Duration length) {
  if (!has_active_jobs_ || now < ignores_jobs_until_) return std::nullopt;
  const GpuPlatform platform = mapping_.get_platform();
  const Duration start =
      std::max({peers_.all_work.drain, tracker_.get_status().busy_until, get_start_time(now)});
  // The deeper the queue, the larger the error of its prediction.
  const Duration end = start + length + (start - now) / 8;
  auto halt = detail::find_job_conflict(peers_.turns(), now, start, end, 2 * platform.longest_request);
  // A request is deferred for one expected job only, since it may fit in no gap.
  if (halt && halt->is_misfit &&
      deferred_for_job_.value_or(halt->until) + platform.longest_request < halt->until)
    halt = detail::find_job_conflict(peers_.turns(), now, start, -kNever, 0ns);
  if (!halt) return std::nullopt;
  if (halt->is_misfit && !deferred_for_job_) deferred_for_job_ = halt->until;
  // The request may yet fit, once the queue and with it that error are smaller.
  if (halt->is_misfit && start > now + kGpuLead) halt->until = std::min(halt->until, now + (start - now) / 2);
  if (now - waiting_since_.value_or(now) > kMaxJobWait && delay_reason_ == DelayReason::job &&
      is_time_sliced_) {
    ignores_jobs_until_ = now + mapping_.get_arbiter_state().interval.load();
    return std::nullopt;
  }
  return to_wait_condition(*halt, DelayReason::job);
}

std::optional<WaitCondition> BestEffortThrottle::check_unsliced_work(const Request& request,
                                                                     const DurationEstimate& estimate,
                                                                     Duration now, Duration length) {
  const Duration longest_request = mapping_.get_platform().longest_request;
  // With the arbiter gone, nobody would clear the reservation of a task that has gone too.
  const bool has_arbiter =
      mapping_.get_arbiter_state().valid_until.load(std::memory_order_relaxed) + 1s > now;
  // Only a measurement gets a request refused. A guess expires.
  const bool has_expired = estimate.is_guess && get_too_long_time(request, now) > kRequestTooLongTimeout / 2;
  if (!has_arbiter || has_expired || length <= longest_request + longest_request / 16)
    length = std::min(length, longest_request);
  const auto halt = detail::limit_unsliced_work(
      peers_.turns(), now, std::max(peers_.unsliced_work.drain, tracker_.get_status().busy_until), length,
      longest_request);
  if (!halt) return std::nullopt;
  if (halt->is_misfit) return to_wait_condition(*halt, DelayReason::request_too_long);
  return WaitCondition{std::clamp(halt->until, now + 20us, now + 100us), DelayReason::queue_depth};
}

/// Each context with work in flight gets its time slices during a job, and the budgets bear only so many.
std::optional<WaitCondition> BestEffortThrottle::check_context_limit(Duration now) {
  const ArbiterState& arbiter = mapping_.get_arbiter_state();
  const UsageTracker::Status& status = tracker_.get_status();
  const auto [waiter_rank, waiter_since] = peers_.first_context_waiter;
  const std::uint64_t rank = mapping_.get_own_rank();
  if (status.has_fences) {
    const bool must_yield =
        waiter_rank < rank || (waiter_rank == rank && waiter_since + arbiter.interval.load() < now);
    if (!must_yield || status.has_stalled_stream) return std::nullopt;
  } else if (std::pair{rank, waits_for_context_since_.value_or(now)} <= peers_.first_context_waiter) {
    // Of two clients that both store and then load, at least one sees the other.
    mapping_.get_own_state().in_flight_until = now + 1s;
    mapping_.read_peers(now, peers_);
    if (peers_.context_count < arbiter.max_context_count) return std::nullopt;
  }
  waits_for_context_since_ = waits_for_context_since_.value_or(now);
  const Duration waited = now - *waits_for_context_since_;
  return WaitCondition{now + std::clamp<Duration>(waited / 64, 50us, 5ms), DelayReason::context_limit};
}

Duration BestEffortThrottle::poll(Duration now) noexcept {
  settle_unobserved_launches();
  read_peers(now);
  poll_fences(now);
  account_time(now);
  publish_state(now);
  const bool is_active = tracker_.get_status().has_fences || last_activity_ + kIdleTimeout > now;
  if (!is_contended() || !is_active) return now + 10ms;
  return std::clamp(tracker_.get_status().next_poll, now + 100us, now + 1ms);
}

void BestEffortThrottle::mark_synchronized(std::optional<std::uintptr_t> stream_id, Duration now) noexcept {
  if (!std::exchange(has_launched_since_synchronization_, false) && !tracker_.get_status().has_fences) return;
  read_peers(now);
  claim_until_ = std::max(claim_until_, std::min(now, claim_until_ + 1ms));
  account_time(now);
  poll_fences(now);
  tracker_.mark_synchronized(stream_id, now);
  last_activity_ = now;
  publish_state(now);
}

void BestEffortThrottle::poll_fences(Duration now) noexcept {
  tracker_.poll_fences(now, peers_.all_work.total, mapping_.get_platform().longest_request);
  if (tracker_.get_violations().count > 0) mapping_.get_own_state().overlong.set(tracker_.get_violations());
}

void BestEffortThrottle::account_time(Duration now) noexcept {
  const UsageTracker::Status& status = tracker_.get_status();
  const Duration busy_until = status.has_overdue_kernel ? now : std::max(claim_until_, status.busy_until);
  const Duration busy = std::max(std::min(busy_until, now) - accounted_until_, 0ns);
  // Processes that are on the device together have equal time slices.
  const std::size_t twice_mean_busy_count =
      std::exchange(last_busy_count_, peers_.busy_count) + peers_.busy_count;
  busy_time_ += 2 * busy / static_cast<std::int64_t>(2 + twice_mean_busy_count);
  demand_time_ += waiting_since_ ? std::max(now - accounted_until_, 0ns) : busy;
  accounted_until_ = std::max(accounted_until_, now);
}

void BestEffortThrottle::publish_state(Duration now) noexcept {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const auto to_counter = [](Duration time) { return static_cast<std::uint64_t>(time.count()); };
  const UsageTracker::Status& status = tracker_.get_status();
  claim_until_ = waiting_since_ ? status.busy_until
                                : std::max(status.busy_until, last_activity_) + anticipation_.get_time();
  // A request that could wait for long must not keep the others waiting.
  const bool waits_for_context = waiting_since_ && delay_reason_ == DelayReason::context_limit;
  const bool waits_briefly =
      waiting_since_ && !waits_for_context && delay_reason_ != DelayReason::request_too_long;
  ClientState& own = mapping_.get_own_state();
  own.busy_until.store(status.busy_until, kRelaxed);
  own.wants_until.store(waits_briefly ? wait_until_ + 1ms : claim_until_, kRelaxed);
  own.in_flight_until.store(status.has_fences ? now + 1s : status.busy_until, kRelaxed);
  own.waits_for_context_since.store(waits_for_context_since_.value_or(0ns), kRelaxed);
  own.waits_for_context_until.store(waits_for_context ? wait_until_ + 10ms : 0ns, kRelaxed);
  own.launched.store(to_counter(tracker_.get_launched_time()), kRelaxed);
  own.used.store(to_counter(tracker_.get_used_time()), kRelaxed);
  own.busy_time.store(to_counter(busy_time_), kRelaxed);
  own.demand_time.store(to_counter(demand_time_), kRelaxed);
}

}  // namespace takt::gpu
