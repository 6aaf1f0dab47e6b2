#include <kPageMarkup.hpp>
#include <kPageScript.hpp>
#include <kTimelineScript.hpp>

#include <algorithm>

#include "document.hpp"
#include "headline.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// How long the set takes to release about this many jobs.
Duration time_for(const TaskSet& set, double jobs) {
  const double per_hour = std::max(count_releases(set, 1h), 1.0);
  return std::clamp<Duration>(std::chrono::duration_cast<Duration>(1h * (jobs / per_hour)), 1us,
                              kLongestDuration);
}

/// Flat lists of numbers keep the page small.
Json timeline_json(const Timeline& timeline, Duration length, Duration origin) {
  std::vector<std::int64_t> slices;
  std::vector<std::int64_t> jobs;
  for (const auto& slice : timeline.slices) {
    slices.insert(slices.end(),
                  {static_cast<std::int64_t>(slice.task), slice.start.count(), slice.end.count()});
  }
  for (const auto& job : timeline.jobs) {
    jobs.insert(jobs.end(), {static_cast<std::int64_t>(job.task), job.release.count(), job.deadline.count(),
                             job.end ? std::max(*job.end, 0ns).count() : -1});
  }
  return {{"duration_ns", length.count()}, {"origin_ns", origin.count()}, {"slices", slices}, {"jobs", jobs}};
}

Json demand_json(const Analysis& analysis) {
  Json curves = Json::array();
  for (const DemandCurve& curve : demand_curves(analysis.set, analysis.plan)) {
    std::vector<std::int64_t> points;
    for (const auto& [interval, demand] : curve.points)
      points.insert(points.end(), {interval.count(), demand.count()});
    curves.push_back({{"core", curve.core ? Json(*curve.core) : Json(nullptr)},
                      {"cores", curve.cores},
                      {"points", points}});
  }
  return curves;
}

Json sweep_json(const Analysis& analysis, SimulationOptions simulation) {
  constexpr double kJobsPerPoint = 50'000;
  const auto has_load = [](const Task& task) {
    return task.enabled && (task.work ? task.work->least + task.work->most > 1ns : !task.is_measured());
  };
  if (std::ranges::none_of(analysis.set.tasks, has_load)) return nullptr;
  simulation.duration = time_for(analysis.set, kJobsPerPoint);
  return json_of(
      sweep(analysis.set, {.ideal = analysis.plan.ideal, .effort = Effort::kDefault / 16}, simulation));
}

std::string page(const Analysis& analysis, std::string_view title, const Report* report, Json data) {
  data.update({{"title", title},
               {"headline", headline(analysis)},
               {"room", describe_room(analysis)},
               {"causes", describe_causes(analysis)},
               {"analysis", json_of(analysis)},
               {"report", report != nullptr ? json_of(*report) : Json(nullptr)},
               {"demand", demand_json(analysis)}});
  return document(kPageMarkup, data, std::string{kTimelineScript} + kPageScript);
}

}  // namespace

Duration timeline_length(const TaskSet& set) {
  constexpr double kMostJobs = 30'000;
  return time_for(set, kMostJobs);
}

std::string to_html(const Analysis& analysis, std::string_view title, SimulationOptions simulation,
                    const Report* report) {
  simulation.timeline = nullptr;
  const Json sweep = sweep_json(analysis, simulation);
  simulation.duration = std::min(simulation.duration, timeline_length(analysis.set));
  Timeline timeline{.until = simulation.duration + simulation.duration / 8};
  simulation.timeline = &timeline;
  simulate(analysis.set, analysis.plan, simulation);
  return page(analysis, title, report,
              {{"timeline", timeline_json(timeline, simulation.duration, 0ns)},
               {"sweep", sweep},
               {"findings", nullptr}});
}

std::string to_html(const Analysis& analysis, std::string_view title, const Report& report,
                    const RecordedTimeline& recorded) {
  const auto& [timeline, origin, findings] = recorded;
  return page(analysis, title, &report,
              {{"timeline", timeline_json(timeline, timeline.until, origin)},
               {"sweep", nullptr},
               {"findings", findings}});
}

}  // namespace takt
