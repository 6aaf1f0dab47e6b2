#include <map>

#include <takt/advice.hpp>
#include <takt/error.hpp>
#include <takt/simulate.hpp>

#include "scaled.hpp"

namespace takt {
namespace {

/// The mean stand-in job's share of the cores.
Share offered_load(TaskSet set) {
  for (Task& task : set.tasks) {
    if (task.work) task.wcet = (task.work->least + task.work->most) / 2;
    if (!task.enabled) task.wcet = 0ns;
  }
  return mean_utilization(set);
}

SweepPoint summarize(const Report& report) {
  std::vector<Distribution::Bucket> all;
  Wide time = 0;
  std::uint64_t completed = 0;
  std::uint64_t released = 0;
  std::uint64_t late = 0;
  for (const TaskReport& task : report.tasks) {
    all.insert(all.end(), task.response.histogram.begin(), task.response.histogram.end());
    time += Wide{task.response.mean.count()} * task.completed;
    completed += task.completed;
    released += task.released;
    late += task.missed;
  }
  std::ranges::sort(all, {}, &Distribution::Bucket::value);
  return {
      .mean_response = saturate(time / std::max<std::uint64_t>(completed, 1)),
      .p99_response = percentile(all, 99),
      .late_share = static_cast<double>(late) / static_cast<double>(std::max<std::uint64_t>(released, 1))};
}

/// While no queue builds up, the mean response grows about in proportion to the load.
std::size_t find_knee(const std::vector<SweepPoint>& points) {
  constexpr double kMaxStretchGrowth = 1.5;
  const auto get_stretch = [](const SweepPoint& point) {
    return in_seconds(point.mean_response) / point.utilization;
  };
  const auto knee = std::ranges::adjacent_find(points, [&](const SweepPoint& point, const SweepPoint& next) {
    return get_stretch(next) > kMaxStretchGrowth * get_stretch(point) ||
           next.late_share > 2 * points.front().late_share;
  });
  return std::min(static_cast<std::size_t>(knee - points.begin()), points.size() - 1);
}

/// `jobs` with the declared times of `planned`, so that its jobs run against that set's budgets.
TaskSet declare_as_planned(TaskSet jobs, const TaskSet& planned) {
  for (std::size_t index = 0; Task & task : jobs.tasks) {
    // Skipping would shed the very load that is being measured.
    task.on_miss = OnMiss::catch_up;
    const Duration planned_wcet = planned.tasks[index++].wcet;
    if (task.is_measured()) continue;
    task.work = task.work.value_or(Work{task.wcet, task.wcet});
    cap_sections(task.locks, task.wcet = planned_wcet);
  }
  return jobs;
}

}  // namespace

Sweep sweep(const TaskSet& set, const AnalysisOptions& analysis, const SimulationOptions& simulation) {
  // If no load is admitted, the plan is for this one, at which the budgets fill the cores.
  constexpr int kFullLoadPercent = 90;
  Sweep result{.scheduler = analyze_nearest(set, analysis).scheduler, .ideal = analysis.ideal};
  const Share present = offered_load(set);
  if (present == 0) throw Error{Error::Kind::input, "no enabled task has a wcet or work to scale"};
  const auto scale_to_percent = [&](int percent) {
    TaskSet trial = scaled(set, kWhole * percent / 100, present);
    trial.platform.scheduler = result.scheduler;
    return trial;
  };

  std::map<int, Verdict> verdicts;
  std::optional<int> admitted_percent;
  for (int percent = 120; percent >= 10; percent -= percent > 50 ? 5 : 10) {
    if (admitted_percent) {
      // The plan for a higher load holds for shorter jobs.
      verdicts[percent] = verdicts.at(*admitted_percent);
      continue;
    }
    const Plan trial = analyze(scale_to_percent(percent), analysis);
    verdicts[percent] = trial.verdict;
    if (trial.admitted) admitted_percent = percent;
  }

  const int planned_percent = admitted_percent.value_or(kFullLoadPercent);
  result.planned_utilization = planned_percent / 100.0;
  const TaskSet planned = scale_to_percent(planned_percent);
  const Plan plan = analyze(planned, analysis);
  for (const auto& [percent, verdict] : verdicts) {
    SweepPoint& point = result.points.emplace_back(
        summarize(simulate(declare_as_planned(scale_to_percent(percent), planned), plan, simulation)));
    point.utilization = percent / 100.0;
    point.verdict = verdict;
  }
  result.knee = find_knee(result.points);
  return result;
}

}  // namespace takt
