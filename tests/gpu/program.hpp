#pragma once

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstdlib>
#include <stdexcept>
#include <string>

#include <takt/time.hpp>

#include "device/occupy_kernel.hpp"

namespace takt::test {

/// Uses CUDA as its runtime does, through cuGetProcAddress, and knows nothing of takt's layer.
class CudaProgram {
 public:
  using Handle = void*;

  explicit CudaProgram(bool per_thread = false) : flags_{per_thread ? 2U : 1U} {
    if (find_ == nullptr) throw std::runtime_error{"there is no CUDA driver"};
    must("cuDriverGetVersion", &version_);
    must("cuInit", 0);
    must("cuDevicePrimaryCtxRetain", &context_, 0);
    enter();
    Handle module = nullptr;
    must("cuModuleLoadData", &module, gpu::kOccupyKernel);
    must("cuModuleGetFunction", &kernel, module, "takt_occupy");
    int processors = 0;
    int threads = 0;
    must("cuDeviceGetAttribute", &processors, 16, 0);
    must("cuDeviceGetAttribute", &threads, 39, 0);
    blocks = static_cast<unsigned>(processors * (threads / 512));
    launch_ = reinterpret_cast<Launch>(find("cuLaunchKernel"));
  }

  /// The calls are those of CUDA 12.8, or of the driver if that is older. cuCtxCreate is that of 11.3.
  [[nodiscard]] void* find(const char* name) const {
    void* function = nullptr;
    find_(name, &function, std::string_view{name} == "cuCtxCreate" ? 11030 : std::min(version_, 12080),
          flags_);
    if (function == nullptr) throw std::runtime_error{std::string{"the driver has no "} + name};
    return function;
  }

  template <class... Arguments>
  int call(const char* name, Arguments... arguments) const {
    return reinterpret_cast<int (*)(Arguments...)>(find(name))(arguments...);
  }

  template <class... Arguments>
  void must(const char* name, Arguments... arguments) const {
    if (const int result = call(name, arguments...); result != 0)
      throw std::runtime_error{name + (" gave " + std::to_string(result))};
  }

  void enter() const { must("cuCtxSetCurrent", context_); }

  [[nodiscard]] Handle make_stream(bool is_urgent = false) const {
    Handle stream = nullptr;
    must("cuStreamCreateWithPriority", &stream, 1U, is_urgent ? -100 : 0);
    return stream;
  }

  /// `kind` is how many blocks fewer than fill the device the grid has.
  void launch(Handle stream, Duration length, unsigned kind = 0) const {
    void* parameter = &length;
    if (launch_(kernel, blocks - kind, 1, 1, 512, 1, 1, 0, stream, &parameter, nullptr) != 0)
      throw std::runtime_error{"a launch failed"};
  }

  /// An executable graph of `count` kernels, or with `instance` an update of that.
  Handle capture_graph(Handle stream, int count, Duration length, Handle instance = nullptr) const {
    must("cuStreamBeginCapture", stream, 0);
    for (int i = 0; i < count; ++i) launch(stream, length);
    Handle graph = nullptr;
    must("cuStreamEndCapture", stream, &graph);
    std::array<Handle, 3> update_result{};
    if (instance != nullptr) must("cuGraphExecUpdate", instance, graph, update_result.data());
    if (instance == nullptr) must("cuGraphInstantiateWithFlags", &instance, graph, std::uint64_t{0});
    return instance;
  }

  void await(Handle stream) const { must("cuStreamSynchronize", stream); }

  void* const library = ::dlopen(get_driver_name(), RTLD_NOW);
  Handle kernel = nullptr;
  unsigned blocks = 1;

 private:
  static const char* get_driver_name() {
    const char* path = ::secure_getenv("CUDA_DRIVER_PATH");
    return path != nullptr ? path : "libcuda.so.1";
  }

  using Find = int (*)(const char*, void**, int, std::uint64_t);
  using Launch = int (*)(Handle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, Handle,
                         void**, void**);

  Find find_ = library != nullptr ? reinterpret_cast<Find>(::dlsym(library, "cuGetProcAddress")) : nullptr;
  std::uint64_t flags_;
  int version_ = 11030;
  Handle context_ = nullptr;
  Launch launch_ = nullptr;
};

}  // namespace takt::test
