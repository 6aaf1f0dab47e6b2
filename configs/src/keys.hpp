#pragma once

#include <takt/task_set.hpp>

#include "block_reader.hpp"

/// The keys of each block of the task file.
namespace takt {

std::span<const Key<Platform>> platform_keys();
std::span<const Key<Task>> task_keys();
std::span<const Key<ServerSpec>> server_keys();
std::span<const Key<ServerLoad>> load_keys();
std::span<const Key<GpuBudget>> gpu_keys();
std::span<const Key<GpuPlatform>> gpu_platform_keys();
std::span<const Key<Section>> section_keys();
std::span<const Key<Chain>> chain_keys();

}  // namespace takt
