#include "support/promise.hpp"

namespace takt::test {
namespace {

/// Events that keep to their period and jitter are not deferred. Any other job keeps to the plan from its
/// deferred release on.
void expect_event_jobs_within_plan(const Scenario& scenario, const Timeline& timeline) {
  const bool has_no_faults = std::ranges::count(scenario.faults, Fault::none) == std::ssize(scenario.faults);
  for (const Timeline::Job& job : timeline.jobs) {
    if (!scenario.is_promised(job.task)) continue;
    const Duration limit =
        has_no_faults ? job.release + scenario.plan.tasks[job.task].response.value_or(0ns) : job.deadline;
    ASSERT_LE(job.end.value_or(kNever), limit + job.deferral) << scenario.seed << '\n'
                                                              << to_yaml(scenario.set);
    if (job.deferral == 0ns) continue;
    ASSERT_FALSE(scenario.set.chains.empty() && scenario.has_conforming_events(job.task)) << scenario.seed;
  }
}

/// Wake-ups are on time or as late as the platform allows, which is the worst for the kernel's period.
Report simulate_scenario(const Scenario& scenario) {
  SimulationOptions options{.duration = 1s, .seed = scenario.seed, .servers_overshoot = true};
  options.gpu_background = {scenario.seed % 2 == 0 ? 1ms : 30ms, 300us};
  options.gpu_background.resize(scenario.seed / 3 % 3);
  options.event_time = [&](std::size_t task, std::uint64_t index) {
    return scenario.event_time(task, index);
  };
  options.script = [&](SimulatedJob& job) {
    const Scenario::Job drawn = scenario.job(job.task, job.index);
    job = {job.task,    job.index,     drawn.before_sleep, drawn.sleep,       drawn.after_sleep,
           drawn.shift, drawn.toggles, drawn.before_locks, drawn.gpu_requests};
  };
  options.wake_delay = [&](std::size_t /*lane*/, Duration planned) {
    return stand_in_work({.work = Work{0ns, 1ns}}, scenario.seed, 0,
                         static_cast<std::uint64_t>(planned.count())) == 0ns
               ? scenario.set.platform.latency
               : 0ns;
  };
  Timeline timeline{.until = kNever};
  if (std::ranges::any_of(scenario.set.tasks, &Task::is_event)) options.timeline = &timeline;
  Report report = simulate(scenario.set, scenario.plan, options);
  expect_event_jobs_within_plan(scenario, timeline);
  return report;
}

/// With fewer seeds, as under the sanitizers, the scenarios need not include every kind of task.
constexpr std::uint64_t kEnoughForAllKinds = 150;

class NoAdmittedPlanMisses : public testing::TestWithParam<std::tuple<Scheduler, int>> {};

TEST_P(NoAdmittedPlanMisses, InTheSimulator) {
  const auto [scheduler, cores] = GetParam();
  const std::uint64_t seeds = count_seeds(cores == 1 ? 1500 : 300);
  PromiseTally tally;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Fault fault = std::array{Fault::none, Fault::spins, Fault::overruns}.at(seed % 3);
    if (const auto scenario = make_scenario(seed, {scheduler, cores, fault, 5us, seed % 4 == 0})) {
      tally.check(*scenario, simulate_scenario(*scenario));
    }
  }
  if (seeds < kEnoughForAllKinds) return;
  EXPECT_GT(tally.runs, seeds / 5);
  EXPECT_GT(tally.faulty_misses, seeds);
  EXPECT_GT(std::min({tally.soft_jobs, tally.early_events, tally.measured_chains}), 0);
  EXPECT_EQ(tally.lock_waits > 0, scheduler != Scheduler::global);
}

TEST_P(NoAdmittedPlanMisses, WithGpuTasksBesideGreedyPrograms) {
  const auto [scheduler, cores] = GetParam();
  const std::uint64_t seeds = count_seeds(300);
  PromiseTally tally;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Fault fault = std::array{Fault::none, Fault::spins, Fault::overruns}.at(seed % 3);
    if (const auto scenario = make_scenario(seed, {scheduler, cores, fault, 5us, seed % 2 == 0, true}))
      tally.check(*scenario, simulate_scenario(*scenario));
  }
  // Lanes that sleep are seldom admitted when they can move between cores.
  if ((scheduler == Scheduler::global && cores > 1) || seeds < kEnoughForAllKinds) return;
  EXPECT_GT(tally.gpu_requests, 10 * seeds);
  EXPECT_GT(tally.postponed, 0);
}

INSTANTIATE_TEST_SUITE_P(Promise, NoAdmittedPlanMisses,
                         testing::Combine(testing::Values(Scheduler::deadline, Scheduler::fifo,
                                                          Scheduler::global),
                                          testing::Values(1, 2)),
                         [](const auto& named) {
                           return fmt::format("{}_{}", word(std::get<0>(named.param)),
                                              std::get<1>(named.param));
                         });

}  // namespace
}  // namespace takt::test
