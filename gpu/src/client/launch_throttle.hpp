#pragma once

#include "client/usage_tracker.hpp"
#include "protocol/shared_state_mapping.hpp"

namespace takt::gpu {

/// Decides when a launch may go. A call is told the time, and never waits.
class LaunchThrottle {
 public:
  LaunchThrottle() = default;
  LaunchThrottle(const LaunchThrottle&) = delete;
  LaunchThrottle& operator=(const LaunchThrottle&) = delete;
  virtual ~LaunchThrottle() = default;

  /// With no condition, launch the request unless `record.is_refused`, and then call `end_launch` if
  /// `record.needs_fence`.
  virtual std::optional<WaitCondition> begin_launch(const Request& request, Duration now,
                                                    LaunchRecord& record) noexcept = 0;
  virtual void end_launch(const Request& request, Duration now, const LaunchRecord& record) noexcept = 0;
};

}  // namespace takt::gpu
