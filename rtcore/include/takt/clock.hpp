#pragma once

#include <takt/time.hpp>

namespace takt {

/// The time on the clock that `Job::release` is on. That is `Clock::now()`, except on a thread that has
/// called `Executor::step`: there it is that executor's simulated time, in jobs and between steps, until the
/// executor is destroyed or started. Safe on a lane.
[[nodiscard]] TimePoint get_current_time() noexcept;

/// Whether `get_current_time` returns simulated time on the calling thread.
[[nodiscard]] bool is_time_simulated() noexcept;

}  // namespace takt
