#pragma once

#include <takt/advice.hpp>

#include "planner/placement.hpp"

namespace takt {

/// Asks the planner about changed task sets, within one allowance of effort. Each question gets less effort
/// than `analyze` would give it.
class Prober {
 public:
  /// With a `transform`, each question is about `transform(set)`.
  Prober(const AnalysisOptions& options, std::size_t tasks, TaskSetTransform transform = {})
      : full_options_{options},
        options_{options.ideal, options.effort / 300},
        transform_{std::move(transform)},
        allowance_{options.effort / 16 + options.effort / 20'000 * static_cast<std::int64_t>(tasks)} {
    options_.effort += options.effort / 100'000 * static_cast<std::int64_t>(tasks);
  }

  bool admits(const TaskSet& set) {
    return spent_ < allowance_ && find_admitting_scheduler(set, options_, spent_).has_value();
  }

  /// Repeats a question with `analyze`'s own effort, which can change the placement and the scheduler. It
  /// does not count against the allowance.
  [[nodiscard]] std::optional<Scheduler> confirm_admission(const TaskSet& set) const {
    std::int64_t spent = 0;
    return find_admitting_scheduler(set, full_options_, spent);
  }

  /// The next questions get a fresh `part` of the allowance.
  void renew(int part = 1) { spent_ = allowance_ - allowance_ / part; }

 private:
  std::optional<Scheduler> find_admitting_scheduler(const TaskSet& set, const AnalysisOptions& options,
                                                    std::int64_t& spent) const {
    const Placement placement =
        transform_ ? place(transform_(set), options, spent) : place(set, options, spent);
    return placement.is_admitted() ? std::optional{placement.rules.scheduler} : std::nullopt;
  }

  AnalysisOptions full_options_;
  AnalysisOptions options_;
  TaskSetTransform transform_;
  std::int64_t allowance_;
  std::int64_t spent_ = 0;
};

ServerAdvice advise_server(const TaskSet& set, const Plan& plan, std::size_t index,
                           const AnalysisOptions& options);
std::optional<double> find_scale(const TaskSet& set, bool passes, Prober& prober);
std::optional<int> find_fewest_cores(const TaskSet& set, bool passes, Prober& prober);
void find_max_wcets(const TaskSet& set, const AnalysisOptions& options, std::vector<TaskAdvice>& tasks);
std::vector<Remedy> search_remedies(const TaskSet& set, const Plan& plan, const Advice& advice,
                                    Prober& prober);

/// Sets `advice.ideal_verdict` and `advice.causes` for a plan that is not admitted.
void diagnose_refusal(const TaskSet& set, const Plan& plan, const AnalysisOptions& options, Advice& advice);

}  // namespace takt
