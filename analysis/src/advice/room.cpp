#include "advice/prober.hpp"
#include "scaled.hpp"

namespace takt {
namespace {

/// The greatest value from `good` to `most` that holds, to within 2%. It starts at `guess` and takes growing
/// steps, so a good guess costs two questions.
template <class Predicate>
Duration greatest(Duration good, Duration most, Duration guess, Predicate holds) {
  Duration bad = most + 1ns;
  Duration trial = std::clamp(guess, good, most);
  for (Duration step = trial / 64 + 1ns; trial >= good && trial < bad; step *= 4) {
    const bool passed = trial == good || holds(trial);
    (passed ? good : bad) = trial;
    trial = passed ? std::min(trial + step, most) : trial - step;
    if (trial == good) break;
  }
  while (bad - good > good / 64 + 1ns) {
    const Duration middle = good + (bad - good) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  return good;
}

/// Tasks are taken in deadline order, since the room of one is a good guess at the room of the next.
void grow_each_task(TaskSet& set, const Rules& rules, const Bin& bin, std::int64_t steps, Prober& prober,
                    std::vector<TaskAdvice>& advice) {
  std::vector<std::pair<std::size_t, std::size_t>> order;  // Task, and its unit's place in the bin.
  for (std::size_t place = 0; place < bin.units.size(); ++place) {
    if (bin.units[place]->measured) continue;
    for (const Unit::Job& job : bin.units[place]->jobs) order.emplace_back(job.task, place);
  }
  std::ranges::sort(order, {}, [&](const auto& entry) { return set.tasks[entry.first].relative_deadline(); });

  UnitList units = bin.units;
  Duration hint = bin.fit.setting.beat;
  Share last_growth = kWhole / 8;
  Effort effort{steps};
  for (const auto& entry : order) {
    Task& task = set.tasks[entry.first];
    const std::size_t place = entry.second;
    std::vector<std::size_t> members;
    for (const Unit::Job& job : bin.units[place]->jobs) members.push_back(job.task);
    const Duration wcet = task.wcet;
    const auto holds = [&](Duration trial) {
      task.wcet = trial;
      effort.spend(100 * members.size());
      const Unit grown = make_unit(set, members, rules);
      units[place] = &grown;
      const Fit found = fit(rules, units, effort, hint);
      units[place] = bin.units[place];
      if (found.passes()) hint = found.setting.beat;
      return found.passes() && (!may_chains_fail(set) || prober.admits(set));
    };
    prober.renew(static_cast<int>(set.tasks.size() / 16 + 1));
    const Duration window = std::min(task.relative_deadline(), task.period);
    const Duration most = greatest(wcet, std::max(window, wcet), wcet + portion(last_growth, window), holds);
    task.wcet = wcet;
    if (effort.is_spent()) return;
    last_growth = share(most - wcet, window);
    advice[entry.first].max_wcet = std::max(round_down(most), wcet);
  }
}

TaskSet on_cores(TaskSet set, int count) {
  set.platform.cores.clear();
  set.platform.core_count = count;
  unpin(set);
  return set;
}

}  // namespace

std::optional<double> find_scale(const TaskSet& set, bool passes, Prober& prober) {
  constexpr Duration kOne = 1ms;  // A factor in millionths, as a duration so that `greatest` serves.
  const Share present = mean_utilization(set);
  if (present == 0) return std::nullopt;
  const auto holds = [&](Duration factor) {
    return prober.admits(scaled(set, factor.count(), kOne.count()));
  };
  const Duration most = std::min<Duration>(scale(kOne, kWhole, present), kOne * 1'000'000);
  Duration good = passes ? kOne : std::min(kOne / 1000, most);
  if (!passes && !holds(good)) return std::nullopt;

  // Going by ratios takes as few questions for a set that is far from its limit as for one that is near.
  Duration bad = passes ? most + 1ns : std::min(most + 1ns, kOne);
  while (bad - good > good / 256 + 1ns) {
    const Duration middle = bad > 4 * good ? bad / 2 : good + (bad - good) / 2;
    (holds(middle) ? good : bad) = middle;
  }
  const Duration rounded = round_down(good);
  prober.renew();
  return static_cast<double>((rounded == good || holds(rounded) ? rounded : good).count()) / 1e6;
}

std::optional<int> find_fewest_cores(const TaskSet& set, bool passes, Prober& prober) {
  const int present = static_cast<int>(cores_of(set).size());
  const int most = static_cast<int>(std::min<std::size_t>(set.tasks.size() + set.servers.size(), kMostCores));
  const auto holds = [&](int count) { return prober.admits(on_cores(set, count)); };
  const Share total = mean_utilization(set) * present - std::ssize(set.tasks);
  int bad = static_cast<int>(std::clamp<Share>(total >> kShareBits, 0, kMostCores));
  int good = passes ? present : std::min(bad + 1, most);
  for (int step = 1; !passes && !holds(good); step *= 2) {
    if (good >= most) return std::nullopt;
    bad = good;
    good = std::min(good + step, most);
  }
  return bisect(good, std::min(bad, good - 1), 1, holds);
}

void find_max_wcets(const TaskSet& set, const AnalysisOptions& options, std::vector<TaskAdvice>& tasks) {
  std::int64_t spent = 0;
  const Placement placement = place(set, options, spent);
  TaskSet trial = set;
  const std::int64_t steps = options.effort / std::ssize(placement.packing.bins);
  Prober prober{options, set.tasks.size()};
  for (const Bin& bin : placement.packing.bins)
    grow_each_task(trial, placement.rules, bin, steps, prober, tasks);
}

}  // namespace takt
