#include "solve/layout.hpp"

#include <algorithm>
#include <utility>

#include "solve/programs.hpp"

namespace takt::placement {
namespace {

constexpr std::int64_t kEffortOfAnalysis = 300;  // Times the square of the number of sets.

int count_cores(const std::vector<Program>& programs) {
  std::size_t cores = 0;
  for (const Program& program : programs) cores += program.set.platform.cores.size();
  return static_cast<int>(cores);
}

}  // namespace

Layout::Layout(const Problem& given, std::int64_t allowed_effort)
    : problem{given}, effort{allowed_effort}, spots_(given.items.size(), kNowhere) {
  for (const Problem::Machine& machine : problem.machines)
    loads_.push_back({{}, machine.amount, {}, machine.gpus});
  for (const Pool& pool : problem.pools) free_gpus_.push_back(pool.gpus);
}

const std::vector<Program>* Layout::programs_on(std::uint32_t host, std::optional<std::size_t> also) {
  std::vector<std::size_t> jobs = loads_[host].jobs;
  if (also) jobs.push_back(*also);
  std::erase_if(jobs, [&](std::size_t job) { return !problem.items[job].is_real_time; });
  std::ranges::sort(jobs);
  const int cores = problem.cluster.hosts[host].cores;
  const auto [entry, is_new] = programs_.try_emplace({cores, jobs});
  std::optional<std::vector<Program>>& programs = entry->second;
  if (is_new) programs = plan_programs(problem.cluster, jobs, cores);
  effort -= is_new ? kEffortOfAnalysis * std::ssize(jobs) * std::ssize(jobs) : 10;
  return programs ? &*programs : nullptr;
}

bool Layout::fits(std::size_t job, Spot spot) {
  --effort;
  const Problem::Item& item = problem.items[job];
  const std::uint32_t host = problem.pools[spot].host;
  const Load& load = loads_[host];
  if (free_gpus_[spot] < item.gpus || !problem.floor(job, host).amount.fits_in(load.free) ||
      problem.value(job, spot) == 0)
    return false;
  if (!item.is_real_time) return true;
  const std::vector<Program>* programs = programs_on(host, job);
  return programs != nullptr &&
         std::int64_t{1000} * (count_cores(*programs) - load.task_cores) <= load.free.cores;
}

double Layout::gain(std::size_t job, Spot spot) const {
  const Problem::Item& item = problem.items[job];
  const Load& load = loads_[problem.pools[spot].host];
  return problem.value(job, spot) - item.sensitivity * load.pressure - item.pressure * load.sensitivity;
}

double Layout::put(std::size_t job, Spot spot) {
  const double change = gain(job, spots_[job] = spot);
  loads_[problem.pools[spot].host].jobs.push_back(job);
  count(job, spot, 1);
  return change;
}

double Layout::lift(std::size_t job) {
  const Spot spot = std::exchange(spots_[job], kNowhere);
  if (spot == kNowhere) return 0;
  std::erase(loads_[problem.pools[spot].host].jobs, job);
  count(job, spot, -1);
  return -gain(job, spot);
}

void Layout::count(std::size_t job, Spot spot, int sign) {
  const Problem::Item& item = problem.items[job];
  const std::uint32_t host = problem.pools[spot].host;
  Load& load = loads_[host];
  const Amount floor = problem.floor(job, host).amount;
  const Amount wish = item.options.empty() ? Amount{} : item.options.back().amount - floor;
  load.free -= {sign * floor.cores, sign * floor.memory};
  load.wish += {sign * wish.cores, sign * wish.memory};
  load.free_gpus -= sign * item.gpus;
  free_gpus_[spot] -= sign * item.gpus;
  load.pressure += sign * item.pressure;
  load.sensitivity += sign * item.sensitivity;
  if (!item.is_real_time) return;
  load.task_sets += sign;
  // Fewer tasks can in rare cases fail where more passed. The host is then overfull, until that is undone.
  const std::vector<Program>* programs = programs_on(host);
  const int cores = programs != nullptr ? count_cores(*programs) : kMostCores + 1;
  load.free.cores -= std::int64_t{1000} * (cores - load.task_cores);
  load.task_cores = cores;
}

}  // namespace takt::placement
