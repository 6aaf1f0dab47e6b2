#include <algorithm>

#include "solve/route.hpp"
#include "solve/search.hpp"
#include "solve/tell.hpp"
#include "validate.hpp"

namespace takt::placement {
namespace {

template <class Test>
std::vector<std::size_t> waiting_jobs(const Layout& layout, Test test) {
  std::vector<std::size_t> jobs;
  for (std::size_t job = 0; job < layout.problem.items.size(); ++job) {
    if (layout.spot_of(job) == kNowhere && test(job)) jobs.push_back(job);
  }
  sort_for_packing(layout.problem, jobs);
  return jobs;
}

void stay_if_it_fits(Layout& layout, std::size_t job) {
  const Spot previous = layout.problem.items[job].previous;
  if (previous != kNowhere && layout.fits(job, previous)) layout.put(job, previous);
}

/// They come before all else, and only the analysis knows their size.
void place_task_sets(Layout& layout, Packer& packer) {
  const auto is_real_time = [&](std::size_t job) { return layout.problem.items[job].is_real_time; };
  for (const std::size_t job : waiting_jobs(layout, is_real_time)) stay_if_it_fits(layout, job);
  for (const std::size_t job : waiting_jobs(layout, is_real_time)) packer.insert(job, packer.find(job));
}

/// The simplex takes time in the square of the size. Of a large cluster it solves a sample, whose prices
/// leave the incremental solver little to do.
Routing solve_flow(const Layout& layout, const Placement* from) {
  constexpr std::int64_t kMostForSimplex = 3000;
  std::map<std::string, std::int64_t> prices = from != nullptr ? from->prices : decltype(prices){};
  if (from == nullptr) {
    const std::int64_t thinning = 1 + std::ssize(layout.problem.items) / kMostForSimplex;
    Routing sample{layout, {}, thinning};
    solve_afresh(sample.network);
    if (thinning == 1) return sample;
    prices = sample.prices();
  }
  Routing routing{layout, prices};
  solve_incrementally(routing.network);
  return routing;
}

void follow_flow(Layout& layout, Packer& packer, const Routing& routing) {
  for (std::size_t job = 0; job < layout.problem.items.size(); ++job) {
    if (routing.route_of(job).stays) stay_if_it_fits(layout, job);
  }
  for (const std::size_t job :
       waiting_jobs(layout, [&](std::size_t one) { return routing.route_of(one).type.has_value(); }))
    packer.insert(job, packer.find(job, routing.route_of(job).type.value_or(0)));
}

void fill_gaps(Layout& layout, Packer& packer) {
  for (const std::size_t job : waiting_jobs(layout, [](std::size_t /*job*/) { return true; }))
    packer.insert(job, packer.find(job));
}

}  // namespace

Placement place(const Cluster& cluster, const PlaceOptions& options) {
  check_cluster(cluster);
  const Problem problem{cluster, options};
  Layout layout{problem, 0};
  Packer packer{layout};
  place_task_sets(layout, packer);

  Placement placement;
  const Routing routing = solve_flow(layout, options.from);
  placement.prices = routing.prices();
  follow_flow(layout, packer, routing);
  fill_gaps(layout, packer);

  layout.effort = options.effort;
  improve(layout, packer);
  fill_gaps(layout, packer);
  // The complete search knows nothing of shares above the floor.
  layout.effort = options.effort;
  const bool has_shares = !options.is_proportional && std::ranges::any_of(cluster.jobs, [](const Job& job) {
    return !job.scaling.empty();
  });
  placement.is_optimal = !has_shares && search_exactly(layout);
  tell(layout, placement);
  return placement;
}

bool places_all_that_must_run(const Cluster& cluster, const Placement& placement) {
  return std::ranges::equal(cluster.jobs, placement.jobs, [](const Job& job, const Assignment& assignment) {
    return assignment.host || (!job.tasks && job.kind == Kind::batch);
  });
}

}  // namespace takt::placement
