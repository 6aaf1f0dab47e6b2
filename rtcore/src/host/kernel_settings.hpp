#pragma once

#include "host/janitor.hpp"

/// The machine-wide settings that a run changes while it lasts.
namespace takt {

inline constexpr const char* kFeaturesFile = "/sys/kernel/debug/sched/features";
inline constexpr const char* kIdleLatencyDevice = "/dev/cpu_dma_latency";

/// Has a file for each run that relies on HRTICK_DL. Its name is the run's first core, or `kMostCores` plus
/// the process id if the run is not pinned.
inline constexpr const char* kHrtickUserDirectory = "/run/takt-hrtick";

bool is_hrtick_enabled();

/// Keeps HRTICK_DL on until `janitor` ends. Returns false if the kernel does not allow it.
bool enable_hrtick(Janitor& janitor, std::optional<int> first_core);

/// Deep idle states take long to leave. They are off while the descriptor is open; it is invalid on failure.
Descriptor disable_deep_idle();

}  // namespace takt
