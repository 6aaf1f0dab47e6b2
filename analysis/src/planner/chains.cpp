// End-to-end latency for jobs that read when they start and write when they end. A periodic task adds its
// period and its response (Davare et al., DAC 2007); data age leaves out the last period (Dürr et al., 2019).

#include "planner/chains.hpp"

#include <takt/detail/lane_order.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

/// `kNever` stands for no bound.
Duration sum(Duration a, Duration b) { return std::min(a + b, kNever); }
std::optional<Duration> bounded(Duration time) { return time < kNever ? std::optional{time} : std::nullopt; }

/// The textbook model's verdicts are exact, and the bounds in this file are not.
Verdict fail_plan(Plan& plan, Overload overload) {
  const Verdict verdict = plan.ideal ? Verdict::unknown : Verdict::unschedulable;
  if (plan.verdict != Verdict::unschedulable) plan.verdict = verdict;
  plan.admitted = false;
  plan.overloads.push_back(std::move(overload));
  return verdict;
}

class ChainBounds {
 public:
  ChainBounds(const TaskSet& set, const Plan& plan)
      : set_{set}, plan_{plan}, sources_{event_sources(set)}, keys_{detail::get_lane_order_keys(set)} {}

  [[nodiscard]] ChainPlan bound(const std::vector<std::size_t>& tasks) const {
    const std::size_t first = tasks.front();
    // Both count up to the release of the job that carries the data.
    Duration reaction = set_.tasks[first].is_event() ? own_wait(first) : longest_gap(first);
    Duration age{};
    Duration gap = longest_gap(first);
    for (std::size_t place = 1; place < tasks.size(); ++place) {
      const std::size_t from = tasks[place - 1];
      const std::size_t to = tasks[place];
      if (follows_in_frame(from, to)) continue;
      if (set_.tasks[to].is_event()) {
        const Duration handover = sum(response(from), wait_for_turn(from, to));
        reaction = sum(reaction, handover);
        age = sum(age, sum(handover, sources_[to].size() > 1 ? gap : 0ns));
        gap = sum(gap, handover);
      } else {
        reaction = sum(reaction, sum(response(from), longest_gap(to)));
        age = sum(age, sum(response(from), gap));
        gap = longest_gap(to);
      }
    }
    return {bounded(sum(reaction, response(tasks.back()))), bounded(sum(age, response(tasks.back())))};
  }

 private:
  [[nodiscard]] Duration response(std::size_t task) const {
    return plan_.tasks[task].response.value_or(kNever);
  }

  /// Between two releases. A named lane moves with each of its tasks that shifts.
  [[nodiscard]] Duration longest_gap(std::size_t index) const {
    const Task& task = set_.tasks[index];
    if (task.is_event()) return task.timeout.value_or(kNever);
    if (task.lane.empty()) return task.period + task.max_shift;
    Duration gap = task.period;
    for (const std::size_t mate : plan_.lanes[plan_.tasks[index].lane].tasks) {
      const Task& other = set_.tasks[mate];
      gap = sum(gap, scale(other.max_shift, mate == index ? 1 : ceil_div(task.period, other.least_gap()), 1));
    }
    return gap;
  }

  /// Events from outside are taken to keep to the period and jitter, but other chains may feed a first task.
  [[nodiscard]] Duration own_wait(std::size_t task) const {
    return sources_[task].empty() ? 0ns : set_.tasks[task].period;
  }

  /// How long after the latest end of its source's job an event task can be released. If the source is no
  /// faster, its worst response covers all the bunching that the period has to smooth out.
  [[nodiscard]] Duration wait_for_turn(std::size_t from, std::size_t to) const {
    const Task& source = set_.tasks[from];
    const Task& task = set_.tasks[to];
    const bool may_shift = !source.is_event() && longest_gap(from) != source.period;
    // A lag from the start would last, since the period never lets it catch up.
    const bool starts_late = task.offset > source.offset;
    if (sources_[to].size() > 1 || may_shift || starts_late || source.period < task.period)
      return task.period;
    return std::clamp(source.jitter - task.jitter, 0ns, task.period);
  }

  /// Released together on one thread, and run in this order.
  [[nodiscard]] bool follows_in_frame(std::size_t from, std::size_t to) const {
    const Task& a = set_.tasks[from];
    const Task& b = set_.tasks[to];
    const bool move_together = !a.lane.empty() || a.max_shift + b.max_shift == 0ns;
    return plan_.tasks[from].lane == plan_.tasks[to].lane && !a.is_event() && !b.is_event() &&
           move_together && a.get_exact_period() == b.get_exact_period() && a.offset == b.offset &&
           std::pair{keys_[from].deadline, keys_[from].rank} <
               std::pair{keys_[to].deadline, keys_[to].rank} &&
           response(to) <= a.least_gap();
  }

  const TaskSet& set_;
  const Plan& plan_;
  std::vector<std::vector<std::size_t>> sources_;
  std::vector<detail::LaneOrderKey> keys_;
};

/// Whether the tasks that feed event task `index` together release it faster than its period.
bool is_overfed(const TaskSet& set, std::size_t index, const std::vector<std::size_t>& sources) {
  Share rate = 0;
  const Task& task = set.tasks[index];
  for (const std::size_t source : sources)
    rate += share(task.period - task.get_max_drift(), set.tasks[source].period);
  return rate > kWhole;
}

/// Their events wait up to a period for a release, and their responses count from the event.
void add_deferrals(const TaskSet& set, Plan& plan) {
  const auto sources = event_sources(set);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    std::optional<Duration>& response = plan.tasks[index].response;
    if (!response || !is_overfed(set, index, sources[index])) continue;
    const Task& task = set.tasks[index];
    *response += task.period;
    if (*response <= task.relative_deadline()) continue;
    fail_plan(plan,
              {.core = plan.lanes[plan.tasks[index].lane].core,
               .interval = task.relative_deadline(),
               .demand = *response,
               .supply = task.relative_deadline(),
               .tasks = {index},
               .reason = "its chains release it faster than its period, so an event can be deferred for " +
                         to_string(task.period)});
  }
}

}  // namespace

std::vector<std::vector<std::size_t>> event_sources(const TaskSet& set) {
  std::vector<std::vector<std::size_t>> sources(set.tasks.size());
  for (const auto& tasks : chain_tasks(set)) {
    for (std::size_t place = 1; place < tasks.size(); ++place) {
      auto& known = sources[tasks[place]];
      if (set.tasks[tasks[place]].is_event() && std::ranges::count(known, tasks[place - 1]) == 0)
        known.push_back(tasks[place - 1]);
    }
  }
  return sources;
}

bool may_chains_fail(const TaskSet& set) {
  if (set.chains.empty()) return false;
  if (std::ranges::any_of(set.chains, [](const Chain& chain) { return chain.deadline.has_value(); }))
    return true;
  const auto sources = event_sources(set);
  for (std::size_t index = 0; index < sources.size(); ++index) {
    if (is_overfed(set, index, sources[index])) return true;
  }
  return false;
}

void add_chains(const TaskSet& set, Plan& plan) {
  if (set.chains.empty()) return;
  const ChainBounds bounds{set, plan};
  for (const auto& tasks : chain_tasks(set)) {
    const std::size_t index = plan.chains.size();
    ChainPlan& chain = plan.chains.emplace_back(bounds.bound(tasks));
    if (!chain.reaction) continue;
    const Duration deadline = set.chains[index].deadline.value_or(kNever);
    chain.verdict = Verdict::schedulable;
    if (*chain.reaction <= deadline) continue;
    chain.verdict = fail_plan(plan, {.kind = Overload::Kind::chain,
                                     .interval = deadline,
                                     .demand = *chain.reaction,
                                     .supply = deadline,
                                     .tasks = tasks,
                                     .chain = index});
  }
  add_deferrals(set, plan);
}

}  // namespace takt
