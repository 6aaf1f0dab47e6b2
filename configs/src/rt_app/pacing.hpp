#pragma once

#include "rt_app/jobs.hpp"

namespace takt::rt_app {

/// The pacing of each thread, which for a shared timer or a wait depends on the other threads. Empty for one
/// that has no instances, or whose waits have no known rate. Adds to the threads' `differences`.
std::vector<std::optional<Pacing>> find_pacings(std::vector<Thread>& threads);

}  // namespace takt::rt_app
