#include "client/cuda.hpp"

#include <dlfcn.h>

#include <cstring>

namespace takt::gpu::cuda {
namespace {

template <class... Arguments>
void load(void* library, const char* name, Result (*&call)(Arguments...)) noexcept {
  call = reinterpret_cast<Result (*)(Arguments...)>(::dlsym(library, name));
  if (call == nullptr) call = [](Arguments... /*arguments*/) { return kNotSupported; };
}

/// Addresses say nothing of how long a kernel takes. These are the ranges in which mmap places them on x86-64
/// and on arm64.
constexpr bool is_address(std::uint64_t word) { return word >> 44U == 0x7 || word >> 40U == 0xff; }

std::uint64_t hash_bytes(std::uint64_t hash, const void* bytes, std::size_t size) {
  for (std::size_t offset = 0; offset < size; offset += sizeof(std::uint64_t)) {
    std::uint64_t word = 0;
    std::memcpy(&word, static_cast<const std::byte*>(bytes) + offset, std::min(sizeof word, size - offset));
    hash = combine_hash(hash, is_address(word) ? 0 : word) + 1;
  }
  return hash;
}

/// Makes an event's context current while it lives. The thread may have another, or none.
class EventContextScope {
 public:
  EventContextScope(const Driver& driver, const GpuEvent& event)
      : driver_{driver}, context_{std::bit_cast<Handle>(event.device_data)} {
    driver_.cuCtxGetCurrent(&previous_);
    if (context_ != previous_) driver_.cuCtxSetCurrent(context_);
  }
  EventContextScope(const EventContextScope&) = delete;
  EventContextScope& operator=(const EventContextScope&) = delete;
  ~EventContextScope() {
    if (context_ != previous_) driver_.cuCtxSetCurrent(previous_);
  }

 private:
  const Driver& driver_;
  Handle context_;
  Handle previous_ = nullptr;
};

void destroy_event(const Driver& driver, const GpuEvent& event) {
  const EventContextScope scope{driver, event};
  driver.cuEventDestroy_v2(event.handle);
}

}  // namespace

Driver::Driver(void* library) noexcept {
#define TAKT_LOAD(name, ...) load(library, #name, name);
    TAKT_CUDA_CALLS(TAKT_LOAD)
#undef TAKT_LOAD
}

GpuEvent CudaEventPool::acquire_event(Handle context, EventKind kind) noexcept {
  GpuEvent event{nullptr, reinterpret_cast<std::uintptr_t>(context), kind};
  for (std::size_t index = spare_count_; index-- > 0;) {
    if (spare_events_[index].device_data == event.device_data && spare_events_[index].kind == kind)
      return std::exchange(spare_events_[index], spare_events_[--spare_count_]);
  }
  const EventContextScope scope{driver_, event};
  const Result result = driver_.cuEventCreate(
      &event.handle, flags_ | (kind == EventKind::completion ? kEventDisableTiming : 0));
  return result == kSuccess ? event : GpuEvent{};
}

GpuEvent CudaEventPool::record_event(Stream stream, EventKind kind) noexcept {
  Handle context = nullptr;
  const GpuEvent event =
      driver_.cuStreamGetCtx(stream, &context) == kSuccess ? acquire_event(context, kind) : GpuEvent{};
  if (event && driver_.cuEventRecord(event.handle, stream) == kSuccess) return event;
  release_event(event);
  return {};
}

void CudaEventPool::release_event(GpuEvent event) noexcept {
  if (event && spare_count_ < spare_events_.size()) {
    spare_events_[spare_count_++] = event;
  } else if (event) {
    destroy_event(driver_, event);
  }
}

bool CudaEventPool::is_complete(GpuEvent event) noexcept {
  const RelaxedCaptureScope relaxed{driver_};
  return driver_.cuEventQuery(event.handle) != kNotReady;
}

std::optional<Duration> CudaEventPool::get_elapsed_time(GpuEvent from, GpuEvent to) noexcept {
  const RelaxedCaptureScope relaxed{driver_};
  const EventContextScope scope{driver_, to};
  float milliseconds = 0;
  if (driver_.cuEventElapsedTime(&milliseconds, from.handle, to.handle) != kSuccess) return std::nullopt;
  return std::chrono::duration_cast<Duration>(
      std::chrono::duration<float, std::milli>{std::max(milliseconds, 0.0F)});
}

/// A launch takes either kind of handle.
KernelName CudaEventPool::get_kernel_name(const Request& request) noexcept {
  const char* name = nullptr;
  const bool is_known =
      request.kernel != nullptr && (driver_.cuFuncGetName(&name, request.kernel) == kSuccess ||
                                    driver_.cuKernelGetName(&name, request.kernel) == kSuccess);
  return KernelName::of(is_known && name != nullptr ? name : request.call);
}

/// The sizes of `request.parameters` are known since CUDA 12.4.
std::uint64_t CudaEventPool::hash_arguments(const Request& request) noexcept {
  if (request.kernel == nullptr) return 0;
  std::uint64_t hash = 0;
  std::size_t offset = 0;
  std::size_t size = 0;
  if (request.parameters != nullptr) {
    const bool is_function = driver_.cuFuncGetParamInfo(request.kernel, 0, &offset, &size) == kSuccess;
    const auto get_parameter_info = is_function ? driver_.cuFuncGetParamInfo : driver_.cuKernelGetParamInfo;
    for (std::size_t index = 0; get_parameter_info(request.kernel, index, &offset, &size) == kSuccess;
         ++index)
      hash = hash_bytes(hash, request.parameters[index], size);
    return hash;
  }
  const void* buffer = nullptr;
  for (void** entry = request.extra; entry != nullptr && entry[0] != nullptr; entry += 2) {
    const auto tag = reinterpret_cast<std::uintptr_t>(entry[0]);
    if (tag == kLaunchBufferPointer) buffer = entry[1];
    if (tag == kLaunchBufferSize && entry[1] != nullptr) size = *static_cast<const std::size_t*>(entry[1]);
  }
  return buffer != nullptr ? hash_bytes(hash, buffer, size) : 0;
}

void CudaEventPool::destroy_spare_events() noexcept {
  while (spare_count_ > 0) destroy_event(driver_, spare_events_[--spare_count_]);
}

}  // namespace takt::gpu::cuda
