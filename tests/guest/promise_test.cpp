#include "support/promise.hpp"

#include <dlfcn.h>

#include <takt/gpu.hpp>

#include "guest/work.hpp"
#include "stand_in/stand_in_sections.hpp"
#include "support/gpu_programs.hpp"

namespace takt::test {
namespace {

/// One wake-up costs 7.3us here. At the limit of admission there is no headroom to hide a lower figure.
constexpr Duration kGuestOverhead = 8us;

/// The sections go where the simulator has them: at `before_locks`, but never across the sleep.
void play(const Scenario::Job& drawn, const StandInSections& sections, Job& job, std::optional<Gpu>& gpu) {
  constexpr Duration kOwnCost = 2us;
  const Duration outside =
      std::max(drawn.before_sleep + drawn.after_sleep - sections.length() - kOwnCost, 0ns);
  const Duration to_locks = std::min(drawn.before_locks, outside);
  const Duration to_sleep = std::min(drawn.before_sleep, outside);
  const auto lock = [&] { sections.run([](Duration length) { compute(length - 500ns); }); };
  compute(std::min(to_locks, to_sleep), job);
  if (to_locks < to_sleep) lock();
  compute(to_sleep - std::min(to_locks, to_sleep), job);
  if (drawn.sleep > 0ns) std::this_thread::sleep_for(drawn.sleep);
  for (const Duration length : drawn.gpu_requests) {
    if (gpu) gpu->occupy(length);
  }
  compute(std::max(to_locks, to_sleep) - to_sleep, job);
  if (to_locks >= to_sleep) lock();
  compute(outside - std::max(to_locks, to_sleep), job);
}

/// An event task's jobs send themselves its next events, and an ordinary thread adds the floods.
Report run_scenario(Scenario& scenario, Duration duration) {
  // Drawn beforehand, since a job may spend nothing beyond its wcet.
  std::vector<std::vector<Scenario::Job>> scripts(scenario.set.tasks.size());
  std::vector<std::atomic<bool>> enabled(scripts.size());
  std::vector<Event> flooded;
  std::atomic<int> late_deferred_job_count = 0;
  Executor executor{scenario.set};
  std::optional<Gpu> gpu;
  if (!gpu_tasks(scenario.set).empty()) gpu.emplace(executor, GpuOptions{.intercept = false});
  for (std::size_t task = 0; task < scripts.size(); ++task) {
    const Task& declared = scenario.set.tasks[task];
    std::vector<Duration> gaps;
    while (std::ssize(scripts[task]) < 2 * (duration / declared.period + 1)) {
      gaps.push_back(scenario.event_time(task, gaps.size() + 1) - scenario.event_time(task, gaps.size()));
      scripts[task].push_back(scenario.job(task, scripts[task].size()));
    }
    const auto event = declared.is_event() ? std::optional{executor.event(declared.name)} : std::nullopt;
    if (event) event->release();
    const bool is_flooded = event && scenario.is_flooded(task);
    if (is_flooded) flooded.push_back(*event);
    const StandInSections sections{executor, declared.locks, declared.wcet};
    executor.on(declared.name, [&, script = scripts[task].data(), gaps, event, is_flooded, sections,
                                is_promised = scenario.is_promised(task)](Job& job) {
      const Scenario::Job& drawn = script[job.index];
      job.shift_next(drawn.shift);
      if (event && !is_flooded) event->release(job.release + gaps[job.index]);
      delay_next_wakeup(drawn.next_wake_late);
      if (const auto other = drawn.toggles)
        executor.enable(scenario.set.tasks[*other].name, enabled[*other] = !enabled[*other]);
      play(drawn, sections, job, gpu);
      if (is_promised && job.deferral > 0ns && Clock::now() > job.deadline + job.deferral)
        ++late_deferred_job_count;
    });
  }
  bind_stand_in_servers(executor, scenario.seed);
  executor.start(duration);
  if (gpu) scenario.plan = executor.plan();  // With its room for other processes.
  for (const TimePoint end = Clock::now() + duration; !flooded.empty() && Clock::now() < end;) {
    for (const Event& event : flooded) event.release();
    std::this_thread::sleep_for(150us);
  }
  Report report = executor.wait();
  EXPECT_EQ(late_deferred_job_count, 0) << "seed " << scenario.seed << '\n' << to_yaml(scenario.set);
  return report;
}

/// An ordinary thread that is ready until it is destroyed, or that sleeps for `sleep_time` after each 100us.
std::jthread start_ordinary_thread(Duration sleep_time) {
  return std::jthread{[sleep_time](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      compute(100us);
      std::this_thread::sleep_for(sleep_time);
    }
  }};
}

class NoAdmittedPlanMisses : public testing::TestWithParam<Scheduler> {};

TEST_P(NoAdmittedPlanMisses, OnTheKernel) {
  const Scheduler scheduler = GetParam();
  const std::uint64_t seeds = count_seeds(scheduler == Scheduler::deadline ? 60 : 30);
  // A wake-up beyond platform.latency is outside the promise, but the kernel's reservations absorb it.
  const std::uint64_t kinds = scheduler == Scheduler::deadline ? 4 : 3;
  PromiseTally tally;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Recipe recipe{scheduler, 1, static_cast<Fault>(seed % kinds), kGuestOverhead, seed % 5 == 0};
    if (auto scenario = make_scenario(seed, recipe)) tally.check(*scenario, run_scenario(*scenario, 250ms));
  }
  std::cout << tally.promised_jobs << " promised jobs ran beside " << tally.faulty_misses
            << " misses of faulty tasks\n";
  EXPECT_GT(tally.promised_jobs, 30 * seeds);
  EXPECT_GT(tally.faulty_misses, 0);
  EXPECT_GT(std::min(tally.soft_jobs, tally.early_events), 0);
  EXPECT_EQ(tally.lock_waits > 0, scheduler != Scheduler::global);
}

/// Since Linux 6.12, ordinary threads that have waited for most of a second run among the lanes.
TEST(LongBusyIntervals, NoAdmittedPlanMissesBesideOrdinaryThreads) {
  const std::uint64_t seeds = count_seeds(3);
  PromiseTally tally;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Recipe recipe{.fault = seed % 3 == 2 ? Fault::overruns : Fault::none,
                        .overhead = kGuestOverhead,
                        .plain = seed % 4 != 3,
                        .has_long_job = true};
    auto scenario = make_scenario(seed, recipe);
    if (!scenario) continue;
    const std::jthread competitor = start_ordinary_thread(seed % 2 == 0 ? 0us : 200us);
    const Task& long_task = scenario->set.tasks.back();
    tally.check(*scenario, run_scenario(*scenario, long_task.offset + long_task.relative_deadline()));
  }
  EXPECT_GT(tally.promised_jobs, 20 * seeds);
}

TEST(GpuPromise, NoAdmittedPlanMissesBesideGreedyPrograms) {
  const GpuPrograms programs;
  const FakeGpuEnvironment environment{programs.scratch};
  ASSERT_NE(::dlopen(TAKT_FAKE_CUDA "/libcuda.so.1", RTLD_NOW), nullptr);
  const auto arbiter = programs.serve();
  const auto first = GpuPrograms::start(programs.under({}, {"greedy", "kernel=990", "sleeps=1"}));
  const auto second =
      GpuPrograms::start(programs.under({}, {"greedy", "kernel=30000", "batch=1", "sleeps=1"}));
  const std::uint64_t seeds = count_seeds(48);
  PromiseTally tally;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const Recipe recipe{seed % 2 == 0 ? Scheduler::deadline : Scheduler::fifo,
                        1,
                        static_cast<Fault>(seed % 3),
                        kGuestOverhead,
                        seed % 5 < 2,
                        true};
    if (auto scenario = make_scenario(seed, recipe); scenario && !gpu_tasks(scenario->set).empty())
      tally.check(*scenario, run_scenario(*scenario, 250ms));
  }
  std::cout << tally.promised_jobs << " promised jobs made " << tally.gpu_requests << " GPU requests\n";
  EXPECT_GT(tally.gpu_requests, 10 * seeds);
  EXPECT_GT(GpuPrograms::result_of(first->stop(SIGINT))["share"].get<double>() +
                GpuPrograms::result_of(second->stop(SIGINT))["share"].get<double>(),
            0.3);
}

INSTANTIATE_TEST_SUITE_P(Guest, NoAdmittedPlanMisses,
                         testing::Values(Scheduler::deadline, Scheduler::fifo, Scheduler::global),
                         scheduler_name);

/// The simulator charges the costs that the plan allows for, and the kernel somewhat less. A job that ends a
/// little sooner can escape a whole preemption, so the kernel's response lies between a simulation with no
/// overhead and one with the platform's.
TEST(Simulator, MatchesTheKernelOnADozenSets) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const auto scenario = make_scenario(100 + seed, {seed % 4 == 3 ? Scheduler::fifo : Scheduler::deadline, 1,
                                                     Fault::none, kGuestOverhead, true});
    ASSERT_TRUE(scenario);
    TaskSet set = scenario.value_or(Scenario{}).set;
    for (Task& task : set.tasks) task.wcet = task.wcet * 9 / 10;
    const Plan plan = analyze(set);
    const Report real = run_counted(set, 200ms);
    const auto simulated = [&](Duration overhead) {
      set.platform.overhead = overhead;
      return simulate(set, plan,
                      {.duration = 200ms, .wake_delay = [](std::size_t, Duration) { return 0ns; }});
    };
    const Report lean = simulated(0ns);
    const Report heavy = simulated(kGuestOverhead);
    for (std::size_t i = 0; i < set.tasks.size(); ++i) {
      const Duration mean = real.tasks[i].response.mean;
      const Duration tolerance = plan.lanes[plan.tasks[i].lane].allowance + mean / 100;
      EXPECT_EQ(real.tasks[i].completed, lean.tasks[i].completed);
      EXPECT_GE(mean, lean.tasks[i].response.mean - tolerance) << "seed " << seed << " task " << i;
      EXPECT_LE(mean, heavy.tasks[i].response.mean + tolerance) << "seed " << seed << " task " << i;
    }
  }
}

}  // namespace
}  // namespace takt::test
