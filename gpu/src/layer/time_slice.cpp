#include "layer/time_slice.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include <cstring>
#include <mutex>

#include "layer/process.hpp"
#include "layer/resource_manager.hpp"

namespace takt::gpu::layer {
namespace {

struct ChannelGroup {
  int descriptor;
  std::uint32_t client;
  std::uint32_t handle;
  std::optional<std::uint64_t> driver_microseconds{};  ///< While it is shortened.
};

struct ChannelGroups {
  std::mutex mutex;
  std::vector<ChannelGroup> groups;
};

/// Never destroyed, since the driver makes requests while the program exits.
ChannelGroups& get_channel_groups() {
  static ChannelGroups& groups = *new ChannelGroups;
  return groups;
}

int (*driver_ioctl)(int, unsigned long, ...) = nullptr;
std::atomic<bool> has_new_group{false};
std::atomic<bool> are_slices_short{false};

bool control_group(const ChannelGroup& group, std::uint32_t command, std::uint64_t& microseconds) {
  rm::ControlParameters parameters{group.client,  group.handle,       command, 0,
                                   &microseconds, sizeof microseconds};
  return driver_ioctl(group.descriptor, rm::kControlRequest, &parameters) == 0 && parameters.status == 0;
}

/// The driver's requests come here. Its handles are known to nobody else.
int observe_ioctl(int descriptor, unsigned long request, void* argument) {
  const int result = driver_ioctl(descriptor, request, argument);
  if (result != 0 || _IOC_TYPE(request) != rm::kIoctlType || _IOC_NR(request) != rm::kAllocateNumber)
    return result;
  const auto& allocation = *static_cast<const rm::AllocationParameters*>(argument);
  if (allocation.object_class != rm::kChannelGroupClass) return result;
  const std::scoped_lock guard{get_channel_groups().mutex};
  std::erase_if(get_channel_groups().groups, [&](const ChannelGroup& group) {
    return group.client == allocation.client && group.handle == allocation.handle;
  });
  get_channel_groups().groups.push_back({descriptor, allocation.client, allocation.handle});
  has_new_group = true;
  return result;
}

/// The entry of the driver's global offset table through which it calls `name`.
void** find_import(const link_map& library, const char* name) {
  std::array<std::uintptr_t, DT_NUM> values{};
  for (const ElfW(Dyn)* entry = library.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag < DT_NUM) values[static_cast<std::size_t>(entry->d_tag)] = entry->d_un.d_ptr;
  }
  const auto* symbols = std::bit_cast<const ElfW(Sym)*>(values[DT_SYMTAB]);
  const auto* names = std::bit_cast<const char*>(values[DT_STRTAB]);
  for (const ElfW(Rela) & relocation : std::span{std::bit_cast<const ElfW(Rela)*>(values[DT_JMPREL]),
                                                 values[DT_PLTRELSZ] / sizeof(ElfW(Rela))}) {
    if (std::strcmp(names + symbols[ELF64_R_SYM(relocation.r_info)].st_name, name) == 0)
      return std::bit_cast<void**>(library.l_addr + relocation.r_offset);
  }
  return nullptr;
}

/// The layer is not first in the driver's lookup scope, so exporting `ioctl` would not reach it.
[[gnu::constructor]] void observe_driver_requests() {
  link_map* library = nullptr;
  driver_ioctl = reinterpret_cast<decltype(driver_ioctl)>(::dlsym(real_library(), "ioctl"));
  void** const entry = ::dlinfo(real_library(), RTLD_DI_LINKMAP, static_cast<void*>(&library)) == 0
                           ? find_import(*library, "ioctl")
                           : nullptr;
  const auto page_size = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  void* const page = std::bit_cast<void*>(std::bit_cast<std::uintptr_t>(entry) / page_size * page_size);
  if (entry != nullptr && driver_ioctl != nullptr && ::mprotect(page, page_size, PROT_READ | PROT_WRITE) == 0)
    *entry = reinterpret_cast<void*>(observe_ioctl);
}

}  // namespace

bool can_set_time_slice() noexcept {
  const std::scoped_lock guard{get_channel_groups().mutex};
  return std::ranges::any_of(get_channel_groups().groups, [](const ChannelGroup& group) {
    std::uint64_t microseconds = 0;
    return control_group(group, rm::kGetTimeSlice, microseconds) &&
           control_group(group, rm::kSetTimeSlice, microseconds);
  });
}

void update_time_slices(bool is_short) noexcept {
  if (are_slices_short.load(std::memory_order_relaxed) == is_short &&
      !has_new_group.load(std::memory_order_relaxed))
    return;
  const std::scoped_lock guard{get_channel_groups().mutex};
  has_new_group = false;
  are_slices_short = is_short;
  // A request fails for a group that has been freed.
  std::erase_if(get_channel_groups().groups, [&](ChannelGroup& group) {
    if (group.driver_microseconds.has_value() == is_short) return false;
    std::uint64_t microseconds = group.driver_microseconds.value_or(kShortTimeSlice / 1us);
    group.driver_microseconds.reset();
    return (is_short && !control_group(group, rm::kGetTimeSlice, group.driver_microseconds.emplace())) ||
           !control_group(group, rm::kSetTimeSlice, microseconds);
  });
}

}  // namespace takt::gpu::layer
