#pragma once

#include "run/lane_thread.hpp"

namespace takt {

/// Holds a core's lanes to their budgets until `dismissed`. The kernel checks a SCHED_DEADLINE budget only on
/// its tick and when the thread is preempted, so under `deadline` it is enough to run, as a metronome.
void run_watchdog(Stage& stage, const Watchdog& watchdog, const std::vector<LaneThread*>& lanes,
                  const std::atomic<bool>& dismissed) noexcept;

}  // namespace takt
