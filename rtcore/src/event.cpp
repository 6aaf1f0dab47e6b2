#include <takt/clock.hpp>
#include <takt/event.hpp>

#include "run/post_office.hpp"
#include "run/simulated_clock.hpp"

namespace takt {
namespace {

/// A plain pointer, so that reading it on a lane registers no destructor.
thread_local const std::atomic<TimePoint>* thread_simulated_time = nullptr;

TimePoint read_simulated_time() noexcept {
  return thread_simulated_time != nullptr ? thread_simulated_time->load(std::memory_order_relaxed)
                                          : kNoTimeout;
}

struct SimulatedTimeOwner {
  SimulatedTimeOwner() = default;
  SimulatedTimeOwner(const SimulatedTimeOwner&) = delete;
  SimulatedTimeOwner& operator=(const SimulatedTimeOwner&) = delete;
  ~SimulatedTimeOwner() { thread_simulated_time = nullptr; }

  std::shared_ptr<const std::atomic<TimePoint>> time;
};

}  // namespace

void use_simulated_clock(std::shared_ptr<const std::atomic<TimePoint>> time) {
  thread_local SimulatedTimeOwner owner;
  owner.time = std::move(time);
  thread_simulated_time = owner.time.get();
}

bool is_time_simulated() noexcept { return read_simulated_time() != kNoTimeout; }

TimePoint get_current_time() noexcept {
  const TimePoint simulated = read_simulated_time();
  return simulated == kNoTimeout ? Clock::now() : simulated;
}

void Event::release() const noexcept {
  const TimePoint simulated = office_->simulated.load(std::memory_order_relaxed);
  release(simulated == kNoTimeout ? Clock::now() : simulated);
}

void Event::release(TimePoint time) const noexcept {
  if (office_->mailboxes[task_].post(time)) office_->bells[office_->bell_of[task_]].ring();
}

}  // namespace takt
