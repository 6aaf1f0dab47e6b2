#include "simulator/world.hpp"

#include "planner/chains.hpp"

namespace takt {

World::World(const TaskSet& tasks, const Plan& planned, const SimulationOptions& chosen, Duration length)
    : set{tasks},
      plan{planned},
      options{chosen},
      rules{rules_for(set, plan.scheduler, plan.ideal)},
      end{length},
      ledgers{detail::make_ledgers(set)},
      mailboxes(set.tasks.size()),
      servers(set.servers.size()),
      chains{set},
      locks{set},
      releases(set.tasks.size()) {
  if (!gpu_tasks(set).empty()) gpu = std::make_unique<SimulatedGpu>(set, plan, options);
  for (const auto& sources : event_sources(set)) {
    for (const std::size_t source : sources) releases[source].push_back(is_fed.size());
    is_fed.push_back(!sources.empty());
  }
}

Step SectionSteps::next(const Rules& rules, Duration& done, Duration allowed) {
  const LockStep& step = steps_.front();
  if (!std::exchange(computes_, !computes_)) {
    return {step.takes ? Step::Kind::lock : Step::Kind::unlock, 0ns, static_cast<std::uint8_t>(step.lock),
            done > allowed};
  }
  steps_ = steps_.subspan(1);
  done += step.then;
  return {Step::Kind::compute, step.then + (step.takes ? rules.locking() : 0ns)};
}

void World::add_slice(std::size_t row, Duration from, Duration to) const {
  if (from >= std::min(to, options.timeline->until)) return;
  auto& slices = options.timeline->slices;
  if (!slices.empty() && slices.back().task == row && slices.back().end == from) {
    slices.back().end = to;
  } else {
    slices.push_back({row, from, to});
  }
}

}  // namespace takt
