#pragma once

#include <takt/trace.hpp>

namespace takt {

/// Who missed how often and why, and the worst of them split into its parts.
std::string describe(const TraceReport& trace, const MissGroup& group);

}  // namespace takt
