#include <bit>

#include <takt/detail/gpu_model.hpp>

#include "arithmetic.hpp"

namespace takt::detail {
namespace {

constexpr std::uint64_t get_stream_bit(std::size_t stream) { return std::uint64_t{1} << stream; }

constexpr bool is_wait(GpuModel::Kind kind) {
  return kind == GpuModel::Kind::host_wait || kind == GpuModel::Kind::stream_wait;
}

}  // namespace

std::optional<std::size_t> GpuModel::open_stream(std::int64_t context) {
  const auto sibling = std::ranges::find_if(
      streams_, [&](const Stream& stream) { return stream.is_open && stream.context == context; });
  for (std::size_t index = 0; index < kMaxStreamCount; ++index) {
    Stream& stream = streams_[index];
    if (stream.is_open || stream.has_work()) continue;
    stream.context = context;
    stream.is_open = true;
    stream.slice = sibling != streams_.end() ? sibling->slice : costs_.slice;
    stream.served = 0ns;
    stream_count_ = std::max(stream_count_, index + 1);
    return index;
  }
  return std::nullopt;
}

void GpuModel::abort_stream(std::size_t stream) {
  close_stream(stream);
  while (streams_[stream].has_work()) complete_head(streams_[stream]);
  schedule();
}

void GpuModel::set_time_slice(std::int64_t context, Duration slice) {
  for (Stream& stream : streams_) stream.slice = stream.context == context ? slice : stream.slice;
  if (context_ != context) return;
  context_slice_ = slice;
  slice_end_ = std::min(slice_end_, std::max(now_, switch_end_) + slice);
}

std::uint64_t GpuModel::submit(std::size_t stream, Duration length, Duration now, Kind kind) {
  advance(now);
  Stream& queue = streams_[stream];
  if (queue.submitted - queue.completed >= kQueueDepth) return 0;
  // An event behind a copy is signalled by the copy engine, whichever context has the device.
  const bool follows_copy = queue.has_work() && queue.kinds[queue.submitted % kHistoryLength] == Kind::copy;
  const std::uint64_t number = ++queue.submitted;
  queue.times[number % kHistoryLength] = kind == Kind::host_wait ? 1ns : length;
  queue.kinds[number % kHistoryLength] =
      kind == Kind::kernel && length == 0ns && follows_copy ? Kind::copy : kind;
  queue.queued += is_wait(kind) ? 0ns : length;
  schedule();
  return number;
}

std::uint64_t GpuModel::submit_wait(std::size_t stream, std::size_t other_stream, std::uint64_t number,
                                    Duration now) {
  return submit(stream, Duration{number * kMaxStreamCount + other_stream}, now, Kind::stream_wait);
}

void GpuModel::release_host_wait(std::size_t stream, std::uint64_t number, Duration now) {
  advance(now);
  if (number > streams_[stream].completed) streams_[stream].times[number % kHistoryLength] = 0ns;
  schedule();
}

void GpuModel::advance(Duration now) {
  for (bool has_event = true; has_event;) {
    const Duration event = get_next_event_time();
    has_event = event <= now;
    const Duration time = std::max(std::min(event, now), now_);
    for (std::uint64_t mask = running_mask_; mask != 0; mask &= mask - 1)
      streams_[static_cast<std::size_t>(std::countr_zero(mask))].progress += time - now_;
    now_ = time;
    if (has_event) schedule();
  }
}

Duration GpuModel::get_next_event_time() const {
  Duration next = switch_end_ > now_ ? switch_end_ : is_contended_ ? slice_end_ : kNever;
  for (std::uint64_t mask = running_mask_; mask != 0; mask &= mask - 1) {
    const Stream& stream = streams_[static_cast<std::size_t>(std::countr_zero(mask))];
    next = std::min(next, now_ + stream.get_head_time() + costs_.gap - stream.progress);
  }
  return next;
}

Duration GpuModel::get_end_time(std::size_t stream, std::uint64_t number) const {
  const Stream& queue = streams_[stream];
  if (number <= queue.completed) return queue.times[number % kHistoryLength];
  // Only the host ends a host wait, so a stream that is not running is looked at again soon.
  const bool is_running = (running_mask_ & get_stream_bit(stream)) != 0;
  Duration end = (is_running ? now_ : std::min(get_next_event_time(), now_ + 1ms)) - queue.progress;
  for (std::uint64_t next = queue.completed + 1; next <= number; ++next) {
    const Duration length =
        is_wait(queue.kinds[next % kHistoryLength]) ? 0ns : queue.times[next % kHistoryLength];
    end += length > 0ns ? length + costs_.gap : 0ns;
  }
  return end;
}

bool GpuModel::is_head_complete(const Stream& stream) const {
  const Duration time = stream.get_head_time();
  switch (stream.get_head_kind()) {
    case Kind::host_wait:
      return time == 0ns;
    case Kind::stream_wait: {
      const auto condition = static_cast<std::uint64_t>(time.count());
      return streams_[condition % kMaxStreamCount].completed >= condition / kMaxStreamCount;
    }
    case Kind::copy:
      return time == 0ns || stream.progress >= time + costs_.gap;
    default:
      return stream.context == context_ && switch_end_ <= now_ &&
             (time == 0ns || stream.progress >= time + costs_.gap);
  }
}

void GpuModel::complete_head(Stream& stream) {
  const Duration length = is_wait(stream.get_head_kind()) ? 0ns : stream.get_head_time();
  stream.served += length;
  stream.queued -= length;
  stream.progress = 0ns;
  stream.times[++stream.completed % kHistoryLength] = now_;
}

/// Round robin, from the stream after `last_kernel_stream_`.
std::size_t GpuModel::find_next_kernel(bool is_of_current_context) const {
  for (std::size_t step = 1; step <= stream_count_; ++step) {
    const std::size_t index = (last_kernel_stream_ + step) % stream_count_;
    const Stream& stream = streams_[index];
    if ((stream.context == context_) != is_of_current_context) continue;
    if (stream.has_head(Kind::kernel) || (!is_of_current_context && stream.has_head(Kind::narrow_kernel)))
      return index;
  }
  return kNone;
}

void GpuModel::schedule_copy_engine() {
  const bool is_copying =
      streams_[copy_stream_].has_head(Kind::copy) && streams_[copy_stream_].progress > 0ns;
  for (std::size_t step = is_copying ? 0 : 1; step <= stream_count_; ++step) {
    const std::size_t index = (copy_stream_ + step) % stream_count_;
    if (!streams_[index].has_head(Kind::copy)) continue;
    running_mask_ |= get_stream_bit(copy_stream_ = index);
    return;
  }
}

void GpuModel::schedule() {
  for (bool has_progress = true; std::exchange(has_progress, false);) {
    for (Stream& stream : std::span{streams_}.first(stream_count_)) {
      for (; stream.has_work() && is_head_complete(stream); has_progress = true) complete_head(stream);
    }
  }
  running_mask_ = 0;
  schedule_copy_engine();
  if (switch_end_ > now_) return;

  std::uint64_t kernel_mask = 0;
  std::size_t filling = kNone;
  for (std::size_t index = 0; index < stream_count_; ++index) {
    const Stream& stream = streams_[index];
    if (stream.context != context_) continue;
    if (stream.has_head(Kind::narrow_kernel)) kernel_mask |= get_stream_bit(index);
    if (stream.has_head(Kind::kernel) && stream.progress > 0ns) filling = index;
  }
  if (filling == kNone) filling = find_next_kernel(true);
  if (filling != kNone) kernel_mask |= get_stream_bit(filling);
  // A context that is alone has its slice renewed.
  if (!is_contended_ && slice_end_ < now_)
    slice_end_ += context_slice_ * ceil_div(now_ - slice_end_, context_slice_);
  const std::size_t rival = find_next_kernel(false);
  is_contended_ = rival != kNone;
  if (kernel_mask != 0 && (!is_contended_ || now_ < slice_end_)) {
    running_mask_ |= kernel_mask;
    if (filling != kNone) last_kernel_stream_ = filling;
  } else if (is_contended_) {
    switch_end_ = now_ + (context_ ? costs_.context_switch : 0ns);
    context_ = streams_[rival].context;
    context_slice_ = streams_[rival].slice;
    slice_end_ = switch_end_ + context_slice_;
    last_kernel_stream_ = rival;
    schedule();
  }
}

}  // namespace takt::detail
