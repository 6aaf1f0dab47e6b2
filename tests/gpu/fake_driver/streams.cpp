// Streams, events, graphs, and the calls that put work in a stream.

#include <numeric>
#include <thread>

#include "driver.hpp"
#include "layer/calls.hpp"

namespace takt::fake_cuda {
namespace {

using Kind = detail::GpuModel::Kind;
using gpu::Stream;

/// A kernel of at most this many blocks leaves room for others.
constexpr U kMaxNarrowGrid = 64;

struct Event {
  Context* context;
  U flags;
  FakeStream* stream = nullptr;
  gpu::GpuEvent position{};

  [[nodiscard]] bool has_timing() const { return (flags & gpu::cuda::kEventDisableTiming) == 0; }
};

std::atomic<int> capture_count{0};
std::atomic<bool> is_capture_invalid{false};
thread_local int capture_mode = 0;

/// Events with timing that have been recorded, less those whose time has been read.
std::atomic<int> unread_timestamp_count{0};

/// Null if that is a default stream, and the thread has no context.
FakeStream* find_stream(Stream stream, bool is_per_thread = false) {
  const auto number = reinterpret_cast<std::uintptr_t>(stream);
  auto* found = reinterpret_cast<FakeStream*>(stream);
  if (number <= gpu::cuda::kStreamPerThread) {
    if (current_context == nullptr) return nullptr;
    thread_local FakeStream* thread_stream = nullptr;
    const bool uses_thread_stream = number == gpu::cuda::kStreamPerThread || (number == 0 && is_per_thread);
    if (uses_thread_stream && (thread_stream == nullptr || thread_stream->context != current_context))
      thread_stream = create_stream(*current_context);
    found = uses_thread_stream ? thread_stream : current_context->legacy_stream.load();
  }
  found->context->require_alive();
  if (found->is_destroyed || is_locked_for_checkpoint) std::abort();
  return found;
}

Result submit_command(FakeStream* stream, Duration length, Kind kind = Kind::kernel) {
  if (stream == nullptr) return kInvalidContext;
  if (stream->captured) {
    *stream->captured += length;
  } else {
    stream->queue.submit(std::max(length, Duration{1}), kind);
  }
  return kSuccess;
}

Result launch_kernel(FakeStream* stream, U grid, void** parameters) {
  return submit_command(stream, Duration{*static_cast<const std::int64_t*>(parameters[0])},
                        grid <= kMaxNarrowGrid ? Kind::narrow_kernel : Kind::kernel);
}

Result copy_memory(FakeStream* stream, std::size_t size, bool is_within_device) {
  return submit_command(stream, Duration{size / 10}, is_within_device ? Kind::kernel : Kind::copy);
}

/// The driver spins unless it is told otherwise.
Result wait_for_position(FakeStream& stream, gpu::GpuEvent position, bool sleeps) {
  if (sleeps) stream.queue.await(position);
  while (const auto until = stream.queue.find_earliest_end(position)) {
    while (gpu::now() < *until) {
    }
  }
  return kSuccess;
}

gpu::GpuEvent get_last_position(FakeStream& stream) {
  return {&stream, get_model().at(gpu::now(), [&](const detail::GpuModel& device) {
            return device.get_submitted_count(stream.queue.get_index());
          })};
}

Result synchronize_stream(FakeStream* stream) {
  if (stream == nullptr) return kInvalidContext;
  return wait_for_position(*stream, get_last_position(*stream), stream->context->sleeps);
}

Result wait_for_value(FakeStream* stream, const std::atomic<U>* word, U value) {
  std::thread{[stream, word, value, number = stream->queue.submit({}, Kind::host_wait)] {
    while (*word < value) std::this_thread::sleep_for(std::chrono::microseconds{200});
    get_model().at(gpu::now(), [&](detail::GpuModel& device) {
      device.release_host_wait(stream->queue.get_index(), number, gpu::now());
    });
  }}.detach();
  return kSuccess;
}

/// As in CUDA, querying an event invalidates a capture in any thread, unless this one has relaxed its mode.
void check_event_query(const Event& event) {
  event.context->require_alive();
  if (is_locked_for_checkpoint) std::abort();
  if (capture_count > 0 && capture_mode != gpu::cuda::kCaptureRelaxed) is_capture_invalid = true;
}

}  // namespace

// clang-format off
// NOLINTBEGIN(bugprone-macro-parentheses)
#define TAKT_BOTH(name, suffix, parameters, body) \
  Result name parameters { constexpr bool per_thread = false; return body; } \
  Result name##suffix parameters { constexpr bool per_thread = true; return body; }
// NOLINTEND(bugprone-macro-parentheses)

extern "C" {

TAKT_BOTH(cuLaunchKernel, _ptsz, (Handle, U grid, U, U, U, U, U, U, Stream stream, void** parameters, void**), launch_kernel(find_stream(stream, per_thread), grid, parameters))
TAKT_BOTH(cuLaunchCooperativeKernel, _ptsz, (Handle, U grid, U, U, U, U, U, U, Stream stream, void** parameters), launch_kernel(find_stream(stream, per_thread), grid, parameters))
TAKT_BOTH(cuLaunchKernelEx, _ptsz, (const gpu::layer::LaunchConfig* config, Handle, void** parameters, void**), launch_kernel(find_stream(std::bit_cast<Stream>(config->stream), per_thread), config->grid_and_block[0], parameters))
TAKT_BOTH(cuGraphLaunch, _ptsz, (const Duration* graph, Stream stream), submit_command(find_stream(stream, per_thread), *graph))
TAKT_BOTH(cuMemsetD8Async, _ptsz, (Handle, char, std::size_t size, Stream stream), copy_memory(find_stream(stream, per_thread), size, true))
TAKT_BOTH(cuMemcpyDtoDAsync_v2, _ptsz, (Handle, Handle, std::size_t size, Stream stream), copy_memory(find_stream(stream, per_thread), size, true))
TAKT_BOTH(cuMemcpyHtoDAsync_v2, _ptsz, (Handle, Handle, std::size_t size, Stream stream), copy_memory(find_stream(stream, per_thread), size, false))
TAKT_BOTH(cuMemcpyAsync, _ptsz, (std::uint64_t to, std::uint64_t from, std::size_t size, Stream stream), copy_memory(find_stream(stream, per_thread), size, is_device_address(to) && is_device_address(from)))
TAKT_BOTH(cuMemcpyBatchAsync, _ptsz, (const std::uint64_t* to, const std::uint64_t* from, const std::size_t* sizes, std::size_t count, Handle, Handle, std::size_t, Handle, Stream stream), copy_memory(find_stream(stream, per_thread), std::accumulate(sizes, sizes + count, std::size_t{0}), is_device_address(*to) && is_device_address(*from)))
TAKT_BOTH(cuMemcpyDtoH_v2, _ptds, (void*, Handle, std::size_t size), (copy_memory(find_stream(nullptr, per_thread), size, false), synchronize_stream(find_stream(nullptr, per_thread))))
TAKT_BOTH(cuStreamWaitValue32_v2, _ptsz, (Stream stream, const std::atomic<U>* word, U value, U), wait_for_value(find_stream(stream, per_thread), word, value))
TAKT_BOTH(cuStreamSynchronize, _ptsz, (Stream stream), synchronize_stream(find_stream(stream, per_thread)))
// clang-format on

Result cuCtxSynchronize() {
  if (current_context == nullptr) return kInvalidContext;
  for (FakeStream* stream = current_context->last_stream; stream != nullptr; stream = stream->previous) {
    if (!stream->is_destroyed) synchronize_stream(stream);
  }
  return kSuccess;
}

Result cuModuleLoadData(Handle* module, const void* /*image*/) { return set_output(module, &capture_count); }
Result cuModuleLoad(Handle* module, const char* file) {
  return ::access(file, R_OK) == 0 ? set_output(module, &capture_count) : kNotFound;
}
Result cuModuleUnload(Handle /*module*/) { return kSuccess; }
Result cuModuleGetFunction(const char** function, Handle /*module*/, const char* name) {
  return set_output(function, name);
}
Result cuFuncGetName(const char** name, const char* function) { return set_output(name, function); }
Result cuFuncGetParamInfo(Handle /*function*/, std::size_t index, std::size_t* offset, std::size_t* size) {
  *offset = 0;
  return index == 0 ? set_output(size, sizeof(Duration)) : kInvalidValue;
}

Result cuStreamCreate(FakeStream** stream, U /*flags*/) {
  return current_context != nullptr ? set_output(stream, create_stream(*current_context)) : kInvalidContext;
}
Result cuStreamCreateWithPriority(FakeStream** stream, U flags, int /*priority*/) {
  return cuStreamCreate(stream, flags);
}
Result cuStreamDestroy_v2(Stream stream) {
  FakeStream& found = *find_stream(stream);
  found.is_destroyed = true;
  get_model().at(gpu::now(), [&](detail::GpuModel& device) { device.close_stream(found.queue.get_index()); });
  return kSuccess;
}
Result cuStreamGetCtx(Stream stream, Context** context) {
  const FakeStream* found = find_stream(stream);
  return found != nullptr ? set_output(context, found->context) : kInvalidContext;
}
Result cuStreamQuery(Stream stream) {
  FakeStream& found = *find_stream(stream);
  return found.queue.is_complete(get_last_position(found)) ? kSuccess : gpu::cuda::kNotReady;
}
Result cuStreamWaitEvent(Stream stream, const Event* event, U /*flags*/) {
  event->context->require_alive();
  const std::size_t index = find_stream(stream)->queue.get_index();
  get_model().at(gpu::now(), [&](detail::GpuModel& device) {
    if (device.submit_wait(index, event->stream->queue.get_index(), event->position.device_data,
                           gpu::now()) == 0)
      std::abort();
  });
  return kSuccess;
}

Result cuStreamBeginCapture_v2(Stream stream, int /*mode*/) {
  ++capture_count;
  return set_output(&find_stream(stream)->captured, Duration{});
}
Result cuStreamIsCapturing(Stream stream, int* status) {
  const FakeStream* found = find_stream(stream);
  return found != nullptr ? set_output(status, found->captured ? 1 : 0) : kInvalidContext;
}
Result cuStreamEndCapture(Stream stream, Duration** graph) {
  --capture_count;
  *graph = create_permanent<Duration>(
      std::exchange(find_stream(stream)->captured, std::nullopt).value_or(Duration{}));
  return is_capture_invalid.exchange(false) ? kCaptureInvalidated : kSuccess;
}
Result cuGraphInstantiateWithFlags(Duration** instance, const Duration* graph, std::uint64_t /*flags*/) {
  return set_output(instance, create_permanent<Duration>(*graph));
}
Result cuGraphExecUpdate_v2(Duration* instance, const Duration* graph, Handle /*result*/) {
  return set_output(instance, *graph);
}
Result cuThreadExchangeStreamCaptureMode(int* mode) {
  return set_output(mode, std::exchange(capture_mode, *mode));
}

Result cuEventCreate(Event** event, U flags) {
  return current_context != nullptr ? set_output(event, new Event{current_context, flags}) : kInvalidContext;
}
Result cuEventDestroy_v2(Event* event) {
  event->context->require_alive();
  delete event;
  return kSuccess;
}
Result cuEventRecord(Event* event, Stream stream) {
  event->context->require_alive();
  FakeStream* found = find_stream(stream);
  if (found == nullptr || found->context != event->context) return kInvalidHandle;
  // An event of the layer's does not belong in the program's graph.
  if (found->captured) is_capture_invalid = true;
  unread_timestamp_count += event->has_timing() ? 1 : 0;
  event->stream = found;
  return set_output(&event->position, found->queue.record_event(nullptr, gpu::EventKind::timestamp));
}
Result cuEventQuery(const Event* event) {
  check_event_query(*event);
  return event->stream->queue.is_complete(event->position) ? kSuccess : gpu::cuda::kNotReady;
}
Result cuEventSynchronize(const Event* event) {
  check_event_query(*event);
  return wait_for_position(*event->stream, event->position,
                           (event->flags & gpu::cuda::kEventBlockingSync) != 0);
}
Result cuEventElapsedTime(float* milliseconds, const Event* from, const Event* to) {
  check_event_query(*to);
  if (current_context == nullptr) return kInvalidContext;
  if (!from->has_timing() || !to->has_timing()) return kInvalidHandle;
  unread_timestamp_count -= 2;
  const auto elapsed = to->stream->queue.get_elapsed_time(from->position, to->position);
  return elapsed ? set_output(milliseconds, static_cast<float>(elapsed->count()) / 1e6F)
                 : gpu::cuda::kNotReady;
}

/// No real driver has it.
Result cuFakeCountUnreadTimestamps(int* count) { return set_output(count, unread_timestamp_count); }

}  // extern "C"
}  // namespace takt::fake_cuda
