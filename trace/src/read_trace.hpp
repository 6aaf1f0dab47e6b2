#pragma once

#include <takt/trace.hpp>

#include "explain/observer.hpp"
#include "read/recorded_run.hpp"

namespace takt {

/// One pass over a run's events.
TraceReport replay_run(const EventStream& stream, const RecordedRun& run, Observer* observer);

}  // namespace takt
