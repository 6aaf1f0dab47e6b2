#pragma once

#include <takt/detail/gpu_model.hpp>

#include "device/device.hpp"
#include "device/inheriting_mutex.hpp"

namespace takt::gpu {

/// The model, for several threads or, in shared memory, processes.
class SharedModel {
 public:
  template <class Action>
  auto at(Duration time, Action action) {
    const std::scoped_lock guard{mutex_};
    model_.advance(time);
    return action(model_);
  }

 private:
  InheritingMutex mutex_;
  detail::GpuModel model_{{}};
};

/// One of the model's streams, whichever stream it is told.
class SimulatedStream final : public DeviceStream, public GpuEventPool {
 public:
  /// With a `clock` it is in simulated time, and nothing may wait. Throws if the model has no stream left.
  SimulatedStream(SharedModel& model, std::int64_t context, const Duration* clock = nullptr);
  ~SimulatedStream() override;

  [[nodiscard]] Stream stream() const override { return nullptr; }
  GpuEventPool& get_event_pool() override { return *this; }
  void enter() override {}
  void occupy(Duration length) override { submit(std::max(length, 1ns)); }
  void await(GpuEvent event) override;

  GpuEvent record_event(Stream /*stream*/, EventKind kind) noexcept override {
    return {this, submit(0ns), kind};
  }
  void release_event(GpuEvent /*event*/) noexcept override {}
  bool is_complete(GpuEvent event) noexcept override;
  std::optional<Duration> get_elapsed_time(GpuEvent from, GpuEvent to) noexcept override;

  /// Returns the command's number. As in CUDA, it waits while the queue is full.
  std::uint64_t submit(Duration length,
                       detail::GpuModel::Kind kind = detail::GpuModel::Kind::kernel) noexcept;

  /// Empty if it is complete.
  std::optional<Duration> find_earliest_end(GpuEvent event) noexcept;
  [[nodiscard]] std::size_t get_index() const { return index_; }

 private:
  [[nodiscard]] Duration get_time() const { return clock_ != nullptr ? *clock_ : now(); }

  SharedModel& model_;
  const Duration* clock_;
  std::size_t index_ = 0;
};

class SimulatedDevice final : public Device {
 public:
  SimulatedDevice();

  [[nodiscard]] const DeviceInfo& identity() const override { return identity_; }
  std::unique_ptr<DeviceStream> create_stream(bool /*is_urgent*/) override {
    return std::make_unique<SimulatedStream>(model, 0);
  }

  SharedModel model;

 private:
  DeviceInfo identity_;
};

}  // namespace takt::gpu
