#include <dlfcn.h>
#include <fmt/ranges.h>

#include <charconv>
#include <span>

#include "client/cuda.hpp"
#include "device/device.hpp"
#include "device/layer_directory.hpp"
#include "device/occupy_kernel.hpp"
#include "protocol/socket_directory.hpp"

namespace takt::gpu {

namespace {

void* load_driver(bool intercept) {
  void* library = ::dlopen("libcuda.so.1", RTLD_NOW | RTLD_NOLOAD);
  if (library == nullptr && intercept) {
    const LayerDirectory directory;
    library = ::dlopen((directory.get_path() / "libcuda.so.1").c_str(), RTLD_NOW);
  } else if (library == nullptr) {
    library = ::dlopen("libcuda.so.1", RTLD_NOW);
  }
  if (library == nullptr) {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): glibc keeps the message for each thread.
    throw Error{Error::Kind::machine, fmt::format("cannot load NVIDIA's driver: {}", ::dlerror())};
  }
  return library;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(int number, bool intercept) : driver{load_driver(intercept)} {
    check(driver.cuInit(0), "start");
    int count = 0;
    check(driver.cuDeviceGetCount(&count), "count the GPUs");
    if (number >= count)
      throw Error{Error::Kind::machine, fmt::format("there is no GPU {}; CUDA sees {}", number, count)};
    check(driver.cuDeviceGet(&device_, number), "open the GPU");
    FixedString<256> name;
    check(driver.cuDeviceGetName(name.bytes.data(), 255, device_), "name the GPU");
    cuda::Uuid uuid{};
    check(driver.cuDeviceGetUuid_v2(&uuid, device_), "identify the GPU");
    const auto part = [&](std::size_t from, std::size_t length) {
      return fmt::format("{:02x}", fmt::join(std::span{uuid}.subspan(from, length), ""));
    };
    const std::string identifier =
        fmt::format("GPU-{}-{}-{}-{}-{}", part(0, 4), part(4, 2), part(6, 2), part(8, 2), part(10, 6));
    identity_ = {name.get(),
                 identifier,
                 get_socket_directory() / identifier,
                 static_cast<std::size_t>(number),
                 static_cast<std::size_t>(count),
                 has_attribute(cuda::kComputePreemptionSupported) && !has_attribute(cuda::kMpsEnabled)};
    if (driver.cuGetProcAddress(layer::kInterfaceName, &layer_, 11030, 0) != cuda::kSuccess) layer_ = nullptr;
  }

  ~CudaDevice() override {
    if (module_ != nullptr) driver.cuModuleUnload(module_);
  }

  [[nodiscard]] const DeviceInfo& identity() const override { return identity_; }
  [[nodiscard]] const layer::Interface* layer() const override {
    return static_cast<const layer::Interface*>(layer_);
  }
  std::unique_ptr<DeviceStream> create_stream(bool is_urgent) override;

  void check(cuda::Result result, const char* action) const {
    if (result == cuda::kSuccess) return;
    const char* cause = nullptr;
    driver.cuGetErrorString(result, &cause);
    throw Error{Error::Kind::machine, fmt::format("CUDA cannot {}: {} ({})", action,
                                                  cause != nullptr ? cause : "unknown error", result)};
  }

  void enter() const { check(driver.cuCtxSetCurrent(context_), "use the GPU on this thread"); }

  void occupy(Stream stream, Duration length) const {
    std::array<void*, 1> arguments{&length};
    check(driver.cuLaunchKernel(kernel_, blocks_, 1, 1, kBlock, 1, 1, 0, stream, arguments.data(), nullptr),
          "launch a kernel");
  }

  const cuda::Driver driver;

 private:
  static constexpr unsigned kBlock = 512;

  /// A driver that is too old for an attribute fails, and leaves it zero.
  [[nodiscard]] bool has_attribute(int attribute) const {
    int value = 0;
    driver.cuDeviceGetAttribute(&value, attribute, device_);
    return value != 0;
  }

  /// The context is never released: the program's own use of it may go on.
  void make_context() {
    check(driver.cuDevicePrimaryCtxSetFlags_v2(device_, cuda::kContextBlockingSync), "make waiting sleep");
    check(driver.cuDevicePrimaryCtxRetain(&context_, device_), "make a context");
    enter();
    check(driver.cuModuleLoadData(&module_, kOccupyKernel), "load a kernel");
    check(driver.cuModuleGetFunction(&kernel_, module_, "takt_occupy"), "load a kernel");
    int processors = 0;
    int threads = 0;
    check(driver.cuDeviceGetAttribute(&processors, cuda::kMultiprocessors, device_), "size a kernel");
    check(driver.cuDeviceGetAttribute(&threads, cuda::kThreadsPerMultiprocessor, device_), "size a kernel");
    blocks_ = static_cast<unsigned>(processors) * (static_cast<unsigned>(threads) / kBlock);
  }

  int device_ = 0;
  DeviceInfo identity_;
  void* layer_ = nullptr;
  cuda::Handle context_ = nullptr;
  cuda::Handle module_ = nullptr;
  cuda::Handle kernel_ = nullptr;
  unsigned blocks_ = 1;
};

class CudaStream final : public DeviceStream {
 public:
  /// CUDA clamps a priority to its range, in which lower is sooner.
  CudaStream(const CudaDevice& device, bool is_urgent)
      : device_{device}, events_{device.driver, cuda::kEventBlockingSync} {
    device_.enter();
    device_.check(
        device_.driver.cuStreamCreateWithPriority(&stream_, cuda::kStreamNonBlocking, is_urgent ? -100 : 0),
        "make a stream");
  }
  ~CudaStream() override { device_.driver.cuStreamDestroy_v2(stream_); }

  [[nodiscard]] Stream stream() const override { return stream_; }
  GpuEventPool& get_event_pool() override { return events_; }
  void enter() override {
    device_.enter();
    // So that a request finds its two events ready.
    for (const GpuEvent event : {events_.record_event(stream_, EventKind::timestamp),
                                 events_.record_event(stream_, EventKind::timestamp)})
      events_.release_event(event);
  }
  void occupy(Duration length) override { device_.occupy(stream_, length); }

  void await(GpuEvent event) override {
    const cuda::RelaxedCaptureScope relaxed{device_.driver};
    device_.check(device_.driver.cuEventSynchronize(event.handle), "finish a request");
  }

 private:
  const CudaDevice& device_;
  cuda::CudaEventPool events_;
  Stream stream_ = nullptr;
};

std::unique_ptr<DeviceStream> CudaDevice::create_stream(bool is_urgent) {
  if (context_ == nullptr) make_context();
  return std::make_unique<CudaStream>(*this, is_urgent);
}

}  // namespace

std::unique_ptr<Device> open_cuda(const std::string& which, bool intercept) {
  int number = -1;
  if (std::from_chars(which.data(), which.data() + which.size(), number).ptr != which.data() + which.size() ||
      number < 0)
    throw Error{Error::Kind::input, fmt::format("\"{}\" is not a GPU's number, such as 0", which)};
  return std::make_unique<CudaDevice>(number, intercept);
}

}  // namespace takt::gpu
