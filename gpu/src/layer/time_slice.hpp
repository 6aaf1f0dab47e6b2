#pragma once

#include <takt/time.hpp>

/// The driver gives each context a channel group, and switches between groups in time slices. CUDA has no
/// call for their length, so this makes the request that libcuda itself makes of the kernel module. The
/// layouts are those of NVIDIA's open-gpu-kernel-modules (nvos.h and ctrla06c.h). Only this process's groups
/// are changed.
namespace takt::gpu::layer {

/// False where the driver has another interface, as on Jetson and WSL. It needs a context.
bool can_set_time_slice() noexcept;

/// Gives every context `kShortTimeSlice`, or the driver's own again. It is two loads if nothing has changed.
void update_time_slices(bool is_short) noexcept;

}  // namespace takt::gpu::layer
