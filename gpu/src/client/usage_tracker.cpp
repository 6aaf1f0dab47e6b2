#include "client/usage_tracker.hpp"

namespace takt::gpu {
namespace {

/// A stream this far behind its prediction counts as stalled. After a host wait, other streams may depend on
/// that through events, and the shorter timeout applies.
constexpr Duration kStallTimeout = 50ms;
constexpr Duration kStallTimeoutAfterHostWait = 1ms;

/// For the sampling intervals a launch counts as at least this long, so that an estimate which is far too
/// short is checked too.
constexpr Duration kMinSampledLength = 8us;

constexpr Duration kMinPollInterval = 20us;
constexpr Duration kMaxPollInterval = 1ms;

}  // namespace

/// Beyond `kMaxStreamCount` streams with work, some share a state, which only makes the predictions coarser.
UsageTracker::StreamState& UsageTracker::find_stream(std::uintptr_t stream_id) noexcept {
  for (std::size_t index = 0; index < stream_count_; ++index) {
    if (stream_ids_[index] == stream_id) return streams_[index];
  }
  const auto least_busy = std::ranges::min_element(streams_, {}, [](const StreamState& stream) {
    return std::pair{stream.fence_count > 0, stream.busy_until};
  });
  const std::size_t index = stream_count_ < kMaxStreamCount
                                ? stream_count_++
                                : static_cast<std::size_t>(least_busy - streams_.begin());
  stream_ids_[index] = stream_id;
  return streams_[index];
}

bool UsageTracker::is_fence_due(const Request& request, const DurationEstimate& estimate,
                                const SamplingIntervals& intervals) {
  const StreamState& stream = find_stream(request.stream_id);
  const Duration unfenced_work =
      std::max(stream.unfenced_work, kMinSampledLength * static_cast<std::int64_t>(stream.unfenced_count));
  return is_timing_due(estimate, intervals) ||
         unfenced_work + estimate.length.value_or(0ns) >= intervals.fence;
}

void UsageTracker::add_unfenced_launch(const Request& request, Duration length) noexcept {
  StreamState& stream = find_stream(request.stream_id);
  stream.busy_until += length;
  stream.unfenced_work += length;
  ++stream.unfenced_count;
  untimed_work_ += std::max(length, kMinSampledLength);
  launched_ += length;
}

LaunchRecord UsageTracker::begin_launch(const Request& request, const DurationEstimate& estimate,
                                        Duration length, const SamplingIntervals& intervals, Duration now,
                                        Duration start_after) noexcept {
  StreamState& stream = find_stream(request.stream_id);
  // A guess says nothing of when the stream is free.
  LaunchRecord record{.needs_fence = !stream.is_full(),
                      .estimate = estimate,
                      .length = length,
                      .free_at = stream.guess_count > 0 ? now : std::max(stream.busy_until, now)};
  if (request.kind != RequestKind::device_work) return record;
  record.needs_fence = record.needs_fence && is_fence_due(request, estimate, intervals);
  if (record.needs_fence && is_timing_due(estimate, intervals))
    record.start = events_.record_event(request.stream, EventKind::timestamp);
  stream.busy_until = std::max({stream.busy_until, start_after, now});
  add_unfenced_launch(request, length);
  if (record.start) untimed_work_ = 0ns;
  status_.has_fences = status_.has_fences || record.needs_fence;
  if (stream.is_on_device()) status_.busy_until = std::max(status_.busy_until, stream.busy_until);
  return record;
}

void UsageTracker::end_launch(const Request& request, const LaunchRecord& record, Duration now) noexcept {
  StreamState& stream = find_stream(request.stream_id);
  const EventKind kind = record.start ? EventKind::timestamp : EventKind::completion;
  const GpuEvent end = stream.is_full() ? GpuEvent{} : events_.record_event(request.stream, kind);
  if (!end) return events_.release_event(record.start);
  if (stream.fence_count == 0) stream.head_since = std::max(now, stream.busy_until - stream.unfenced_work);
  Fence& fence = stream.get_fence(stream.fence_count++);
  fence = {.launch = record,
           .end = end,
           .kind = request.kind,
           .work = std::exchange(stream.unfenced_work, 0ns),
           .host_delay = request.is_synchronous ? 0ns : std::max(now - record.free_at, 0ns),
           .recorded_at = now,
           // The kernel may have been unloaded by the time that it turns out to be too long.
           .name = record.start ? events_.get_kernel_name(request)
                                : KernelName::of("a request that was not timed")};
  stream.fenced_work += fence.work;
  stream.unfenced_count = 0;
  stream.guess_count += record.start && record.estimate.is_guess ? 1U : 0U;
  if (request.kind == RequestKind::host_wait) last_host_wait_ = now;
  update_status(now);
}

UsageTracker::StreamStatus UsageTracker::get_stream_status(const Request& request) {
  const StreamState& stream = find_stream(request.stream_id);
  return {stream.busy_until, stream.is_stalled, stream.guess_count > 0};
}

bool UsageTracker::is_sample_pending(const Request& request) {
  StreamState& stream = find_stream(request.stream_id);
  for (std::size_t index = 0; index < stream.fence_count; ++index) {
    if (stream.get_fence(index).launch.estimate.keys[1] == request.key) return true;
  }
  return stream.is_full();
}

void UsageTracker::poll_fences(Duration now, std::uint64_t peer_work, Duration longest_request) noexcept {
  for (StreamState& stream : std::span{streams_}.first(stream_count_)) {
    if (stream.fence_count > 0) poll_stream(stream, now, peer_work, longest_request);
  }
  update_status(now);
}

void UsageTracker::poll_stream(StreamState& stream, Duration now, std::uint64_t peer_work,
                               Duration longest_request) noexcept {
  for (; stream.fence_count > 0 && events_.is_complete(stream.get_fence(0).end); pop_fence(stream)) {
    Fence& fence = stream.get_fence(0);
    const LaunchRecord& launch = fence.launch;
    if (const auto elapsed =
            launch.start ? events_.get_elapsed_time(launch.start, fence.end) : std::nullopt) {
      const Duration min_length = std::max(
          *elapsed - fence.host_delay - launch.interference.get_upper_bound(peer_work, *elapsed), 0ns);
      const auto sharing_count = static_cast<std::int64_t>(launch.interference.sharing_count);
      const Duration guess =
          sharing_count > 0 ? (*elapsed - fence.host_delay) / sharing_count : launch.length;
      corrections_ += predictor_.add_sample(launch.estimate, min_length, *elapsed, guess) - launch.length;
      record_length(fence, min_length, longest_request);
    }
    stream.head_since = now;
    stream.busy_until =
        std::min(stream.busy_until, now + stream.fenced_work - fence.work + stream.unfenced_work);
  }
  if (stream.fence_count > 0) check_pending_head(stream, now, peer_work, longest_request);
}

void UsageTracker::check_pending_head(StreamState& stream, Duration now, std::uint64_t peer_work,
                                      Duration longest_request) noexcept {
  Fence& head = stream.get_fence(0);
  const Duration lateness = now - stream.head_since - std::min<Duration>(head.work, 1s);
  const bool follows_host_wait = head.recorded_at < last_host_wait_ + 1s;
  stream.is_stalled = lateness > (follows_host_wait ? kStallTimeoutAfterHostWait : kStallTimeout);
  // The later it is, the later it is likely to end.
  const Duration head_remaining = std::clamp(lateness / 8, kMinPollInterval, kMaxPollInterval);
  stream.busy_until = std::max(stream.busy_until,
                               now + head_remaining + stream.fenced_work - head.work + stream.unfenced_work);
  if (head.kind != RequestKind::device_work || lateness < -head.work / 2) return;

  if (!head.launch.start && lateness > 1ms + head.work) request_timing();
  // A request that never ends has to be reported too.
  if (!stream.head_started_at &&
      (head.launch.start ? events_.is_complete(head.launch.start) : !follows_host_wait))
    stream.head_started_at = now;
  const Duration elapsed = now - stream.head_started_at.value_or(now);
  record_length(head,
                elapsed - head.launch.interference.get_upper_bound(peer_work, elapsed) -
                    (head.launch.start ? 0ns : head.work + 20ms),
                longest_request);
}

void UsageTracker::record_length(Fence& fence, Duration min_length, Duration longest_request) noexcept {
  if (min_length <= longest_request + longest_request / 16) return;
  violations_.count += std::exchange(fence.is_overlong, true) ? 0U : 1U;
  if (min_length > violations_.longest) violations_ = {violations_.count, fence.name, min_length};
}

void UsageTracker::pop_fence(StreamState& stream) noexcept {
  const Fence& fence = stream.get_fence(0);
  events_.release_event(fence.launch.start);
  events_.release_event(fence.end);
  stream.fenced_work -= fence.work;
  stream.guess_count -= fence.launch.start && fence.launch.estimate.is_guess ? 1U : 0U;
  stream.head_started_at.reset();
  stream.is_stalled = false;
  ++stream.first_fence;
  --stream.fence_count;
}

void UsageTracker::mark_synchronized(std::optional<std::uintptr_t> stream_id, Duration now) noexcept {
  for (std::size_t index = 0; index < stream_count_; ++index) {
    StreamState& stream = streams_[index];
    if (stream_id.value_or(stream_ids_[index]) != stream_ids_[index] || stream.fence_count > 0) continue;
    if (stream.unfenced_count > 0 && now > stream.busy_until + 1ms) request_timing();
    stream.busy_until = std::min(stream.busy_until, now);
    stream.unfenced_work = 0ns;
    stream.unfenced_count = 0;
  }
  update_status(now);
}

void UsageTracker::update_status(Duration now) noexcept {
  status_ = {};
  for (StreamState& stream : std::span{streams_}.first(stream_count_)) {
    if (stream.is_on_device()) status_.busy_until = std::max(status_.busy_until, stream.busy_until);
    if (stream.fence_count == 0) continue;
    status_.has_fences = true;
    status_.has_stalled_stream = status_.has_stalled_stream || stream.is_stalled;
    status_.has_overdue_kernel = status_.has_overdue_kernel || (stream.is_stalled && stream.head_started_at);
    status_.next_poll = std::min(status_.next_poll, std::max(stream.busy_until, now + kMinPollInterval));
  }
}

void UsageTracker::release_events() noexcept {
  for (StreamState& stream : streams_) {
    while (stream.fence_count > 0) pop_fence(stream);
  }
  update_status(0ns);
}

}  // namespace takt::gpu
