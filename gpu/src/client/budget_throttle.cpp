#include "client/budget_throttle.hpp"

#include "linux/futex.hpp"

namespace takt::gpu {
namespace {

/// A fence after each launch would slow a job of many small kernels, and its end shows when they are done.
constexpr UsageTracker::SamplingIntervals kBudgetSamplingIntervals{1ms, 2ms};

void wake_waiters(std::atomic<std::uint32_t>& word) noexcept {
  ++word;
  futex_wake(word, Reach::machine);
}

/// A job waits for its own copies, so they are part of its budget.
Request charge_copies(Request request) {
  if (request.kind == RequestKind::host_copy) request.kind = RequestKind::device_work;
  return request;
}

}  // namespace

BudgetThrottle::BudgetThrottle(const SharedStateMapping& mapping, std::size_t index, const GpuClaim& claim,
                               bool is_periodic, GpuEventPool& events,
                               std::function<void(const RequestResult&)> on_finish)
    : mapping_{mapping},
      shared_{mapping.get_own_state().turns.at(index)},
      account_{claim, is_periodic},
      tracker_{events},
      on_finish_{std::move(on_finish)} {
  publish_state();
}

void BudgetThrottle::start_job(Duration release) noexcept {
  if (is_gathering_) finish_gathered_request(release);
  account_.start_job(release);
  publish_state();
}

void BudgetThrottle::end_job(Duration now) noexcept {
  if (is_gathering_) finish_gathered_request(now);
  account_.end_job();
  // The others may be waiting for a request that never came.
  holds_device_ =
      holds_device_ || account_.turn().launched < account_.turn().deadline - account_.claim().deadline;
  publish_state();
}

void BudgetThrottle::read_peers(Duration now) noexcept {
  mapping_.read_peers(now, peers_);
  if (peers_.reservation_count > 0)
    peers_.unsliced_work.total -= static_cast<std::uint64_t>(account_.turn().booked.count());
}

void BudgetThrottle::poll_fences(Duration now) noexcept {
  read_peers(now);
  tracker_.poll_fences(now, peers_.unsliced_work.total, kNever);
}

Interference BudgetThrottle::get_interference(Duration now) const {
  const GpuPlatform platform = mapping_.get_platform();
  return {peers_.get_completed_work(peers_.unsliced_work, now),
          peers_.context_count > 0 ? platform.preemption + platform.overhead : 0ns};
}

std::optional<WaitCondition> BudgetThrottle::begin_request(Duration now) noexcept {
  if (is_gathering_) {
    poll_fences(now);
    if (const Duration busy_until = tracker_.get_status().busy_until; busy_until > now)
      return WaitCondition{std::clamp(busy_until, now + 50us, now + 50ms), DelayReason::queue_depth};
    finish_gathered_request(now);
  }
  read_peers(now);
  const auto halt = account_.ask(now, peers_.turns());
  publish_state();
  if (!halt) {
    interference_ = get_interference(now);
    is_behind_others_ =
        peers_.unsliced_work.drain > now ||
        std::ranges::any_of(peers_.turns(), [](const auto& turn) { return turn.is_in_flight != 0; });
    return std::nullopt;
  }
  if (halt->turn == detail::GpuHalt::kNobody)
    return WaitCondition{std::min(halt->until, now + 50ms), DelayReason::budget};
  const PeerSnapshot::Source& source = peers_.sources[halt->turn];
  return WaitCondition{halt->until, DelayReason::urgent_request, &source.shared->finishes, source.finishes};
}

void BudgetThrottle::submit_request(Duration now) noexcept {
  read_peers(now);
  account_.launch(now, peers_.turns(), peers_.unsliced_work.drain, mapping_.get_platform());
  publish_state();
}

void BudgetThrottle::finish_request(Duration now, Duration elapsed, Duration host_delay) noexcept {
  read_peers(now);
  // A program that was alone until now may have had work in flight that it did not know of.
  const GpuPlatform platform = mapping_.get_platform();
  const Interference interference{interference_.completed_work,
                                  platform.preemption > 0ns ? platform.preemption + platform.overhead : 0ns};
  // The others' work is priced high, so it counts only as far as the request would otherwise be too long.
  Duration certain =
      std::max(elapsed - interference.get_upper_bound(peers_.unsliced_work.total, elapsed) - host_delay, 0ns);
  // What was there first may itself have been too long.
  if (is_behind_others_) certain = std::min(certain, account_.claim().piece);
  charge_request(now, std::max(certain, std::min(elapsed, account_.claim().piece)), certain);
}

std::optional<WaitCondition> BudgetThrottle::begin_launch(const Request& launch, Duration now,
                                                          LaunchRecord& record) noexcept {
  const Request request = charge_copies(launch);
  if (request.kind == RequestKind::host_wait) {
    record = tracker_.begin_launch(request, {}, 0ns, {}, now, now);
    return std::nullopt;
  }
  DurationEstimate estimate = tracker_.predict(request, true);
  if (tracker_.is_fence_due(request, estimate, kBudgetSamplingIntervals)) {
    poll_fences(now);
    estimate = tracker_.predict(request, true);
  }
  // A request that has never been seen counts as nothing until it has been timed, so it may not be repeated
  // before.
  const bool is_stalled = tracker_.get_stream_status(request).is_stalled;
  if (!estimate.is_grid_known && !is_stalled && tracker_.is_sample_pending(request))
    return WaitCondition{now + 100us, DelayReason::queue_depth};
  const Duration length = estimate.is_grid_known ? estimate.length.value_or(0ns) : 0ns;
  const Duration piece = account_.claim().piece;
  if (!is_gathering_ || now >= account_.turn().until ||
      tracker_.get_used_time() - charged_time_ + length > piece + piece / 64 + 20us) {
    if (const auto wait = begin_request(now)) return wait;
    submit_request(now);
    is_gathering_ = true;
  }
  // Its own request is no other's work.
  for (detail::GpuTurn& turn : std::span{peers_.reservations}.first(peers_.reservation_count)) {
    if (turn.launched == account_.turn().launched) turn.is_in_flight = 0;
  }
  record = tracker_.begin_launch(request, estimate, length, kBudgetSamplingIntervals, now, now);
  if (record.start) record.interference = get_interference(now);
  if (!account_.is_in_job()) publish_state();
  return std::nullopt;
}

void BudgetThrottle::end_launch(const Request& launch, Duration now, const LaunchRecord& record) noexcept {
  tracker_.end_launch(charge_copies(launch), record, now);
}

void BudgetThrottle::finish_gathered_request(Duration now) noexcept {
  poll_fences(now);
  is_gathering_ = false;
  const Duration used =
      std::max(tracker_.get_used_time() - std::exchange(charged_time_, tracker_.get_used_time()), 0ns);
  charge_request(now, used, used);
}

void BudgetThrottle::charge_request(Duration now, Duration used, Duration certain) noexcept {
  const GpuReport before = account_.report();
  const Duration asked = account_.asked();
  const Duration passed = account_.passed();
  account_.finish(now, used, certain);
  publish_state();
  if (peers_.reservation_count > 1) wake_waiters(shared_.finishes);
  if (!on_finish_) return;
  const bool is_shared =
      is_behind_others_ || interference_.get_upper_bound(peers_.unsliced_work.total, 1ns) > 0ns;
  on_finish_({passed - asked, now - passed, used, is_shared, account_.was_postponed(),
              account_.report().overlong > before.overlong, account_.report().overruns > before.overruns});
}

void BudgetThrottle::publish_state() noexcept {
  detail::GpuTurn turn = account_.turn();
  // Outside a job nobody says when it is done, and the device must not stand idle for the rest of its
  // request.
  if (is_gathering_ && !account_.is_in_job())
    turn.until = std::min(turn.until, tracker_.get_status().busy_until + mapping_.get_platform().overhead);
  shared_.turn.set(turn);
  shared_.report.set(account_.report());
  report_.set(account_.report());
  if (std::exchange(holds_device_, turn.holds_until > 0ns || turn.is_in_flight != 0) && !holds_device_)
    wake_waiters(shared_.rests);
}

}  // namespace takt::gpu
