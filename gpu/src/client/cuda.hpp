#pragma once

#include "client/gpu_event_pool.hpp"

/// The part of CUDA's driver API that takt calls, so that it builds without the toolkit. Where there is one,
/// tests/gpu/cuda_h_test.cpp checks all of this against cuda.h.
namespace takt::gpu::cuda {

using Result = int;
using Handle = void*;
using Uuid = std::array<unsigned char, 16>;

inline constexpr Result kSuccess = 0;
inline constexpr Result kOutOfMemory = 2;
inline constexpr Result kNotReady = 600;
inline constexpr Result kNotPermitted = 800;
inline constexpr Result kNotSupported = 801;
inline constexpr unsigned kEventBlockingSync = 1;
inline constexpr unsigned kEventDisableTiming = 2;
inline constexpr unsigned kStreamNonBlocking = 1;
inline constexpr unsigned kContextBlockingSync = 4;
inline constexpr int kCaptureRelaxed = 2;
inline constexpr int kMultiprocessors = 16;
inline constexpr int kThreadsPerMultiprocessor = 39;
inline constexpr int kComputePreemptionSupported = 90;
inline constexpr int kMpsEnabled = 133;
inline constexpr int kPointerMemoryType = 2;
inline constexpr unsigned kMemoryTypeHost = 1;
inline constexpr unsigned kMemoryTypeUnified = 4;
inline constexpr unsigned kLocationDevice = 1;
inline constexpr std::uintptr_t kLaunchBufferPointer = 1;
inline constexpr std::uintptr_t kLaunchBufferSize = 2;
inline constexpr std::uintptr_t kStreamLegacy = 1;
inline constexpr std::uintptr_t kStreamPerThread = 2;

struct CheckpointLockArguments {
  unsigned timeout_ms = 0;
  unsigned reserved = 0;
  std::array<std::uint64_t, 7> more_reserved{};
};

// clang-format off
#define TAKT_CUDA_CALLS(X) \
  X(cuInit, unsigned) \
  X(cuGetErrorString, Result, const char**) \
  X(cuGetProcAddress, const char*, void**, int, std::uint64_t) \
  X(cuDeviceGet, int*, int) \
  X(cuDeviceGetCount, int*) \
  X(cuDeviceGetName, char*, int, int) \
  X(cuDeviceGetUuid_v2, Uuid*, int) \
  X(cuDeviceTotalMem_v2, std::size_t*, int) \
  X(cuDeviceGetAttribute, int*, int, int) \
  X(cuDevicePrimaryCtxRetain, Handle*, int) \
  X(cuDevicePrimaryCtxSetFlags_v2, int, unsigned) \
  X(cuCtxGetCurrent, Handle*) \
  X(cuCtxSetCurrent, Handle) \
  X(cuCtxSynchronize, void) \
  X(cuPointerGetAttribute, void*, int, std::uint64_t) \
  X(cuStreamGetCtx, Stream, Handle*) \
  X(cuFuncGetParamInfo, Handle, std::size_t, std::size_t*, std::size_t*) \
  X(cuKernelGetParamInfo, Handle, std::size_t, std::size_t*, std::size_t*) \
  X(cuCheckpointProcessLock, int, Handle) \
  X(cuCheckpointProcessCheckpoint, int, Handle) \
  X(cuCheckpointProcessRestore, int, Handle) \
  X(cuCheckpointProcessUnlock, int, Handle) \
  X(cuStreamCreateWithPriority, Stream*, unsigned, int) \
  X(cuStreamDestroy_v2, Stream) \
  X(cuStreamIsCapturing, Stream, int*) \
  X(cuThreadExchangeStreamCaptureMode, int*) \
  X(cuEventCreate, Handle*, unsigned) \
  X(cuEventRecord, Handle, Stream) \
  X(cuEventQuery, Handle) \
  X(cuEventSynchronize, Handle) \
  X(cuEventElapsedTime, float*, Handle, Handle) \
  X(cuEventDestroy_v2, Handle) \
  X(cuModuleLoadData, Handle*, const void*) \
  X(cuModuleGetFunction, Handle*, Handle, const char*) \
  X(cuModuleUnload, Handle) \
  X(cuFuncGetName, const char**, Handle) \
  X(cuKernelGetName, const char**, Handle) \
  X(cuLaunchKernel, Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Stream, void**, void**)
// clang-format on

/// A call that the driver is too old for gives `kNotSupported`.
struct Driver {
  explicit Driver(void* library) noexcept;

#define TAKT_MEMBER(name, ...) Result (*name)(__VA_ARGS__);
  TAKT_CUDA_CALLS(TAKT_MEMBER)
#undef TAKT_MEMBER
};

/// While this lives, the thread may ask after events although another thread is capturing a graph.
class RelaxedCaptureScope {
 public:
  explicit RelaxedCaptureScope(const Driver& driver) : driver_{driver} {
    driver_.cuThreadExchangeStreamCaptureMode(&mode_);
  }
  RelaxedCaptureScope(const RelaxedCaptureScope&) = delete;
  RelaxedCaptureScope& operator=(const RelaxedCaptureScope&) = delete;
  ~RelaxedCaptureScope() { driver_.cuThreadExchangeStreamCaptureMode(&mode_); }

 private:
  const Driver& driver_;
  int mode_ = kCaptureRelaxed;
};

/// An event belongs to the context of the stream that it is recorded in, which need not be the current one.
class CudaEventPool final : public GpuEventPool {
 public:
  CudaEventPool(const Driver& driver, unsigned flags) : driver_{driver}, flags_{flags} {}
  ~CudaEventPool() override { destroy_spare_events(); }

  GpuEvent record_event(Stream stream, EventKind kind) noexcept override;
  void release_event(GpuEvent event) noexcept override;
  bool is_complete(GpuEvent event) noexcept override;
  std::optional<Duration> get_elapsed_time(GpuEvent from, GpuEvent to) noexcept override;
  KernelName get_kernel_name(const Request& request) noexcept override;
  std::uint64_t hash_arguments(const Request& request) noexcept override;
  void destroy_spare_events() noexcept override;

 private:
  GpuEvent acquire_event(Handle context, EventKind kind) noexcept;

  const Driver& driver_;
  unsigned flags_;
  std::array<GpuEvent, 192> spare_events_{};
  std::size_t spare_count_ = 0;
};

}  // namespace takt::gpu::cuda
