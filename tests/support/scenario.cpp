#include "support/scenario.hpp"

#include <algorithm>
#include <array>

#include "support/textbook.hpp"

namespace takt::test {
namespace {

using namespace std::chrono_literals;

/// Draws only from the engine itself, whose sequence the standard fixes.
struct Dice {
  std::mt19937_64 engine;
  bool one_in(std::uint64_t n) { return engine() % n == 0; }
  Duration up_to(Duration most) { return Duration{engine() % static_cast<std::uint64_t>(most.count() + 1)}; }
};

void add_features(TaskSet& set, Dice& dice) {
  if (dice.one_in(6)) set.platform.lanes = Lanes::per_core;
  for (std::size_t i = 0; i < set.tasks.size(); ++i) {
    Task& task = set.tasks[i];
    if (i > 0 && dice.one_in(4)) {
      Task& before = set.tasks[i - 1];
      if (before.lane.empty()) before.lane = "lane-" + before.name;
      task.lane = before.lane;
      if (!dice.one_in(4))
        task.set_rate(before.get_exact_period().get_hertz() / static_cast<double>(1 + dice.engine() % 2));
      task.offset = before.offset + (dice.one_in(2) ? before.period : 0ns);
      task.deadline.reset();
    }
    if (dice.one_in(8)) task.deadline = task.period + dice.up_to(task.period);
    if (dice.one_in(6)) task.lead = dice.up_to(150us);
    if (dice.one_in(5)) task.waits = dice.up_to(task.period / 5);
    if (dice.one_in(5)) task.max_shift = dice.up_to(task.period / 20);
    if (dice.one_in(8)) task.on_miss = OnMiss::catch_up;
    task.enabled = !dice.one_in(8);
    task.reclaim = dice.one_in(10);
  }
}

void add_events(TaskSet& set, Dice& dice) {
  for (Task& task : set.tasks) {
    if (!dice.one_in(3)) continue;
    task.trigger = Trigger::event;
    task.lead = task.max_shift = 0ns;
    if (dice.one_in(2)) task.jitter = dice.up_to(task.period / 4);
    for (Task& mate : set.tasks) {
      if (!task.lane.empty() && mate.lane == task.lane) mate.max_shift = 0ns;
    }
  }
}

/// One that is flooded, one whose job never returns, or one that is woken as often as can be.
void add_server(TaskSet& set, Dice& dice) {
  const Duration period = 1ms + dice.up_to(20ms);
  const Duration budget = period / 20 + dice.up_to(period / 3);
  const std::array<std::pair<Duration, Duration>, 4> loads{
      {{budget / 8, budget / 3}, {period, 1h}, {100us, 1us}, {period, budget / 3}}};
  const auto [gap, work] = loads.at(dice.engine() % loads.size());
  set.servers.push_back({.name = "s" + std::to_string(set.servers.size()),
                         .budget = budget,
                         .period = period,
                         .reclaim = dice.one_in(4),
                         .queue = 64,
                         .load = ServerLoad{gap, Work{work, work}}});
}

void add_chain(TaskSet& set, Dice& dice) {
  Chain chain{.name = "c" + std::to_string(set.chains.size())};
  // In the file's order, so that events do not go round in a circle.
  for (const Task& task : set.tasks) {
    if (task.enabled && chain.tasks.size() < 4 && !dice.one_in(3)) chain.tasks.push_back(task.name);
  }
  if (!chain.tasks.empty()) set.chains.push_back(std::move(chain));
}

/// Two locks, the second sometimes inside the first.
void add_locks(TaskSet& set, Dice& dice) {
  const auto choose = [&](Duration room) {
    std::vector<Section> sections;
    const auto length = [&] { return 1us + dice.up_to(std::min(room / 2, dice.one_in(3) ? room : 100us)); };
    if (!dice.one_in(3)) sections.push_back({"a", length(), dice.one_in(5) ? 2 : 1});
    if (!dice.one_in(3)) return sections;
    if (sections.empty() || !dice.one_in(3)) {
      sections.push_back({"b", length()});
    } else {
      sections[0].inner.push_back({"b", 1ns + dice.up_to(sections[0].length / 2)});
    }
    return sections;
  };
  for (Task& task : set.tasks) {
    task.locks = choose(task.wcet);
    if (set.platform.core_count > 1 && task.lane.empty() && dice.one_in(4)) task.core = dice.engine() % 2;
  }
  for (ServerSpec& server : set.servers) server.locks = choose(server.budget);
}

void add_gpu(TaskSet& set, Dice& dice) {
  for (Task& task : set.tasks) {
    const Duration window = std::min(task.relative_deadline(), task.least_gap());
    if (window < 5ms || dice.one_in(4)) continue;
    const Duration budget = 100us + dice.up_to(window / 2);
    task.gpu = {budget, budget / static_cast<int>(1 + dice.engine() % 4) + 1us};
    if (dice.one_in(5)) task.gpu->requests = static_cast<int>(1 + dice.engine() % 6);
  }
}

void scale_sections(std::vector<Section>& sections, int thousandths) {
  for (Section& section : sections) {
    section.length = std::max(section.length * thousandths / 1000, 1ns);
    scale_sections(section.inner, thousandths);
  }
}

void add_soft_work(TaskSet& set, Dice& dice) {
  if (dice.one_in(2)) add_events(set, dice);
  while (set.servers.size() < 3 && dice.one_in(2)) add_server(set, dice);
  while (set.chains.size() < 2 && dice.one_in(2)) add_chain(set, dice);
}

/// As most real systems are: many tasks share a period, and are released together.
void make_harmonic(TaskSet& set, Dice& dice) {
  constexpr std::array<Duration, 5> kPeriods{2ms, 4ms, 5ms, 10ms, 20ms};
  for (Task& task : set.tasks) {
    const Duration period = kPeriods.at(dice.engine() % kPeriods.size());
    task.wcet = task.wcet * (period / 1us) / (task.period / 1us);
    // In every other set, 600 Hz to 60 Hz, whose periods are not whole nanoseconds.
    task.set_rate((set.tasks.size() % 2 == 0 ? 1000.0 : 1200.0) / static_cast<double>(period / 1ms));
    task.deadline = dice.one_in(4) ? std::optional{period / 2} : std::nullopt;
    task.offset = dice.one_in(6) ? 1ms : 0ms;
  }
}

/// Beside many fast lanes, the plan's allowance for overheads would hide a loss of 5%.
void keep_few_slow_tasks(TaskSet& set) {
  set.tasks.resize(2);
  for (Task& task : set.tasks) {
    task.period = 20ms + task.period * 8;
    task.rate.reset();
    if (task.deadline) task.deadline = 20ms + *task.deadline * 8;
  }
}

/// Its deadline is well below its period, so that the demand test limits it before the capacity does.
void add_long_job(TaskSet& set, Dice& dice) {
  // The fair server starts after about a second, with a deadline one second later.
  const Duration deadline = dice.one_in(4) ? 1100ms + dice.up_to(1900ms) : 2s + dice.up_to(300ms);
  set.tasks.push_back({.name = "long",
                       .period = deadline * 3 / 2 + dice.up_to(deadline),
                       .wcet = deadline,
                       .deadline = deadline,
                       .offset = dice.up_to(100ms)});
}

TaskSet random_set(Dice& dice, const Recipe& recipe) {
  TaskSet set;
  set.platform.scheduler = recipe.scheduler;
  set.platform.core_count = recipe.cores;
  set.platform.overhead = recipe.overhead;
  const bool harmonic = dice.one_in(3);
  const std::size_t count =
      (2 + dice.engine() % (harmonic ? 11 : 5)) * static_cast<std::size_t>(recipe.cores);
  for (const auto& [wcet, deadline, period] :
       textbook::random_tasks(dice.engine, count, recipe.cores, 1e6, 20e6, 0.4)) {
    Task& task = set.tasks.emplace_back(Task{.name = "t" + std::to_string(set.tasks.size()),
                                             .period = Duration{period},
                                             .wcet = Duration{wcet} + 20us});
    if (dice.one_in(2)) task.deadline = Duration{deadline};
    if (dice.one_in(2)) task.offset = dice.up_to(task.period);
  }
  if (harmonic) make_harmonic(set, dice);
  if (recipe.has_long_job) keep_few_slow_tasks(set);
  if (!recipe.plain && !(harmonic && dice.one_in(2))) add_features(set, dice);
  if (!recipe.plain && dice.one_in(2)) add_soft_work(set, dice);
  if (recipe.has_long_job) add_long_job(set, dice);
  if (!recipe.plain && recipe.scheduler != Scheduler::global && dice.one_in(2)) add_locks(set, dice);
  if (recipe.gpu) add_gpu(set, dice);
  return set;
}

TaskSet at_load(TaskSet set, int thousandths) {
  for (Task& task : set.tasks) task.wcet = std::max(task.wcet * thousandths / 1000, 1ns);
  for (ServerSpec& server : set.servers) server.budget = server.budget * thousandths / 1000;
  for (Task& task : set.tasks) {
    if (!task.gpu) continue;
    const Duration budget = std::max(task.gpu->budget * thousandths / 1000, 1ns);
    task.gpu = {budget, std::min(task.gpu->piece() * thousandths / 1000 + 1ns, budget), task.gpu->requests};
  }
  for (Task& task : set.tasks) scale_sections(task.locks, thousandths);
  for (ServerSpec& server : set.servers) scale_sections(server.locks, thousandths);
  return set;
}

}  // namespace

std::optional<Scenario> make_scenario(std::uint64_t seed, const Recipe& recipe) {
  const AnalysisOptions quick{.effort = 2'000'000};
  Dice dice{std::mt19937_64{seed}};
  const TaskSet full = random_set(dice, recipe);
  int good = 0;
  for (int step = 512; step > 0; step /= 2) {
    if (analyze(at_load(full, good + step), quick).admitted) good += step;
  }
  if (good < 50) return std::nullopt;
  // Event tasks catch up only where the plan has room to spare.
  const int lighter = good * 3 / 4;
  if (seed % 5 == 1 && std::ranges::any_of(full.tasks, &Task::is_event) &&
      analyze(at_load(full, lighter), quick).admitted)
    good = lighter;

  Scenario scenario{.set = at_load(full, good),
                    .plan = {},
                    .faults = {},
                    .seed = seed,
                    .has_long_job = recipe.has_long_job};
  scenario.plan = analyze(scenario.set, quick);
  const std::size_t spared = dice.engine() % full.tasks.size();
  for (std::size_t task = 0; task < full.tasks.size(); ++task) {
    const bool with_spared = scenario.plan.tasks[task].lane == scenario.plan.tasks[spared].lane;
    scenario.faults.push_back(with_spared || dice.one_in(3) ? Fault::none : recipe.fault);
  }
  return scenario;
}

bool Scenario::is_promised(std::size_t task) const {
  return std::ranges::all_of(plan.lanes[plan.tasks[task].lane].tasks,
                             [&](std::size_t mate) { return faults[mate] == Fault::none; });
}

bool Scenario::is_flooded(std::size_t task) const { return (seed / 7 + task) % 3 == 0; }

bool Scenario::has_conforming_events(std::size_t task) const { return (seed / 7 + task) % 3 == 1; }

Duration Scenario::event_time(std::size_t task, std::uint64_t index) const {
  const Task& declared = set.tasks[task];
  const auto count = static_cast<std::int64_t>(index);
  if (is_flooded(task)) return declared.period * count / 100;
  // As close together as is allowed, or anywhere in a period of its own.
  const Duration spread = has_conforming_events(task) ? declared.jitter : declared.period;
  const Duration late = stand_in_work({.work = Work{0ns, 2 * spread}}, seed, task, index) - spread / 2;
  const Duration fast_period = declared.period - declared.period / 1000;
  return declared.offset + fast_period * count + std::clamp(late, 0ns, spread);
}

Scenario::Job Scenario::job(std::size_t task, std::uint64_t index) const {
  // The stand-in's draw serves as a quick hash.
  auto up_to = [&, stream = 100 * task](Duration most) mutable {
    return stand_in_work({.work = Work{0ns, most}}, seed, ++stream, index);
  };
  const auto one_in = [&](int n) { return up_to(Duration{n - 1}) == 0ns; };
  const Task& declared = set.tasks[task];
  // Short jobs would leave a busy interval of seconds too much slack.
  Duration work = one_in(5) && !has_long_job ? up_to(declared.wcet) : declared.wcet;
  if (faults[task] == Fault::spins && index >= 2) work = 1h;
  if (faults[task] == Fault::overruns && one_in(3)) work += up_to(10 * declared.wcet);

  Job job{};
  job.before_sleep = one_in(2) ? 0ns : up_to(work);
  job.after_sleep = work - job.before_sleep;
  job.before_locks = one_in(3) ? work : one_in(2) ? 0ns : up_to(std::min(work, 20 * declared.wcet));
  job.sleep = one_in(3) ? up_to(declared.waits) : declared.waits;
  job.shift = one_in(3) ? up_to(declared.max_shift) : -declared.max_shift;
  const GpuClaim claim = GpuClaim::of(declared);
  const int greed = faults[task] == Fault::overruns && one_in(2) ? 4 : 1;
  for (Duration left = claim.budget * greed;
       left > 0ns && std::ssize(job.gpu_requests) < claim.pieces * greed;)
    left -= job.gpu_requests.emplace_back(
        std::min(left, one_in(5) ? 1ns + up_to(claim.piece - 1ns) : claim.piece));
  if (faults[task] == Fault::wakes_late && one_in(10)) job.next_wake_late = up_to(declared.period);
  for (std::size_t other = 0; other < set.tasks.size(); ++other) {
    if (set.tasks[other].enabled || other == task) continue;
    const std::optional<int> core = plan.lanes[plan.tasks[other].lane].core;
    if (core == plan.lanes[plan.tasks[task].lane].core && one_in(8)) job.toggles = other;
  }
  return job;
}

}  // namespace takt::test
