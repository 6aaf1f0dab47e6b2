#include "run/watchdog.hpp"

#include <sched.h>

#include "linux/scheduling.hpp"

namespace takt {

void run_watchdog(Stage& stage, const Watchdog& watchdog, const std::vector<LaneThread*>& lanes,
                  const std::atomic<bool>& dismissed) noexcept {
  Thread::set_name("takt-watchdog");
  set_nice(kLeastNice);
  stage.check_in(watchdog.core ? stage.admission.claim->enter(*watchdog.core) : std::error_code{});
  const Scheduler scheduler = stage.plan().scheduler;
  if (!stage.await_start()) return stage.check_in({});
  const std::error_code error =
      scheduler == Scheduler::fifo ? set_fifo(watchdog.priority) : set_deadline(watchdog.reservation);
  stage.check_in(error);

  for (TimePoint beat = Clock::now(); !error && !dismissed.load(std::memory_order_relaxed);) {
    if (scheduler != Scheduler::deadline) {
      const TimePoint now = Clock::now();
      for (LaneThread* lane : lanes) lane->enforce(now);
      beat += watchdog.reservation.period * ((now - beat) / watchdog.reservation.period + 1);
    }
    if (scheduler == Scheduler::fifo) {
      const timespec until = to_timespec(beat);
      ::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
    } else {
      ::sched_yield();  // Gives up the rest of the period.
    }
  }
  std::ignore = set_ordinary();
}

}  // namespace takt
