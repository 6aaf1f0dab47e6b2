#include <fmt/format.h>

#include <deque>
#include <map>

#include <takt/error.hpp>

#include "simulator/simulated_kernel.hpp"

namespace takt {
namespace {

/// Some minutes of work, so that a slip in a unit does not look like a hang.
constexpr double kMostReleases = 2e9;

void check(const TaskSet& set, const Plan& plan, const SimulationOptions& options) {
  const auto require = [](bool holds, const std::string& message) {
    if (!holds) throw Error{Error::Kind::input, message};
  };
  require(plan.tasks.size() == set.tasks.size() && plan.servers.size() == set.servers.size(),
          "the plan was made for another task set");
  require(options.duration > 0ns && options.duration <= kLongestDuration,
          "the time to simulate must be more than 0 and at most 30 days");
  require(options.quantum >= 1us, "the quantum must be at least 1us");
  require(options.gpu_background.size() <= 16 &&
              std::ranges::all_of(options.gpu_background,
                                  [](Duration length) { return length >= 10us && length <= 1s; }),
          "the GPU's background can be up to 16 programs, with requests of 10us to 1s");
  const double releases = count_releases(set, options.duration);
  require(releases <= kMostReleases,
          fmt::format("that is {:.3g} jobs, and the limit is {:.0g}; simulate a shorter time", releases,
                      kMostReleases));
}

/// The first miss of a task with `on_miss: stop`, or `kNever`.
Duration first_stop(const World& world) {
  Duration stop = world.stop;
  for (std::size_t i = 0; i < world.set.tasks.size(); ++i) {
    const Task& task = world.set.tasks[i];
    const detail::Ledger& ledger = world.ledgers[i];
    if (task.on_miss == OnMiss::stop && ledger.is_overdue(task, world.end, kNever))
      stop = std::min(stop, ledger.get_arrival(task) + task.relative_deadline() + 1ns);
  }
  return stop;
}

/// Cores that share data go in step.
void run_together(World& world, std::deque<SimulatedKernel>& kernels, Duration limit) {
  std::vector<SimulatedKernel*> live;
  live.reserve(kernels.size());
  for (SimulatedKernel& kernel : kernels) live.push_back(&kernel);
  Duration gpu_end = world.end;
  for (const Task& task : world.set.tasks) gpu_end = std::max(gpu_end, world.end + task.relative_deadline());
  const auto rouse = [&](std::vector<std::size_t>& lanes, Duration now, bool for_gpu) {
    for (const std::size_t lane : lanes) {
      for (SimulatedKernel* kernel : live) kernel->rouse(lane, now, for_gpu);
    }
    lanes.clear();
  };
  while (!live.empty()) {
    const auto first = std::ranges::min_element(live, {}, &SimulatedKernel::next_event);
    const Duration until = std::min(limit, world.stop);
    if (world.gpu && world.gpu->next_event() <= (*first)->next_event() &&
        world.gpu->next_event() <= std::min(until, gpu_end)) {
      const Duration now = world.gpu->next_event();
      world.gpu->advance(now);
      rouse(world.gpu->roused, now, true);
      continue;
    }
    const bool goes_on = (*first)->advance(until);
    rouse(world.roused, (*first)->now(), false);
    if (world.gpu) rouse(world.gpu->roused, (*first)->now(), true);
    if (!goes_on) live.erase(first);
  }
}

void run_cores(World& world, Duration limit) {
  std::map<std::optional<int>, std::vector<std::size_t>> domains;
  for (std::size_t i = 0; i < world.plan.lanes.size(); ++i) domains[world.plan.lanes[i].core].push_back(i);
  std::deque<SimulatedKernel> kernels;
  for (const auto& [core, lanes] : domains) {
    const auto watchdog = std::ranges::find(world.plan.watchdogs, core, &Watchdog::core);
    const bool guarded = world.options.policy == Policy::edf && watchdog != world.plan.watchdogs.end();
    SimulatedKernel& kernel = kernels.emplace_back(world, lanes, core ? 1 : world.plan.cores.size(),
                                                   guarded ? watchdog->reservation : Reservation{});
    while (!world.is_coupled() && kernel.advance(std::min(limit, world.stop))) {
    }
  }
  if (world.is_coupled()) run_together(world, kernels, limit);
  for (SimulatedKernel& kernel : kernels) kernel.cut_off();
}

Report read(const World& world, Duration now) {
  Report report{.scheduler = world.plan.scheduler,
                .simulated = true,
                .duration = world.end,
                .servers = world.servers,
                .chains = world.chains.read(),
                .locks = world.locks.reports(),
                .gpu = world.gpu ? "simulated" : ""};
  for (std::size_t i = 0; i < world.set.tasks.size(); ++i) {
    report.tasks.push_back(world.ledgers[i].read(world.set.tasks[i], world.end, now));
    report.tasks.back().core = world.plan.lanes[world.plan.tasks[i].lane].core;
    if (world.set.tasks[i].gpu) report.tasks.back().gpu = world.gpu->report(i);
  }
  return report;
}

}  // namespace

double count_releases(const TaskSet& set, Duration duration) {
  double count = 0;
  for (const Task& task : set.tasks)
    count += static_cast<double>(ceil_div(duration, task.period)) *
             static_cast<double>(task.gpu ? task.gpu->pieces() : 1);
  for (const ServerSpec& server : set.servers) {
    if (server.load)
      count += static_cast<double>(ceil_div(duration, std::min(server.load->gap, server.period)));
  }
  return count;
}

Report simulate(const TaskSet& set, const Plan& plan, const SimulationOptions& options) {
  check(set, plan, options);
  World world{set, plan, options, options.duration};
  run_cores(world, kNever / 2);
  const Duration stop = first_stop(world);
  if (stop == kNever) return read(world, kNever / 2);

  // A job is found to be late only when it ends, so a miss that stops the run needs a second pass up to it.
  if (options.timeline != nullptr) *options.timeline = {.until = options.timeline->until};
  World again{set, plan, options, std::min(options.duration, stop)};
  run_cores(again, stop);
  Report report = read(again, stop);
  report.notes.push_back(
      fmt::format("A miss stopped the run at {}, as on_miss asks.", to_short_string(stop)));
  return report;
}

}  // namespace takt
