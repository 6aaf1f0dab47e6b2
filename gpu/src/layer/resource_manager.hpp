#pragma once

#include <sys/ioctl.h>

#include <cstdint>

/// Requests on /dev/nvidiactl, as NVIDIA's open-gpu-kernel-modules declares them in nvos.h and ctrla06c.h.
namespace takt::gpu::rm {

/// The start of NVOS21_PARAMETERS and of NVOS64_PARAMETERS.
struct AllocationParameters {
  std::uint32_t client;
  std::uint32_t parent;
  std::uint32_t handle;
  std::uint32_t object_class;
};

/// NVOS54_PARAMETERS.
struct ControlParameters {
  std::uint32_t client;
  std::uint32_t handle;
  std::uint32_t command;
  std::uint32_t flags;
  void* data;
  std::uint32_t data_size;
  std::uint32_t status = 0;
};

inline constexpr unsigned kIoctlType = 'F';
inline constexpr unsigned kAllocateNumber = 0x2b;
inline constexpr unsigned long kControlRequest = _IOWR(kIoctlType, 0x2a, ControlParameters);
inline constexpr std::uint32_t kChannelGroupClass = 0xa06c;

/// The data of both is a 64-bit count of microseconds.
inline constexpr std::uint32_t kSetTimeSlice = 0xa06c0103;
inline constexpr std::uint32_t kGetTimeSlice = 0xa06c0104;

}  // namespace takt::gpu::rm
