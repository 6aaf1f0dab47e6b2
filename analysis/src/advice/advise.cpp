#include <fmt/format.h>
#include <fmt/ranges.h>

#include "advice/prober.hpp"

namespace takt {
namespace {

std::vector<std::string> dependencies(const TaskSet& set, const Plan& plan, std::size_t task) {
  const Lane& lane = plan.lanes[plan.tasks[task].lane];
  std::vector<std::string> found;
  if (lane.tasks.size() == 2) {
    const Task& other = set.tasks[lane.tasks[lane.tasks[0] == task ? 1 : 0]];
    found.push_back(fmt::format("{}, which shares its thread, keeping to its wcet", other.name));
  } else if (lane.tasks.size() > 2) {
    found.push_back(
        fmt::format("the other {} tasks of lane {} keeping to their wcet", lane.tasks.size() - 1, lane.name));
  }
  std::vector<std::string_view> locks;
  for (std::size_t lock = 0; lock < plan.locks.size(); ++lock) {
    if ((((lane.gate | lane.locks) >> lock) & 1U) != 0) locks.emplace_back(plan.locks[lock].name);
  }
  if (!locks.empty())
    found.push_back(fmt::format("the sections on {} keeping to their lengths", fmt::join(locks, ", ")));
  if (const Duration waits = set.tasks[task].waits; waits > 0ns) {
    found.push_back(fmt::format("its I/O returning within {}", to_string(waits)));
  }
  if (set.tasks[task].gpu) {
    found.push_back(fmt::format(
        "each GPU request keeping to its longest_request, which is {} for programs without a budget",
        to_string(set.platform.gpu.longest_request)));
  }
  return found;
}

void find_limits(const TaskSet& set, const Plan& plan, Prober& prober, Advice& advice) {
  advice.scale = find_scale(set, plan.admitted, prober);
  prober.renew();
  advice.fewest_cores = find_fewest_cores(set, plan.admitted, prober);
}

}  // namespace

Advice advise(const TaskSet& set, const Plan& plan, const AnalysisOptions& options) {
  Advice advice;
  for (std::size_t index = 0; index < set.tasks.size(); ++index) {
    TaskAdvice& task = advice.tasks.emplace_back(TaskAdvice{.depends_on = dependencies(set, plan, index)});
    if (const auto response = plan.tasks[index].response) {
      task.slack = set.tasks[index].relative_deadline() - *response;
    }
  }
  for (std::size_t index = 0; index < set.servers.size(); ++index)
    advice.servers.push_back(advise_server(set, plan, index, options));
  const std::vector<std::string> names = lock_names(set);
  const LockOrder order = order_locks(set);
  for (const std::size_t lock : order.locks) advice.lock_order.push_back(names[lock]);
  for (const Nesting& against : order.against) advice.lock_cycles.push_back(explain(names, order, against));
  if (!plan.admitted) diagnose_refusal(set, plan, options, advice);
  if (plan.scheduler == Scheduler::none) return advice;

  Prober prober{options, set.tasks.size()};
  find_limits(set, plan, prober, advice);
  if (plan.admitted) {
    find_max_wcets(set, options, advice.tasks);
  } else {
    advice.remedies = search_remedies(set, plan, advice, prober);
  }
  return advice;
}

std::vector<Remedy> find_remedies(const TaskSet& set, const Plan& plan, const AnalysisOptions& options,
                                  const TaskSetTransform& transform) {
  Advice advice;
  diagnose_refusal(transform(set), plan, options, advice);
  Prober prober{options, set.tasks.size(), transform};
  find_limits(set, plan, prober, advice);
  return search_remedies(set, plan, advice, prober);
}

}  // namespace takt
