#pragma once

#include "solve/packer.hpp"

namespace takt::placement {

/// Repairs what the flow could not see. While effort is left, jobs that fall short of their best take others'
/// places, and those go elsewhere or wait, where the whole gains by it.
void improve(Layout& layout, Packer& packer);

/// Branch and bound over all layouts, for a few jobs. Returns whether it got through them all.
bool search_exactly(Layout& layout);

}  // namespace takt::placement
