#include "device/simulated.hpp"

#include <random>

namespace takt::gpu {

SimulatedStream::SimulatedStream(SharedModel& model, std::int64_t context, const Duration* clock)
    : model_{model}, clock_{clock} {
  const auto index =
      model_.at(get_time(), [&](detail::GpuModel& device) { return device.open_stream(context); });
  if (!index) throw Error{Error::Kind::machine, "the simulated GPU has no more streams"};
  index_ = *index;
}

SimulatedStream::~SimulatedStream() {
  model_.at(get_time(), [&](detail::GpuModel& device) { device.close_stream(index_); });
}

std::uint64_t SimulatedStream::submit(Duration length, detail::GpuModel::Kind kind) noexcept {
  for (;; WaitCondition{now() + 100us}.sleep()) {
    const Duration time = get_time();
    const std::uint64_t number =
        model_.at(time, [&](detail::GpuModel& device) { return device.submit(index_, length, time, kind); });
    if (number != 0 || clock_ != nullptr) return number;
  }
}

bool SimulatedStream::is_complete(GpuEvent event) noexcept {
  return model_.at(get_time(), [&](const detail::GpuModel& device) {
    return device.get_completed_count(index_) >= event.device_data;
  });
}

std::optional<Duration> SimulatedStream::find_earliest_end(GpuEvent event) noexcept {
  return model_.at(get_time(), [&](const detail::GpuModel& device) {
    return device.get_completed_count(index_) >= event.device_data
               ? std::nullopt
               : std::optional{device.get_end_time(index_, event.device_data)};
  });
}

void SimulatedStream::await(GpuEvent event) {
  while (const auto until = find_earliest_end(event)) WaitCondition{*until}.sleep();
}

std::optional<Duration> SimulatedStream::get_elapsed_time(GpuEvent from, GpuEvent to) noexcept {
  return model_.at(get_time(), [&](const detail::GpuModel& device) -> std::optional<Duration> {
    const bool is_known =
        from.kind == EventKind::timestamp && to.kind == EventKind::timestamp && from.device_data > 0 &&
        device.get_completed_count(index_) >= to.device_data &&
        device.get_submitted_count(index_) - from.device_data < detail::GpuModel::kHistoryLength;
    if (!is_known) return std::nullopt;
    return device.get_end_time(index_, to.device_data) - device.get_end_time(index_, from.device_data);
  });
}

SimulatedDevice::SimulatedDevice()
    : identity_{.name = std::string{kSimulated},
                .address = "@takt-gpu-simulated-" + std::to_string(::getpid()) + '-' +
                           std::to_string(std::random_device{}())} {}

}  // namespace takt::gpu
