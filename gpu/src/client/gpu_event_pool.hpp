#pragma once

#include <cstdint>

#include <takt/time.hpp>

#include "protocol/protocol.hpp"

struct CUstream_st;

namespace takt::gpu {

using Stream = CUstream_st*;

/// An event that only marks completion costs the device less than one with a timestamp.
enum class EventKind { completion, timestamp };

/// A point in a stream.
struct GpuEvent {
  void* handle = nullptr;  ///< Null if it could not be recorded.
  std::uintptr_t device_data = 0;
  EventKind kind = EventKind::completion;

  explicit operator bool() const { return handle != nullptr; }
};

constexpr std::uint64_t combine_hash(std::uint64_t hash, std::uint64_t value) {
  return (std::rotl(hash, 23) ^ value) * 0xff51afd7ed558ccdU;
}

enum class RequestKind {
  device_work,  ///< A kernel, graph, memset, or copy within the device.
  host_copy,    ///< It runs on a copy engine, beside kernels.
  host_wait,    ///< It blocks its stream until the host or another program acts.
};

/// A call that is about to put a command in a stream.
struct Request {
  std::uint64_t key = 0;  ///< The same for requests that should take equally long, whatever their arguments.
  Stream stream = nullptr;
  std::uintptr_t stream_id = 0;  ///< Unlike `stream`, it tells the default streams of two threads apart.
  RequestKind kind = RequestKind::device_work;
  const char* call = "";
  void* kernel = nullptr;
  void** parameters = nullptr;  ///< As for cuLaunchKernel.
  void** extra = nullptr;
  std::uint64_t variant = 0;  ///< If not zero, it stands for the arguments.
  bool is_synchronous = false;
};

/// How a client follows its work on a device. One thread at a time may use it.
class GpuEventPool {
 public:
  GpuEventPool() = default;
  GpuEventPool(const GpuEventPool&) = delete;
  GpuEventPool& operator=(const GpuEventPool&) = delete;
  virtual ~GpuEventPool() = default;

  virtual GpuEvent record_event(Stream stream, EventKind kind) noexcept = 0;
  virtual void release_event(GpuEvent event) noexcept = 0;

  /// Also true if the device has failed.
  virtual bool is_complete(GpuEvent event) noexcept = 0;
  virtual std::optional<Duration> get_elapsed_time(GpuEvent from, GpuEvent to) noexcept = 0;
  virtual KernelName get_kernel_name(const Request& request) noexcept { return KernelName::of(request.call); }

  /// A context is about to be destroyed, and its events with it.
  virtual void destroy_spare_events() noexcept {}

  /// Zero if they are not known.
  virtual std::uint64_t hash_arguments(const Request& /*request*/) noexcept { return 0; }
};

}  // namespace takt::gpu
