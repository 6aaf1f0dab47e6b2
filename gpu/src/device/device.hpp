#pragma once

#include <memory>

#include "layer/interface.hpp"

namespace takt::gpu {

/// A stream of takt's own. One thread at a time may use it.
class DeviceStream {
 public:
  DeviceStream() = default;
  DeviceStream(const DeviceStream&) = delete;
  DeviceStream& operator=(const DeviceStream&) = delete;
  virtual ~DeviceStream() = default;

  [[nodiscard]] virtual Stream stream() const = 0;
  virtual GpuEventPool& get_event_pool() = 0;

  /// Readies the calling thread.
  virtual void enter() = 0;

  /// Launches a kernel that keeps the whole device busy for that long.
  virtual void occupy(Duration length) = 0;

  /// Sleeps until `event` is complete. Throws if the device has failed.
  virtual void await(GpuEvent event) = 0;
};

struct DeviceInfo {
  std::string name{};
  std::string uuid{};
  std::string address{};  ///< Of its arbiter.
  std::size_t index = 0;  ///< CUDA's number for it.
  std::size_t device_count = 1;
  bool is_preemptible = true;  ///< A time slice's end interrupts another process's kernel.
};

class Device {
 public:
  Device() = default;
  Device(const Device&) = delete;
  Device& operator=(const Device&) = delete;
  virtual ~Device() = default;

  [[nodiscard]] virtual const DeviceInfo& identity() const = 0;

  /// An urgent one goes first where the device can tell. A queue must not outlive the device.
  virtual std::unique_ptr<DeviceStream> create_stream(bool is_urgent) = 0;

  /// Null unless takt's layer is in front of the driver.
  [[nodiscard]] virtual const layer::Interface* layer() const { return nullptr; }
};

inline constexpr std::string_view kSimulated = "simulated";

/// `which` is CUDA's number for it. It makes no context until a queue is wanted. Throws if there is no such
/// device.
std::unique_ptr<Device> open_cuda(const std::string& which, bool intercept);

}  // namespace takt::gpu
