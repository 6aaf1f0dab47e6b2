// Devices, contexts, and the kernel module's part in their time slices.

#include <fcntl.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <csignal>
#include <cstdarg>
#include <cstring>
#include <sstream>

#include "driver.hpp"
#include "layer/resource_manager.hpp"

namespace takt::fake_cuda {
namespace {

constexpr std::int64_t kMaxContextCount = 64;  ///< For each process.

std::array<std::atomic<std::uint64_t>, kMaxContextCount> slice_microseconds{};

std::vector<std::string> split_variable(const char* name, char separator) {
  const char* value = ::secure_getenv(name);
  std::istringstream text{value != nullptr ? value : ""};
  std::vector<std::string> entries;
  for (std::string entry; std::getline(text, entry, separator);) entries.push_back(entry);
  return entries;
}

Context* create_context() {
  static std::atomic<std::int64_t> count{0};
  const std::int64_t index = count++ % kMaxContextCount;
  auto* context = create_permanent<Context>(::getpid() * kMaxContextCount + index);
  context->legacy_stream = create_stream(*context);
  gpu::rm::AllocationParameters group{1, 1, static_cast<std::uint32_t>(index), gpu::rm::kChannelGroupClass};
  if (!has_quirk("fixed-slice"))
    ::ioctl(-1, _IOWR(gpu::rm::kIoctlType, gpu::rm::kAllocateNumber, gpu::rm::AllocationParameters), &group);
  return context;
}

Context* get_primary_context() {
  static Context* const context = create_context();
  return context;
}

int control_channel_group(gpu::rm::ControlParameters& control) {
  control.status = control.handle >= kMaxContextCount || control.data_size != sizeof(std::uint64_t) ? 1 : 0;
  if (control.status != 0) return 0;
  auto& microseconds = *static_cast<std::uint64_t*>(control.data);
  if (control.command == gpu::rm::kGetTimeSlice) microseconds = slice_microseconds[control.handle];
  if (control.command != gpu::rm::kSetTimeSlice) return 0;
  slice_microseconds[control.handle] = microseconds;
  get_model().at(gpu::now(), [&](detail::GpuModel& device) {
    device.set_time_slice(::getpid() * kMaxContextCount + control.handle,
                          std::chrono::microseconds{microseconds});
  });
  return 0;
}

}  // namespace

bool has_quirk(std::string_view name) {
  const char* quirk = ::secure_getenv("TAKT_FAKE_QUIRK");
  return quirk != nullptr && name == quirk;
}

/// TAKT_FAKE_GPU has a file for each device, with colons between them.
const std::vector<std::string>& get_device_files() {
  static const auto& files = *create_permanent<std::vector<std::string>>([] {
    std::vector<std::string> all = split_variable("TAKT_FAKE_GPU", ':');
    if (::secure_getenv("CUDA_VISIBLE_DEVICES") == nullptr) return all;
    std::vector<std::string> visible;
    for (const std::string& index : split_variable("CUDA_VISIBLE_DEVICES", ','))
      visible.push_back(all.at(std::stoul(index)));
    return visible;
  }());
  return files;
}

gpu::SharedModel& get_model() {
  static gpu::SharedModel* const model = [] {
    const Descriptor file{::open(get_device_files().at(0).c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)};
    if (!file) std::abort();
    ::flock(file.get(), LOCK_EX);
    const bool is_new = ::lseek(file.get(), 0, SEEK_END) == 0;
    std::ignore = ::ftruncate(file.get(), sizeof(gpu::SharedModel));
    void* memory =
        ::mmap(nullptr, sizeof(gpu::SharedModel), PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
    auto* shared = is_new ? new (memory) gpu::SharedModel : static_cast<gpu::SharedModel*>(memory);
    ::flock(file.get(), LOCK_UN);
    return shared;
  }();
  return *model;
}

/// The streams of processes that have ended are free again.
FakeStream* create_stream(Context& context) {
  get_model().at(gpu::now(), [](detail::GpuModel& device) {
    for (std::size_t stream = 0; stream < detail::GpuModel::kMaxStreamCount; ++stream) {
      const auto process = static_cast<pid_t>(device.get_context(stream) / kMaxContextCount);
      if (process != 0 && ::kill(process, 0) != 0 && errno == ESRCH) device.abort_stream(stream);
    }
  });
  auto* stream = new FakeStream{&context, {get_model(), context.id}};
  stream->previous = context.last_stream.exchange(stream);
  return stream;
}

extern "C" {

/// Stands for the kernel module. The driver calls it through its PLT, as the real one calls libc's.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of libc are reserved.
int ioctl(int descriptor, unsigned long request, ...) noexcept {
  std::va_list list;
  va_start(list, request);
  void* argument = va_arg(list, void*);
  va_end(list);
  if (_IOC_TYPE(request) != gpu::rm::kIoctlType)
    return static_cast<int>(::syscall(SYS_ioctl, descriptor, request, argument));
  if (request == gpu::rm::kControlRequest)
    return control_channel_group(*static_cast<gpu::rm::ControlParameters*>(argument));
  slice_microseconds.at(static_cast<gpu::rm::AllocationParameters*>(argument)->handle) =
      detail::GpuModel::Costs{}.slice / std::chrono::microseconds{1};
  return 0;
}

Result cuInit(U /*flags*/) { return get_device_files().empty() ? kNoDevice : kSuccess; }
Result cuGetErrorString(Result result, const char** text) {
  return set_output(text, result == kNoDevice ? "no CUDA-capable device is detected" : "failed");
}
Result cuDeviceGet(int* device, int number) { return set_output(device, number); }
Result cuDeviceGetCount(int* count) { return set_output(count, static_cast<int>(get_device_files().size())); }
Result cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  return set_output(value, attribute == gpu::cuda::kMpsEnabled && !has_quirk("mps") ? 0 : 1024);
}
Result cuDeviceGetName(char* name, int size, int /*device*/) {
  std::strncpy(name, "simulated, behind a fake driver", static_cast<std::size_t>(size));
  return kSuccess;
}
Result cuDeviceGetUuid_v2(gpu::cuda::Uuid* uuid, int device) {
  const std::size_t hash = std::hash<std::string>{}(get_device_files().at(static_cast<std::size_t>(device)));
  return set_output(uuid, std::bit_cast<gpu::cuda::Uuid>(std::array<std::size_t, 2>{hash}));
}

Result cuDevicePrimaryCtxRetain(Context** context, int /*device*/) {
  return set_output(context, get_primary_context());
}
Result cuDevicePrimaryCtxSetFlags_v2(int /*device*/, U flags) {
  get_primary_context()->sleeps = flags == gpu::cuda::kContextBlockingSync;
  return kSuccess;
}
Result cuCtxGetCurrent(Context** context) { return set_output(context, current_context); }
Result cuCtxSetCurrent(Context* context) {
  if (context != nullptr) context->require_alive();
  return set_output(&current_context, context);
}
Result cuCtxCreate_v2(Context** context, U /*flags*/, int /*device*/) {
  return cuCtxSetCurrent(*context = create_context());
}
Result cuCtxDestroy_v2(Context* context) {
  context->require_alive();
  context->is_destroyed = true;
  return context == current_context ? cuCtxSetCurrent(nullptr) : kSuccess;
}
Result cuCtxDetach(Context* context) {
  return context == current_context ? cuCtxDestroy_v2(context) : kInvalidContext;
}

Result cuGreenCtxCreate(Context** context, Handle /*resources*/, int /*device*/, U /*flags*/) {
  return set_output(context, create_context());
}
Result cuGreenCtxStreamCreate(FakeStream** stream, Context* context, U /*flags*/, int /*priority*/) {
  return set_output(stream, create_stream(*context));
}
Result cuGreenCtxDestroy(Context* context) { return cuCtxDestroy_v2(context); }

}  // extern "C"
}  // namespace takt::fake_cuda
