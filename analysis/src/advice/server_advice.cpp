#include <fmt/format.h>

#include "advice/forecast.hpp"
#include "advice/prober.hpp"

namespace takt {
namespace {

/// The least budget, to within 2%, with which the set is admitted and `good(set, plan)` holds.
template <class Predicate>
std::optional<Duration> least_budget(TaskSet set, std::size_t index, AnalysisOptions options,
                                     Predicate good) {
  options.effort /= 32 * std::ssize(set.servers);
  ServerSpec& server = set.servers[index];
  std::optional<Duration> found;
  // Too little is too slow, and too much is not admitted.
  for (Duration low = server.period / 1000, high = server.period; high - low > high / 50;) {
    server.budget = round_up(high > 8 * low ? high / 3 : (low + high) / 2);
    if (server.budget >= high || server.budget <= low) break;
    const Plan plan = analyze(set, options);
    const bool is_enough = plan.admitted && good(set, plan);
    if (is_enough) found = server.budget;
    (is_enough || !plan.admitted ? high : low) = server.budget;
  }
  return found;
}

}  // namespace

ServerAdvice advise_server(const TaskSet& set, const Plan& plan, std::size_t index,
                           const AnalysisOptions& options) {
  const ServerSpec& server = set.servers[index];
  ServerAdvice advice{.forecast = plan.admitted ? forecast(set, plan, index) : std::nullopt};
  if (!advice.forecast || !server.load) return advice;
  const double load = advice.forecast->load;
  if (load > Forecast::kHighLoad) {
    advice.notes.push_back(fmt::format("Server {} is {}: its jobs need {:.0f}% of its budget, so {}.",
                                       server.name, load < 1 ? "near saturation" : "saturated", 100 * load,
                                       load < 1 ? "a little more load means a much longer wait"
                                                : "its queue fills up and jobs are refused"));
  }
  const std::optional<Duration> target_response = server.load->response;
  if (!target_response && load <= Forecast::kHighLoad) return advice;

  advice.budget = least_budget(set, index, options, [&](const TaskSet& trial, const Plan& trial_plan) {
    const double trial_load = forecast_load(trial, trial_plan, index);
    if (!target_response) return trial_load <= Forecast::kHighLoad;
    // The search takes about eight steps, which share the effort of one forecast.
    const std::int64_t step_count = kForecastEffort / 8 / std::ssize(set.servers);
    return trial_load < 1 && forecast_within(trial, trial_plan, index, step_count).p99 <= *target_response;
  });
  const std::string goal = target_response ? fmt::format("a p99 of {}", to_string(*target_response))
                                           : fmt::format("a load of {:.0f}%", 100 * Forecast::kHighLoad);
  advice.notes.push_back(
      advice.budget ? fmt::format("For {}, server {} needs a budget of {} every {}.", goal, server.name,
                                  to_string(*advice.budget), to_string(server.period))
                    : fmt::format("No budget that fits gives server {} {}; try {}a core with more room.",
                                  server.name, goal, target_response ? "a shorter period, or " : ""));
  return advice;
}

}  // namespace takt
