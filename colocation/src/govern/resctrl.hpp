#pragma once

#include <string>

namespace takt::colocation {

/// A resctrl group's schemata with `level` of the cache ways and the memory bandwidth in `whole`, the root
/// group's. It never has all ways: some stay the tasks' own. See the kernel's
/// Documentation/arch/x86/resctrl.rst.
std::string scale_schemata(const std::string& whole, double level);

}  // namespace takt::colocation
