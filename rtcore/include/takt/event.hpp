#pragma once

#include <memory>
#include <vector>

#include <takt/time.hpp>

namespace takt {

struct PostOffice;

/// Releases one event task. Get it from `Executor::event`. Its calls are safe on any thread, on a lane and in
/// a signal handler, and after the executor has gone. An event before a run counts at its start.
class Event {
 public:
  void release() const noexcept;

  /// For an event that happened a moment ago, as by a device's time stamp, or that is still to come. The
  /// deadline counts from `time`.
  void release(TimePoint time) const noexcept;

 private:
  friend class Executor;
  Event(std::shared_ptr<PostOffice> office, std::size_t task) : office_{std::move(office)}, task_{task} {}

  std::shared_ptr<PostOffice> office_;
  std::size_t task_;
};

/// A channel whose writes can release event tasks, through `Executor::release_on`.
class EventSource {
 protected:
  void announce() const noexcept {
    for (const Event& event : events_) event.release();
  }

 private:
  friend class Executor;
  std::vector<Event> events_;
};

}  // namespace takt
