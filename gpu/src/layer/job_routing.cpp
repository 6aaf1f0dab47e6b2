#include "layer/job_routing.hpp"

namespace takt::gpu::layer {
namespace {

/// A lane reads these too, so they have no lock.
struct RouterSlot {
  std::atomic<JobRouter*> router{nullptr};
  std::atomic<int> user_count{0};
};

/// Each executor with a `Gpu` has a client slot of its own, so there are never more.
std::array<RouterSlot, kMaxClientCount> router_slots;
std::atomic<int> router_count{0};
thread_local JobThrottle* lane_throttle = nullptr;

/// Calls `visit` with each router until it returns true, and then leaves that slot's `user_count` raised.
template <class Visit>
std::atomic<int>* visit_routers(Visit visit) {
  for (RouterSlot& slot : router_slots) {
    if (slot.router.load(std::memory_order_relaxed) == nullptr) continue;
    ++slot.user_count;
    if (JobRouter* router = slot.router; router != nullptr && visit(*router)) return &slot.user_count;
    --slot.user_count;
  }
  return nullptr;
}

}  // namespace

void add_job_router(JobRouter* router) noexcept {
  ++router_count;
  for (RouterSlot& slot : router_slots) {
    if (JobRouter* expected = nullptr; slot.router.compare_exchange_strong(expected, router)) return;
  }
}

void remove_job_router(JobRouter* router) noexcept {
  for (RouterSlot& slot : router_slots) {
    if (JobRouter* expected = router; !slot.router.compare_exchange_strong(expected, nullptr)) continue;
    while (slot.user_count > 0) WaitCondition{now() + 1ms}.sleep();
  }
  --router_count;
}

void release_job_events() noexcept {
  visit_routers([](JobRouter& router) {
    router.release_events();
    return false;
  });
}

void set_lane_throttle(JobThrottle* throttle) noexcept { lane_throttle = throttle; }

JobThrottle* get_lane_throttle() noexcept {
  return router_count.load(std::memory_order_relaxed) > 0 ? lane_throttle : nullptr;
}

JobReference::JobReference() noexcept {
  if (router_count.load(std::memory_order_relaxed) == 0) return;
  throttle_ = lane_throttle;
  if (throttle_ == nullptr)
    user_count_ =
        visit_routers([&](JobRouter& router) { return (throttle_ = router.find_job()) != nullptr; });
}

}  // namespace takt::gpu::layer
