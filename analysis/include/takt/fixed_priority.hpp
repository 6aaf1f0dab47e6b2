#pragma once

#include <optional>
#include <span>

#include <takt/edf.hpp>

namespace takt {

/// When a job of length `work` ends under preemptive fixed priorities (Joseph and Pandya, 1986; with jitter,
/// Audsley et al., 1993). The task's previous job must have ended. Empty if that is after `limit`, or if
/// the effort ran out.
std::optional<Duration> fixed_priority_response(Duration work, std::span<const Interference> higher,
                                                Duration limit, Effort& effort);

}  // namespace takt
