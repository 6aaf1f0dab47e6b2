#pragma once

#include "layer/interface.hpp"

namespace takt::gpu::layer {

/// The executors that are running in this process.
void add_job_router(JobRouter* router) noexcept;
void remove_job_router(JobRouter* router) noexcept;
void release_job_events() noexcept;

/// The task whose job the calling thread is running, as its lane.
void set_lane_throttle(JobThrottle* throttle) noexcept;
JobThrottle* get_lane_throttle() noexcept;

/// The task for which the calling thread launches, as its lane or as a worker. It stays valid while this
/// lives.
class JobReference {
 public:
  JobReference() noexcept;
  JobReference(const JobReference&) = delete;
  JobReference& operator=(const JobReference&) = delete;
  ~JobReference() {
    if (user_count_ != nullptr) --*user_count_;
  }

  /// Null if it launches for none.
  [[nodiscard]] JobThrottle* get_throttle() const { return throttle_; }
  [[nodiscard]] bool is_lane() const { return throttle_ != nullptr && user_count_ == nullptr; }

 private:
  JobThrottle* throttle_ = nullptr;
  std::atomic<int>* user_count_ = nullptr;
};

}  // namespace takt::gpu::layer
