#pragma once

#include "planner/packing.hpp"

namespace takt {

/// Where every task goes under one scheduler: a plan without its headroom, bounds and names.
struct Placement {
  Rules rules{};
  std::vector<Unit> units{};  ///< `packing` points into this, so a placement may move but not be copied.
  Packing packing{};

  Share chain_ratio = 0;  ///< The largest reaction time over its deadline, of the chains that fail.

  /// Under `none` nothing is promised, so only what can't work is refused.
  [[nodiscard]] bool gpu_holds() const {
    return !rules.gpu || rules.gpu->overloads.empty() ||
           (rules.scheduler == Scheduler::none && !rules.gpu->is_hopeless);
  }
  [[nodiscard]] bool cores_pass() const { return packing.verdict == Verdict::schedulable; }
  [[nodiscard]] bool passes() const { return cores_pass() && gpu_holds(); }
  [[nodiscard]] bool is_admitted() const { return passes() && chain_ratio == 0; }
};

/// The placement of the first candidate scheduler that is admitted, or else of the one whose chains or GPU
/// come nearest to passing, or else of the first. Adds the steps that it took to `spent`.
Placement place(const TaskSet& set, const AnalysisOptions& options, std::int64_t& spent);

Plan make_plan(const TaskSet& set, const Placement& placement, const AnalysisOptions& options);

}  // namespace takt
