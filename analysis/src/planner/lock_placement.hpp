#pragma once

#include "planner/placement.hpp"

namespace takt {

/// Places a set that has locks: the users of each together if that passes, and otherwise apart. `plain` is
/// its placement with the locks left out.
Placement place_with_locks(const TaskSet& set, Placement plain, Effort& effort, std::int64_t search);

}  // namespace takt
