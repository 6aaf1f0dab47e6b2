// cuGetProcAddress. The versions are those of the toolkit's cudaTypedefs.h.

#include <dlfcn.h>

#include <map>

#include "driver.hpp"

namespace takt::fake_cuda {
namespace {

constexpr int kDriverVersion = 12080;

/// The version of CUDA that brought a symbol, where that was after 4.0.
int get_first_version(const std::string& symbol) {
  static const auto& versions = *create_permanent<std::map<std::string, int>>(
      std::map<std::string, int>{{"cuStreamBeginCapture_v2", 10010},
                                 {"cuDevicePrimaryCtxSetFlags_v2", 11000},
                                 {"cuDeviceGetUuid_v2", 11040},
                                 {"cuGraphInstantiateWithFlags", 11040},
                                 {"cuLaunchKernelEx", 11060},
                                 {"cuStreamWaitValue32_v2", 11070},
                                 {"cuGetProcAddress_v2", 12000},
                                 {"cuGraphExecUpdate_v2", 12000},
                                 {"cuFuncGetName", 12030},
                                 {"cuFuncGetParamInfo", 12040},
                                 {"cuGreenCtxCreate", 12040},
                                 {"cuGreenCtxDestroy", 12040},
                                 {"cuGreenCtxStreamCreate", 12050},
                                 {"cuMemcpyBatchAsync", 12080}});
  const auto found = versions.find(symbol);
  return found != versions.end() ? found->second : 4000;
}

}  // namespace

extern "C" {

Result cuDriverGetVersion(int* version) { return set_output(version, kDriverVersion); }

/// No layer knows of it.
Result cuFromTheFuture(int* answer) { return set_output(answer, 42); }

Result cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
  if (version > kDriverVersion) return kInvalidValue;
  Dl_info self{};
  ::dladdr(&kDriverVersion, &self);
  static void* const library = ::dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD);
  const std::array suffixes{"_ptsz", "_ptds", ""};
  for (const std::string& symbol : {name + std::string{"_v2"}, std::string{name}}) {
    for (const char* suffix : std::span{suffixes}.subspan((flags & 2U) != 0 ? 0 : 2)) {
      *function =
          version >= get_first_version(symbol) ? ::dlsym(library, (symbol + suffix).c_str()) : nullptr;
      if (*function != nullptr) return kSuccess;
    }
  }
  return kNotFound;
}

/// Unlike the first version, it succeeds for a name that it does not have.
Result cuGetProcAddress_v2(const char* name, void** function, int version, std::uint64_t flags, int* status) {
  const Result result = cuGetProcAddress(name, function, version, flags);
  if (status != nullptr) *status = result == kSuccess ? 0 : 1;
  return result == kNotFound ? kSuccess : result;
}

}  // extern "C"
}  // namespace takt::fake_cuda
