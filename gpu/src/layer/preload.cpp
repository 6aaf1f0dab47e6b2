// `takt gpu run` preloads this library. LD_LIBRARY_PATH does not reach a program that loads the driver by
// absolute path or through DT_RPATH, which would then run outside the arbiter without anyone noticing.

#include <dlfcn.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <cstring>

namespace {

constexpr int kNotPermitted = 800;
constexpr const char* kLayerName = "libcuda.so.1";

/// The layer is in the directory of this library.
const char* get_layer_path() {
  static const auto path = [] {
    std::array<char, PATH_MAX> text{};
    Dl_info self{};
    ::dladdr(&kNotPermitted, &self);
    const auto length = static_cast<int>(std::strrchr(self.dli_fname, '/') - self.dli_fname);
    static_cast<void>(std::snprintf(text.data(), text.size(), "%.*s/%s", length, self.dli_fname, kLayerName));
    return text;
  }();
  return path.data();
}

bool is_driver_path(const char* path) {
  const char* slash = std::strrchr(path, '/');
  const char* name = slash != nullptr ? slash + 1 : path;
  return std::strcmp(name, "libcuda.so") == 0 || std::strncmp(name, "libcuda.so.", 11) == 0;
}

void* (*get_next_dlopen())(const char*, int) {
  static const auto next = reinterpret_cast<void* (*)(const char*, int)>(::dlsym(RTLD_NEXT, "dlopen"));
  return next;
}

}  // namespace

extern "C" {

/// This must compile to a tail call: glibc takes the return address for the caller, whose RUNPATH it
/// searches.
[[gnu::visibility("default")]] void* dlopen(const char* file, int mode) noexcept {
  return get_next_dlopen()(file != nullptr && is_driver_path(file) ? get_layer_path() : file, mode);
}

/// Code that is linked against the driver comes here. If DT_RPATH has bound it to the driver itself, it is
/// too late to put the layer in between.
[[gnu::visibility("default")]] int cuInit(unsigned flags) {
  void* layer = get_next_dlopen()(get_layer_path(), RTLD_NOW);
  void* loaded_first = get_next_dlopen()(kLayerName, RTLD_NOW | RTLD_NOLOAD);
  if (layer != nullptr && layer == loaded_first)
    return reinterpret_cast<int (*)(unsigned)>(::dlsym(layer, "cuInit"))(flags);
  static_cast<void>(
      std::fprintf(stderr,
                   "takt: %s is linked to libcuda.so.1 through DT_RPATH, so its GPU work cannot be "
                   "scheduled; link it with -Wl,--enable-new-dtags, or remove that path\n",
                   program_invocation_short_name));
  return kNotPermitted;
}

/// AddressSanitizer otherwise refuses to start behind a preloaded library.
[[gnu::visibility("default")]] const char* __asan_default_options() { return "verify_asan_link_order=0"; }

}  // extern "C"
