// Device memory, and moving it to the host.

#include <fcntl.h>

#include <thread>

#include "driver.hpp"
#include "layer/calls.hpp"

namespace takt::fake_cuda {
namespace {

/// Only whole gibibytes count. Each is a byte of a file that a process locks, so that it is free when that
/// ends.
constexpr std::size_t kDeviceGibibytes = 8;
unsigned held_gibibyte_mask = 0;
std::size_t checkpointed_gibibytes = 0;

/// An address has this tag in its upper bits, then a serial number, and then the allocation's gibibytes.
constexpr std::uint64_t kAddressTag = 0x71;

std::size_t count_held_gibibytes() { return static_cast<std::size_t>(std::popcount(held_gibibyte_mask)); }

Result hold_memory(std::size_t gibibytes) {
  static const int file =
      ::open((get_device_files().at(0) + ".memory").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  const std::size_t before = count_held_gibibytes();
  for (unsigned byte = 0; byte < kDeviceGibibytes && count_held_gibibytes() != gibibytes; ++byte) {
    struct flock range{};
    range.l_type = count_held_gibibytes() < gibibytes ? F_WRLCK : F_UNLCK;
    range.l_start = byte;
    range.l_len = 1;
    if (::fcntl(file, F_SETLK, &range) == 0)
      held_gibibyte_mask =
          range.l_type == F_WRLCK ? held_gibibyte_mask | 1U << byte : held_gibibyte_mask & ~(1U << byte);
  }
  if (count_held_gibibytes() == gibibytes) return kSuccess;
  hold_memory(before);
  return gpu::cuda::kOutOfMemory;
}

std::uint64_t make_address(std::size_t gibibytes) {
  static std::atomic<std::uint64_t> serial_number{0};
  return kAddressTag << 40U | serial_number++ % 4096 << 28U | gibibytes;
}

}  // namespace

bool is_device_address(std::uint64_t address) { return address >> 40U == kAddressTag; }

extern "C" {

Result cuMemAlloc_v2(std::uint64_t* address, std::size_t size) {
  if (current_context == nullptr) return kInvalidContext;
  const Result result = size >> 30U == 0 ? kSuccess : hold_memory(count_held_gibibytes() + (size >> 30U));
  return result == kSuccess ? set_output(address, make_address(size >> 30U)) : result;
}
Result cuMemFree_v2(std::uint64_t address) {
  return is_device_address(address) ? hold_memory(count_held_gibibytes() - address % 16) : kInvalidValue;
}
Result cuMemHostAlloc(void** address, std::size_t size, U /*flags*/) {
  return set_output(address, create_permanent<std::vector<char>>(std::vector<char>(size))->data());
}
Result cuPointerGetAttribute(U* type, int attribute, std::uint64_t address) {
  return attribute == gpu::cuda::kPointerMemoryType && is_device_address(address) ? set_output(type, 2)
                                                                                  : kInvalidValue;
}
/// A test can have it report less, which shortens the layer's checkpoint timeout.
Result cuDeviceTotalMem_v2(std::size_t* total, int /*device*/) {
  const char* reported = ::secure_getenv("TAKT_FAKE_GIBIBYTES");
  return set_output(total, (reported != nullptr ? std::stoul(reported) : kDeviceGibibytes) << 30U);
}
Result cuMemGetInfo_v2(std::size_t* free, std::size_t* total) {
  *free = (kDeviceGibibytes - count_held_gibibytes()) << 30U;
  return cuDeviceTotalMem_v2(total, 0);
}

/// A handle points at its size, which is zero once it is released.
Result cuMemCreate(std::size_t** handle, std::size_t size, const gpu::layer::AllocationProperties* properties,
                   std::uint64_t /*flags*/) {
  constexpr std::size_t kGranularity = std::size_t{2} << 20U;
  if (properties == nullptr || size == 0 || size % kGranularity != 0) return kInvalidValue;
  return set_output(handle, create_permanent<std::size_t>(size));
}
Result cuMemRelease(std::size_t* handle) { return std::exchange(*handle, 0) != 0 ? kSuccess : kInvalidValue; }
Result cuMemAddressReserve(std::uint64_t* address, std::size_t /*size*/, std::size_t /*alignment*/,
                           std::uint64_t /*hint*/, std::uint64_t /*flags*/) {
  return set_output(address, make_address(0));
}
Result cuMemMap(std::uint64_t address, std::size_t size, std::size_t offset, const std::size_t* handle,
                std::uint64_t /*flags*/) {
  return is_device_address(address) && offset == 0 && size == *handle ? kSuccess : kInvalidValue;
}
Result cuMemUnmap(std::uint64_t address, std::size_t /*size*/) {
  return is_device_address(address) ? kSuccess : kInvalidValue;
}

Result cuCheckpointProcessLock(int /*process*/, Handle /*arguments*/) {
  return is_locked_for_checkpoint.exchange(true) ? kInvalidValue : kSuccess;
}
Result cuCheckpointProcessCheckpoint(int /*process*/, Handle /*arguments*/) {
  if (has_quirk("hung-checkpoint")) std::this_thread::sleep_for(std::chrono::hours{1});
  checkpointed_gibibytes = count_held_gibibytes();
  return has_quirk("no-checkpoint") ? gpu::cuda::kNotSupported : hold_memory(0);
}
Result cuCheckpointProcessRestore(int /*process*/, Handle /*arguments*/) {
  return has_quirk("failing-restore") ? kInvalidValue : hold_memory(checkpointed_gibibytes);
}
Result cuCheckpointProcessUnlock(int /*process*/, Handle /*arguments*/) {
  return is_locked_for_checkpoint.exchange(false) ? kSuccess : kInvalidValue;
}

}  // extern "C"
}  // namespace takt::fake_cuda
