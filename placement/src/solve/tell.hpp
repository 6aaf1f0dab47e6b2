#pragma once

#include "solve/layout.hpp"

namespace takt::placement {

/// Fills in the jobs and programs, with reasons.
void tell(Layout& layout, Placement& placement);

}  // namespace takt::placement
