#pragma once

#include <takt/plan.hpp>

namespace takt {

/// The GPU is judged first. To its core, a job's wait for it is then a sleep.
struct GpuPlan {
  std::vector<GpuWait>
      waits{};  ///< For each task. If the GPU fails, as little as shows the cores' own faults.
  std::vector<Overload> overloads{};
  bool is_hopeless = false;  ///< No schedule could keep the deadlines.
};

GpuPlan plan_gpu(const TaskSet& set, const AnalysisOptions& options);

}  // namespace takt
