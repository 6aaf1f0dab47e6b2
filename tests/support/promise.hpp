#pragma once

#include "support/common.hpp"
#include "support/scenario.hpp"

namespace takt::test {

/// Checks what admission promises, over many runs.
struct PromiseTally {
  std::uint64_t runs = 0;
  std::uint64_t promised_jobs = 0;
  std::uint64_t faulty_misses = 0;  ///< Shows that the faults did bite.
  std::uint64_t soft_jobs = 0;
  std::uint64_t early_events = 0;
  std::uint64_t measured_chains = 0;
  std::uint64_t lock_waits = 0;
  std::uint64_t gpu_requests = 0;
  std::uint64_t postponed = 0;

  void check(const Scenario& scenario, const Report& report) {
    ++runs;
    expect_all_accounted_for(report);
    const bool all_honest = std::ranges::count(scenario.faults, Fault::none) == std::ssize(scenario.faults);
    for (std::size_t i = 0; i < report.tasks.size(); ++i) {
      const TaskReport& task = report.tasks[i];
      const auto context = [&] {
        return fmt::format("{} of seed {}\n{}", task.name, scenario.seed, to_yaml(scenario.set));
      };
      faulty_misses += scenario.is_promised(i) ? 0 : task.missed;
      const GpuReport gpu = task.gpu.value_or(GpuReport{});
      postponed += gpu.postponed;
      if (!scenario.is_promised(i)) continue;
      gpu_requests += gpu.requests;
      EXPECT_EQ(gpu.postponed + gpu.overlong + gpu.overruns, 0) << context();
      promised_jobs += task.completed;
      EXPECT_EQ(task.skipped + task.overruns + task.undeclared_sleeps, 0) << context();
      // The plan counts from a deferred release, so the caller checks those jobs one by one.
      EXPECT_LE(task.missed, task.deferred) << context();
      EXPECT_LE(task.unfinished, std::min<std::uint64_t>(task.deferred, 1)) << context();
      if (!all_honest || task.deferred > 0) continue;
      EXPECT_LE(task.response.max, scenario.plan.tasks[i].response) << context();
    }
    for (std::size_t i = 0; all_honest && i < report.chains.size(); ++i) {
      // The bounds assume that the first task's events keep to its period, and that no task skips an event.
      const std::vector<std::size_t> tasks = chain_tasks(scenario.set)[i];
      const auto has_missed = [&](std::size_t task) { return report.tasks[task].missed > 0; };
      if (report.tasks[tasks.front()].deferred > 0 || std::ranges::any_of(tasks, has_missed)) continue;
      const auto& [reaction, age, verdict] = scenario.plan.chains[i];
      if (report.chains[i].reaction.max > 0ns) ++measured_chains;
      EXPECT_LE(report.chains[i].reaction.max, reaction) << scenario.seed << '\n' << to_yaml(scenario.set);
      EXPECT_LE(report.chains[i].age.max, age.value_or(kNever)) << scenario.seed << '\n'
                                                                << to_yaml(scenario.set);
    }
    for (const ServerReport& server : report.servers) soft_jobs += server.completed;
    for (const LockReport& lock : report.locks) lock_waits += lock.longest_wait > 5us ? 1U : 0U;
    for (const TaskReport& task : report.tasks) early_events += task.deferred;
  }
};

inline std::uint64_t count_seeds(std::uint64_t usual) {
  const char* wanted = ::secure_getenv("TAKT_SEEDS");
  return wanted != nullptr ? std::stoull(wanted) : usual;
}

}  // namespace takt::test
