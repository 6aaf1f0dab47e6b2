#pragma once

#include <atomic>
#include <memory>

#include <takt/time.hpp>

namespace takt {

/// Makes `get_current_time` return `*time` on the calling thread, whenever that is not `kNoTimeout`.
void use_simulated_clock(std::shared_ptr<const std::atomic<TimePoint>> time);

}  // namespace takt
