#include "solve/packer.hpp"

#include <algorithm>
#include <climits>

#include "solve/programs.hpp"

namespace takt::placement {
namespace {

double fraction(std::int64_t part, std::int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::int64_t>(whole, 1));
}

}  // namespace

Packer::Packer(Layout& layout) : layout_{layout}, problem_{layout.problem}, cursors_(problem_.types.size()) {}

/// The gain decides, and the rest only breaks its ties.
double Packer::score(std::size_t job, Spot spot) const {
  const std::uint32_t host = problem_.pools[spot].host;
  const Problem::Item& item = problem_.items[job];
  const Problem::Machine& machine = problem_.machines[host];
  const Layout::Load& load = layout_.load_of(host);
  const Amount floor = problem_.floor(job, host).amount;
  const Amount left = load.free - floor;
  const auto least_of = [&](const Amount& amount) {
    return std::min(fraction(amount.cores, machine.amount.cores),
                    fraction(amount.memory, machine.amount.memory));
  };
  const double gpus = fraction(load.free_gpus - item.gpus, machine.gpus);
  // GPUs with no cores or memory to go with them are lost.
  const double stranded = std::max(gpus - least_of(left), 0.0) -
                          std::max(fraction(load.free_gpus, machine.gpus) - least_of(load.free), 0.0);
  const Amount wish =
      item.options.empty() || problem_.is_proportional ? Amount{} : item.options.back().amount - floor;
  const double fit =
      wish.cores > 0 || wish.memory > 0 ? least_of(left - load.wish - wish) : -(gpus + least_of(left)) / 8;
  const double merging = item.is_real_time && load.task_cores > 0 ? 1 : 0;
  return layout_.gain(job, spot) + 1e-5 * (fit - stranded + merging);
}

/// Task sets that share a host can share cores. But many make a large program that is slow to analyse, so a
/// crowd forms only where there is no other room.
Spot Packer::find(std::size_t job, std::uint32_t type) {
  if (!problem_.items[job].is_real_time) return find(job, type, INT_MAX);
  Spot spot = kNowhere;
  for (int crowd = 2; spot == kNowhere && crowd / 4 < std::ssize(problem_.items); crowd *= 4)
    spot = find(job, type, crowd);
  return spot;
}

Spot Packer::find(std::size_t job, std::uint32_t type, int most_task_sets) {
  const Problem::Item& item = problem_.items[job];
  const std::size_t enough = item.is_real_time ? 8 : 32;
  std::vector<std::size_t>& failures = failures_[{type, item.allowed}];
  const bool is_plain = !item.is_real_time && item.options.empty();
  const auto needs_no_more = [&](std::size_t other) {
    return problem_.items[other].gpus <= item.gpus && problem_.items[other].amount.fits_in(item.amount);
  };
  if (is_plain && std::ranges::any_of(failures, needs_no_more)) return kNowhere;

  std::pair<double, Spot> best{0, kNowhere};
  std::size_t found = 0;
  const auto consider = [&](Spot spot) {
    if (layout_.load_of(problem_.pools[spot].host).task_sets > most_task_sets || !layout_.fits(job, spot))
      return false;
    if (const double value = score(job, spot); best.second == kNowhere || value > best.first)
      best = {value, spot};
    return ++found == 1;
  };
  const std::vector<Spot>& spots = problem_.pools_of_type[type];
  const std::size_t start = cursors_[type];
  // Once it has one, it looks only so much further.
  for (std::size_t step = 0, end = spots.size(); step < end && found < enough; ++step) {
    const std::size_t at = start + step < spots.size() ? start + step : start + step - spots.size();
    if (!consider(spots[at])) continue;
    cursors_[type] = at;
    end = std::min(end, step + 8 * enough);
  }
  if (item.previous != kNowhere && problem_.pools[item.previous].type == type) consider(item.previous);
  for (std::size_t at = 0; item.preferred != 0 && at < spots.size() && found < 2 * enough; ++at) {
    if (problem_.is_in(item.preferred, problem_.pools[spots[at]].host)) consider(spots[at]);
  }
  if (found == 0 && is_plain && failures.size() < 64) failures.push_back(job);
  return best.second;
}

Spot Packer::find(std::size_t job) {
  Spot best = kNowhere;
  for (const auto& [type, speed] : problem_.items[job].speeds) {
    const Spot spot = find(job, type);
    if (spot != kNowhere && (best == kNowhere || score(job, spot) > score(job, best))) best = spot;
  }
  return best;
}

void Packer::insert(std::size_t job, Spot spot) {
  if (spot != kNowhere && layout_.gain(job, spot) > 0) layout_.put(job, spot);
}

void sort_for_packing(const Problem& problem, std::vector<std::size_t>& jobs) {
  using Rank = std::tuple<double, bool, int, double, std::int64_t, std::int64_t>;
  std::vector<std::pair<Rank, std::size_t>> ranked;
  ranked.reserve(jobs.size());
  for (const std::size_t job : jobs) {
    const Problem::Item& item = problem.items[job];
    const std::optional<TaskSet>& tasks = problem.cluster.jobs[job].tasks;
    const Amount most = item.options.empty() ? item.amount : item.options.back().amount;
    ranked.push_back({{-item.weight * (1 + item.waiting), item.allowed == 0, -item.gpus,
                       tasks ? -utilization_of(*tasks) : 0, -most.cores, -most.memory},
                      job});
  }
  std::ranges::sort(ranked);
  std::ranges::transform(ranked, jobs.begin(), &std::pair<Rank, std::size_t>::second);
}

}  // namespace takt::placement
