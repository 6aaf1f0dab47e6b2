#pragma once

#include <array>
#include <cstdint>

/// The driver's calls that put work on the device. Where there is a toolkit, tests/gpu/cuda_h_test.cpp checks
/// this against cuda.h.
namespace takt::gpu::layer {

/// Each argument of theirs is an integer or a pointer, and so has a register or a stack slot of this size.
using Word = std::uintptr_t;

/// What tells how long a call will take, and on which engine.
enum class Shape {
  kernel,     ///< The function, grid and block in the first seven arguments, and the parameters in the tenth.
  kernel_ex,  ///< A `LaunchConfig`, the function and its parameters.
  graph,
  size,       ///< The argument at `size_index`.
  area,       ///< That and the next.
  host_copy,  ///< As `size`, on a copy engine.
  copy,       ///< Two unified addresses and the size.
  copy_2d,
  copy_3d,
  copy_batch,  ///< Arrays of destinations, sources and sizes, and their length.
  copy_3d_batch,
  prefetch_batch,  ///< An array of sizes at `size_index`, and its length.
  host_wait,
};

struct LaunchConfig {
  std::array<std::uint32_t, 6> grid_and_block;
  std::uint32_t shared_memory;
  Word stream;
};

/// Where things are in the description of a copy, in words. A memory type is followed by a host and a device
/// address, and the width by the height and any depth.
struct CopyLayout {
  std::size_t source_type;
  std::size_t destination_type;
  std::size_t width;
  std::size_t dimension_count;
};
inline constexpr CopyLayout kCopy2D{2, 9, 14, 2};
inline constexpr CopyLayout kCopy3D{4, 15, 22, 3};

/// An operation of cuMemcpy3DBatchAsync.
struct BatchOperation {
  struct Operand {
    std::uint32_t type;
    Word address;
    std::array<Word, 3> rest;
  };
  static constexpr std::uint32_t kPointerOperand = 1;

  Operand source;
  Operand destination;
  std::array<Word, 3> extent;
  Word flags;
};

/// The start of cuMemCreate's properties.
struct AllocationProperties {
  std::uint32_t type;
  std::uint32_t handle_types;
  std::uint32_t location_type;
};

inline constexpr int kSynchronous = -1;  ///< It takes no stream.
inline constexpr int kInConfig = -2;

// The name, the suffix of its twin for per-thread default streams, the number of arguments, the stream's
// index among them, the shape, and the size's index.
// clang-format off
#define TAKT_WORK_CALLS(X) \
  X(cuLaunchKernel, _ptsz, 11, 8, kernel, 0) \
  X(cuLaunchCooperativeKernel, _ptsz, 10, 8, kernel, 0) \
  X(cuLaunchKernelEx, _ptsz, 4, kInConfig, kernel_ex, 0) \
  X(cuGraphLaunch, _ptsz, 2, 1, graph, 0) \
  X(cuMemcpy, _ptds, 3, kSynchronous, copy, 0) \
  X(cuMemcpyAsync, _ptsz, 4, 3, copy, 0) \
  X(cuMemcpyPeer, _ptds, 5, kSynchronous, host_copy, 4) \
  X(cuMemcpyPeerAsync, _ptsz, 6, 5, host_copy, 4) \
  X(cuMemcpyHtoD_v2, _ptds, 3, kSynchronous, host_copy, 2) \
  X(cuMemcpyDtoH_v2, _ptds, 3, kSynchronous, host_copy, 2) \
  X(cuMemcpyDtoD_v2, _ptds, 3, kSynchronous, size, 2) \
  X(cuMemcpyDtoA_v2, _ptds, 4, kSynchronous, size, 3) \
  X(cuMemcpyAtoD_v2, _ptds, 4, kSynchronous, size, 3) \
  X(cuMemcpyHtoA_v2, _ptds, 4, kSynchronous, host_copy, 3) \
  X(cuMemcpyAtoH_v2, _ptds, 4, kSynchronous, host_copy, 3) \
  X(cuMemcpyAtoA_v2, _ptds, 5, kSynchronous, size, 4) \
  X(cuMemcpyHtoDAsync_v2, _ptsz, 4, 3, host_copy, 2) \
  X(cuMemcpyDtoHAsync_v2, _ptsz, 4, 3, host_copy, 2) \
  X(cuMemcpyDtoDAsync_v2, _ptsz, 4, 3, size, 2) \
  X(cuMemcpyHtoAAsync_v2, _ptsz, 5, 4, host_copy, 3) \
  X(cuMemcpyAtoHAsync_v2, _ptsz, 5, 4, host_copy, 3) \
  X(cuMemcpy2D_v2, _ptds, 1, kSynchronous, copy_2d, 0) \
  X(cuMemcpy2DUnaligned_v2, _ptds, 1, kSynchronous, copy_2d, 0) \
  X(cuMemcpy2DAsync_v2, _ptsz, 2, 1, copy_2d, 0) \
  X(cuMemcpy3D_v2, _ptds, 1, kSynchronous, copy_3d, 0) \
  X(cuMemcpy3DAsync_v2, _ptsz, 2, 1, copy_3d, 0) \
  X(cuMemcpy3DPeer, _ptds, 1, kSynchronous, copy_3d, 0) \
  X(cuMemcpy3DPeerAsync, _ptsz, 2, 1, copy_3d, 0) \
  X(cuMemcpyBatchAsync, _ptsz, 9, 8, copy_batch, 0) \
  X(cuMemcpyBatchAsync_v2, _ptsz, 8, 7, copy_batch, 0) \
  X(cuMemcpy3DBatchAsync, _ptsz, 5, 4, copy_3d_batch, 0) \
  X(cuMemcpy3DBatchAsync_v2, _ptsz, 4, 3, copy_3d_batch, 0) \
  X(cuMemPrefetchAsync, _ptsz, 4, 3, host_copy, 1) \
  X(cuMemPrefetchAsync_v2, _ptsz, 5, 4, host_copy, 1) \
  X(cuMemPrefetchBatchAsync, _ptsz, 8, 7, prefetch_batch, 1) \
  X(cuStreamWaitValue32, _ptsz, 4, 0, host_wait, 0) \
  X(cuStreamWaitValue32_v2, _ptsz, 4, 0, host_wait, 0) \
  X(cuStreamWaitValue64, _ptsz, 4, 0, host_wait, 0) \
  X(cuStreamWaitValue64_v2, _ptsz, 4, 0, host_wait, 0) \
  X(cuStreamBatchMemOp, _ptsz, 4, 0, host_wait, 0) \
  X(cuStreamBatchMemOp_v2, _ptsz, 4, 0, host_wait, 0) \
  X(cuWaitExternalSemaphoresAsync, _ptsz, 4, 3, host_wait, 0) \
  X(cuLaunchHostFunc, _ptsz, 3, 0, host_wait, 0) \
  X(cuStreamAddCallback, _ptsz, 4, 0, host_wait, 0) \
  X(cuMemsetD8_v2, _ptds, 3, kSynchronous, size, 2) \
  X(cuMemsetD16_v2, _ptds, 3, kSynchronous, size, 2) \
  X(cuMemsetD32_v2, _ptds, 3, kSynchronous, size, 2) \
  X(cuMemsetD8Async, _ptsz, 4, 3, size, 2) \
  X(cuMemsetD16Async, _ptsz, 4, 3, size, 2) \
  X(cuMemsetD32Async, _ptsz, 4, 3, size, 2) \
  X(cuMemsetD2D8_v2, _ptds, 5, kSynchronous, area, 3) \
  X(cuMemsetD2D16_v2, _ptds, 5, kSynchronous, area, 3) \
  X(cuMemsetD2D32_v2, _ptds, 5, kSynchronous, area, 3) \
  X(cuMemsetD2D8Async, _ptsz, 6, 5, area, 3) \
  X(cuMemsetD2D16Async, _ptsz, 6, 5, area, 3) \
  X(cuMemsetD2D32Async, _ptsz, 6, 5, area, 3)

// The name, the number of arguments, and the function in watch.hpp that replaces it.
#define TAKT_HOOKED_CALLS(X) \
  X(cuGetProcAddress, 4, get_proc_address) \
  X(cuGetProcAddress_v2, 5, get_proc_address) \
  X(cuStreamBeginCapture, 1, begin_capture) \
  X(cuStreamBeginCapture_ptsz, 1, begin_capture) \
  X(cuStreamBeginCapture_v2, 2, begin_capture) \
  X(cuStreamBeginCapture_v2_ptsz, 2, begin_capture) \
  X(cuStreamBeginCaptureToGraph, 6, begin_capture) \
  X(cuStreamBeginCaptureToGraph_ptsz, 6, begin_capture) \
  X(cuGraphExecUpdate, 4, update_graph) \
  X(cuGraphExecUpdate_v2, 3, update_graph) \
  X(cuGraphExecKernelNodeSetParams, 3, update_graph) \
  X(cuGraphExecKernelNodeSetParams_v2, 3, update_graph) \
  X(cuGraphExecMemcpyNodeSetParams, 4, update_graph) \
  X(cuGraphExecMemsetNodeSetParams, 4, update_graph) \
  X(cuGraphExecChildGraphNodeSetParams, 3, update_graph) \
  X(cuGraphExecNodeSetParams, 3, update_graph) \
  X(cuGraphNodeSetEnabled, 3, update_graph) \
  X(cuGraphExecDestroy, 1, update_graph) \
  X(cuCtxSynchronize, 0, synchronize_context) \
  X(cuCtxSynchronize_v2, 1, synchronize_context) \
  X(cuStreamSynchronize, 1, synchronize_stream) \
  X(cuStreamSynchronize_ptsz, 1, synchronize_per_thread_stream) \
  X(cuEventSynchronize, 1, synchronize_event) \
  X(cuMemAlloc_v2, 2, allocate_memory) \
  X(cuMemAllocManaged, 3, allocate_memory) \
  X(cuMemAllocAsync, 3, allocate_memory) \
  X(cuMemAllocAsync_ptsz, 3, allocate_memory) \
  X(cuMemAllocFromPoolAsync, 4, allocate_memory) \
  X(cuMemAllocFromPoolAsync_ptsz, 4, allocate_memory) \
  X(cuMemAllocPitch_v2, 5, allocate_rows) \
  X(cuMemFree_v2, 1, free_memory) \
  X(cuMemFreeAsync, 2, free_memory) \
  X(cuMemFreeAsync_ptsz, 2, free_memory) \
  X(cuMemCreate, 4, create_physical_memory) \
  X(cuMemRelease, 1, free_memory) \
  X(cuMemMap, 5, map_memory) \
  X(cuMemUnmap, 2, unmap_memory) \
  X(cuMemRetainAllocationHandle, 2, retain_memory) \
  X(cuMemGetInfo_v2, 2, get_memory_info) \
  X(cuDeviceTotalMem_v2, 2, get_total_memory) \
  X(cuStreamCreate, 2, create_stream) \
  X(cuStreamCreateWithPriority, 3, create_stream) \
  X(cuGreenCtxStreamCreate, 4, create_stream) \
  X(cuStreamDestroy_v2, 1, destroy_stream) \
  X(cuCtxCreate_v2, 3, create_context) \
  X(cuCtxCreate_v3, 5, create_context) \
  X(cuCtxCreate_v4, 4, create_context) \
  X(cuCtxDestroy_v2, 1, destroy_context) \
  X(cuCtxDetach, 1, destroy_context) \
  X(cuGreenCtxDestroy, 1, release_context) \
  X(cuDevicePrimaryCtxRelease, 1, release_context) \
  X(cuDevicePrimaryCtxRelease_v2, 1, release_context) \
  X(cuDevicePrimaryCtxReset, 1, reset_context) \
  X(cuDevicePrimaryCtxReset_v2, 1, reset_context)
// clang-format on

}  // namespace takt::gpu::layer
