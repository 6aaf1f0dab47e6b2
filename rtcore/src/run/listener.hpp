#pragma once

#include <poll.h>

#include <takt/detail/job_queue.hpp>

#include "linux/run_delay.hpp"
#include "run/stage.hpp"

namespace takt {

/// How a lane learns of events: it waits on its tasks' mailboxes and descriptors, and tells its queue. Times
/// count from the start of the run.
class Listener {
 public:
  Listener(Stage& stage, const Lane& lane, detail::JobQueue& queue);

  /// On the thread of a lane that others can keep waiting, before it starts.
  void prepare_to_wait() noexcept;

  /// Without sleeping.
  void look(Duration now) noexcept;

  /// From here to `disarm`, no event is missed. Returns when the lane has to wake if none comes.
  Duration arm(Duration now) noexcept;
  void sleep(Duration until, bool may_be_preempted) noexcept;
  void disarm(Duration now, bool may_have_waited) noexcept;

  /// From any thread.
  void wake() noexcept { bell_.ring(); }

 private:
  struct Watch {
    std::size_t slot;
    int descriptor;
  };

  /// Returns whether any descriptor is worth waiting on.
  bool choose_descriptors() noexcept;
  void post_readable(Duration earliest, Duration latest) noexcept;
  void tell_queue(Duration now) noexcept;

  Stage& stage_;
  const Lane& lane_;
  detail::JobQueue& queue_;
  detail::Doorbell& bell_;
  std::vector<Watch> watches_;
  std::vector<pollfd> polled_;  ///< One for each watch, and then the bell's.
  bool polls_ = false;
  bool has_readable_ = false;
  Duration last_look_{};
  RunDelay run_delay_;
};

}  // namespace takt
