// takt's own declarations of the driver API, against the toolkit's. cuda.h declares every version of a call
// only with this macro.

#define __CUDA_API_VERSION_INTERNAL
#include <cuda.h>

#include <iterator>
#include <set>
#include <sstream>

#include "client/cuda.hpp"
#include "device/occupy_kernel.hpp"
#include "layer/calls.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

namespace cuda = gpu::cuda;
namespace layer = gpu::layer;

static_assert(cuda::kOutOfMemory == CUDA_ERROR_OUT_OF_MEMORY && cuda::kNotReady == CUDA_ERROR_NOT_READY &&
              cuda::kNotSupported == CUDA_ERROR_NOT_SUPPORTED);
static_assert(cuda::kEventBlockingSync == CU_EVENT_BLOCKING_SYNC &&
              cuda::kStreamNonBlocking == CU_STREAM_NON_BLOCKING &&
              cuda::kContextBlockingSync == CU_CTX_SCHED_BLOCKING_SYNC &&
              cuda::kCaptureRelaxed == CU_STREAM_CAPTURE_MODE_RELAXED);
static_assert(cuda::kMultiprocessors == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT &&
              cuda::kThreadsPerMultiprocessor == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR);
static_assert(sizeof(cuda::Uuid) == sizeof(CUuuid) &&
              offsetof(layer::LaunchConfig, stream) == offsetof(CUlaunchConfig, hStream) &&
              offsetof(layer::LaunchConfig, shared_memory) == offsetof(CUlaunchConfig, sharedMemBytes));
static_assert(cuda::kNotPermitted == CUDA_ERROR_NOT_PERMITTED &&
              cuda::kEventDisableTiming == CU_EVENT_DISABLE_TIMING &&
              cuda::kComputePreemptionSupported == CU_DEVICE_ATTRIBUTE_COMPUTE_PREEMPTION_SUPPORTED &&
              cuda::kMpsEnabled == CU_DEVICE_ATTRIBUTE_MPS_ENABLED &&
              cuda::kPointerMemoryType == CU_POINTER_ATTRIBUTE_MEMORY_TYPE &&
              cuda::kMemoryTypeHost == CU_MEMORYTYPE_HOST &&
              cuda::kMemoryTypeUnified == CU_MEMORYTYPE_UNIFIED &&
              cuda::kLocationDevice == CU_MEM_LOCATION_TYPE_DEVICE &&
              cuda::kLaunchBufferPointer == CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT &&
              cuda::kLaunchBufferSize == CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
static_assert(sizeof(cuda::CheckpointLockArguments) == sizeof(CUcheckpointLockArgs) &&
              offsetof(layer::AllocationProperties, location_type) ==
                  offsetof(CUmemAllocationProp, location));
static_assert(sizeof(layer::BatchOperation) == sizeof(CUDA_MEMCPY3D_BATCH_OP) &&
              offsetof(layer::BatchOperation, destination) == offsetof(CUDA_MEMCPY3D_BATCH_OP, dst) &&
              offsetof(layer::BatchOperation, extent) == offsetof(CUDA_MEMCPY3D_BATCH_OP, extent) &&
              layer::BatchOperation::kPointerOperand == CU_MEMCPY_OPERAND_TYPE_POINTER);

template <class Copy>
constexpr bool has_layout(const layer::CopyLayout& layout) {
  return 8 * layout.source_type == offsetof(Copy, srcMemoryType) &&
         8 * (layout.source_type + 2) == offsetof(Copy, srcDevice) &&
         8 * layout.destination_type == offsetof(Copy, dstMemoryType) &&
         8 * layout.width == offsetof(Copy, WidthInBytes) &&
         8 * (layout.width + layout.dimension_count) == sizeof(Copy);
}
static_assert(has_layout<CUDA_MEMCPY2D>(layer::kCopy2D) && has_layout<CUDA_MEMCPY3D>(layer::kCopy3D) &&
              has_layout<CUDA_MEMCPY3D_PEER>(layer::kCopy3D));

/// A letter for each argument: a stream, another pointer, a size, or a narrower number. One that needs more
/// than a word is "?".
template <class T>
constexpr char letter() {
  if constexpr (std::is_pointer_v<T>) {
    return std::is_same_v<T, CUstream> ? 's' : 'p';
  } else {
    if (std::is_floating_point_v<T> || sizeof(T) > sizeof(layer::Word)) return '?';
    return sizeof(T) == 8 ? 'z' : 'n';
  }
}

template <class Result, class... Arguments>
std::string letters(Result (* /*function*/)(Arguments...)) {
  return {letter<Arguments>()...};
}

#define TAKT_LETTERS(name) letters(static_cast<decltype(&::name)>(nullptr))

void expect_work(const char* name, const std::string& declared, std::size_t count, int stream,
                 layer::Shape shape, std::size_t size) {
  SCOPED_TRACE(name);
  EXPECT_EQ(declared.size(), count);
  EXPECT_EQ(declared.find('s'), stream >= 0 ? static_cast<std::size_t>(stream) : std::string::npos);
  EXPECT_THAT(declared, Not(HasSubstr("?")));
  const std::array<std::string, 13> from_size{"pnnnnnnnsp", "pppp", "p",    "z",  "zz", "z", "zzz",
                                              "p",          "p",    "pppz", "zp", "pz", ""};
  EXPECT_THAT(declared.substr(size), testing::StartsWith(from_size.at(static_cast<std::size_t>(shape))));
}

TEST(CudaHeader, AgreesWithEveryWrappedCall) {
#define TAKT_CHECK(name, suffix, count, stream, shape, size) \
  expect_work(#name, TAKT_LETTERS(name), count, stream, layer::Shape::shape, size);
  using layer::kInConfig;
  using layer::kSynchronous;
  TAKT_WORK_CALLS(TAKT_CHECK)
#undef TAKT_CHECK

  const std::map<std::string, std::string> needed{{"get_proc_address", "pp"},
                                                  {"begin_capture", "s"},
                                                  {"update_graph", "p"},
                                                  {"synchronize_context", ""},
                                                  {"synchronize_stream", "s"},
                                                  {"synchronize_per_thread_stream", "s"},
                                                  {"synchronize_event", "p"},
                                                  {"allocate_memory", "pz"},
                                                  {"allocate_rows", "ppzz"},
                                                  {"free_memory", "z"},
                                                  {"create_physical_memory", "pzp"},
                                                  {"map_memory", "zzzz"},
                                                  {"unmap_memory", "zz"},
                                                  {"retain_memory", "pp"},
                                                  {"get_memory_info", "pp"},
                                                  {"get_total_memory", "p"},
                                                  {"create_stream", "p"},
                                                  {"destroy_stream", "s"},
                                                  {"create_context", "p"},
                                                  {"destroy_context", "p"},
                                                  {"release_context", ""},
                                                  {"reset_context", "n"}};
  const auto expect_hooked = [&](const char* name, const std::string& declared, std::size_t count,
                                 const char* handler) {
    EXPECT_THAT(declared,
                AllOf(testing::SizeIs(count), testing::StartsWith(needed.at(handler)), Not(HasSubstr("?"))))
        << name;
  };
#define TAKT_CHECK(name, count, handler) expect_hooked(#name, TAKT_LETTERS(name), count, #handler);
  TAKT_HOOKED_CALLS(TAKT_CHECK)
#undef TAKT_CHECK
}

TEST(CudaHeader, AgreesWithEveryCallThatTaktMakes) {
  const auto expect_same = [](const char* name, const std::string& declared, const std::string& own) {
    EXPECT_EQ(declared, own) << name;
  };
#define TAKT_CHECK(name, ...) expect_same(#name, TAKT_LETTERS(name), letters(decltype(cuda::Driver::name){}));
  TAKT_CUDA_CALLS(TAKT_CHECK)
#undef TAKT_CHECK
  EXPECT_EQ(cuda::kStreamPerThread, reinterpret_cast<std::uintptr_t>(CU_STREAM_PER_THREAD));
}

std::set<std::string> exports_of(const std::string& library) {
  std::istringstream lines{run({"nm", "-D", "--defined-only", "-j", library}).out};
  return {std::istream_iterator<std::string>{lines}, {}};
}

TEST(CudaHeader, LayerExportsOnlyTheDriversNamesAndAllThatLaunch) {
  const std::set<std::string> driver = exports_of(TAKT_CUDA_STUB);
  const std::set<std::string> own = exports_of(TAKT_CUDA_LAYER);
  ASSERT_GT(own.size(), 100);
  for (const std::string& name : own) EXPECT_TRUE(driver.contains(name)) << name;
  for (const std::string& name : driver) {
    const bool launches =
        std::ranges::any_of(std::array{"cuLaunch", "cuGraphLaunch", "cuMemcpy", "cuMemset", "cuMemPrefetch"},
                            [&](const char* start) { return name.starts_with(start); });
    // Those with 32-bit pointers, those from before cuLaunchKernel, and those that do not launch on one
    // device.
    const bool is_left = driver.contains(name + "_v2") || name == "cuLaunch" ||
                         name.starts_with("cuLaunchGrid") || name.ends_with("MultiDevice");
    EXPECT_TRUE(!launches || is_left || own.contains(name)) << name;
  }
}

TEST(CudaHeader, StandInKernelAssembles) {
  const Scratch scratch;
  const Outcome outcome = run({TAKT_PTXAS, "-arch=sm_90", "-o", scratch.path("out"),
                               scratch.write("occupy.ptx", gpu::kOccupyKernel)});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

}  // namespace
}  // namespace takt::test
