#include "planner/unit.hpp"

#include <unordered_map>

#include <takt/plan.hpp>

namespace takt {
namespace {

const std::vector<Section>& sections_of(const TaskSet& set, std::size_t owner) {
  return owner < set.tasks.size() ? set.tasks[owner].locks : set.servers[owner - set.tasks.size()].locks;
}

std::vector<Unit::Hold> holds_of(const TaskSet& set, std::size_t owner, const Rules& rules) {
  std::vector<Unit::Hold> holds;
  if (!rules.locks) return holds;
  const std::vector<LockUse> uses = lock_uses(sections_of(set, owner), rules.locks->names);
  Duration nested{};
  for (const LockUse& use : uses) nested += use.is_nested ? scale(rules.locking(), use.times, 1) : 0ns;
  for (const LockUse& use : uses) {
    Unit::Hold& hold =
        holds.emplace_back(Unit::Hold{.lock = use.lock, .section = use.longest, .times = use.times});
    if (owner < set.tasks.size()) hold.task = owner;
    for (const auto& [core, turn] : rules.locks->turns[use.lock])
      (core == rules.locks->cores[owner] ? hold.turn : hold.spin) += turn;
    hold.work = use.longest + rules.locking() + nested + hold.spin;
  }
  return holds;
}

/// What one job pays for its locks beyond their sections.
Duration locking_time(const std::vector<Unit::Hold>& holds, const Rules& rules) {
  Duration total{};
  for (const Unit::Hold& hold : holds)
    total = std::min(total + scale(rules.locking() + hold.spin, hold.times, 1), kLongestDuration);
  return total;
}

void add_holds(Unit& unit, const TaskSet& set, std::size_t owner, const Rules& rules) {
  const std::vector<Unit::Hold> holds = holds_of(set, owner, rules);
  unit.holds.insert(unit.holds.end(), holds.begin(), holds.end());
  unit.locking = std::max(unit.locking, locking_time(holds, rules));
  if (rules.locks && rules.locks->cores[owner]) unit.core = rules.locks->cores[owner];
}

/// On I/O and on the GPU together.
GpuWait sleeps_of(const TaskSet& set, std::size_t index, const Rules& rules) {
  const Duration waits = set.tasks[index].waits;
  const auto [time, count] = rules.gpu ? rules.gpu->waits[index] : GpuWait{};
  return {time + waits, count + (waits > 0ns ? 1 : 0)};
}

/// The reading of the CPU clock that follows a lane's only job is part of its overhead.
Duration cpu_time(const TaskSet& set, std::size_t index, const Rules& rules, bool alone = false) {
  const Task& task = set.tasks[index];
  if (task.is_measured()) return 0ns;
  const Duration work = task.wcet + rules.dispatch() + locking_time(holds_of(set, index, rules), rules);
  const GpuWait asleep = sleeps_of(set, index, rules);
  const bool reads_clock = !alone && work + asleep.time > kShortJob;
  // Each request also wakes those who wait for it, and so does the end of the job.
  const std::int64_t wakeups = asleep.sleeps + (task.gpu ? task.gpu->pieces() + 1 : 0);
  return work + (reads_clock ? rules.interrupt() : 0ns) + rules.overhead * wakeups;
}

Duration sleep_time(const TaskSet& set, std::size_t index, const Rules& rules) {
  const GpuWait asleep = sleeps_of(set, index, rules);
  return asleep.time + rules.latency * asleep.sleeps;
}

/// Offsets can keep tasks out of each other's frames. Where the cycle is too long to walk, all may meet.
Duration fullest_frame(const TaskSet& set, std::span<const std::size_t> tasks, const ExactPeriod& grid,
                       const Rules& rules) {
  const std::int64_t max_frame_count = 200'000 / std::ssize(tasks);
  const auto count_frames = [&](const ExactPeriod& time) {
    return saturate(Wide{time.span.count()} * grid.count / (Wide{time.count} * grid.span.count())).count();
  };
  const Duration origin = set.tasks[tasks.front()].offset;
  std::int64_t frame_count = 1;
  Duration total{};
  bool staggered = false;
  for (const std::size_t index : tasks) {
    const Task& task = set.tasks[index];
    frame_count =
        common_multiple(Duration{frame_count}, Duration{count_frames(task.get_exact_period())}).count();
    total = std::min(total + cpu_time(set, index, rules, tasks.size() == 1), kNever);
    staggered = staggered || task.offset != origin;
  }
  // A grid of 1ns may stand for a finer one.
  if (!staggered || total == kNever || frame_count > max_frame_count || grid.span == 1ns) return total;

  std::vector<Duration> frames(static_cast<std::size_t>(frame_count));
  for (const std::size_t index : tasks) {
    const Task& task = set.tasks[index];
    const Duration work = cpu_time(set, index, rules);
    const std::int64_t stride = count_frames(task.get_exact_period());
    const std::int64_t first = (count_frames({task.offset - origin}) % stride + stride) % stride;
    for (std::int64_t frame = first; frame < frame_count; frame += stride)
      frames[static_cast<std::size_t>(frame)] += work;
  }
  return std::ranges::max(frames);
}

Frame make_frame(const TaskSet& set, std::span<const std::size_t> tasks, Duration lead, const Rules& rules) {
  const Duration origin = set.tasks[tasks.front()].offset;
  ExactPeriod grid;
  Duration shift{};
  bool listens = false;
  Frame frame{.window = kNever};
  for (const std::size_t index : tasks) {
    const Task& task = set.tasks[index];
    const ExactPeriod period = task.get_exact_period();
    grid = get_common_divisor(get_common_divisor(grid, period), {task.offset - origin});
    shift = std::min(shift + period.round_down() - rules.get_min_gap(task), kNever);
    listens = listens || task.is_event();
    frame.window = std::min(frame.window, task.relative_deadline() + lead);
    frame.sleep = std::min(frame.sleep + sleep_time(set, index, rules), kNever);
    frame.sleeps += sleeps_of(set, index, rules).sleeps;
  }
  frame.length = std::max(grid.round_down() - shift, 1ns);
  frame.window = std::min(frame.window, frame.length);
  frame.work = fullest_frame(set, tasks, grid, rules) + lead + rules.overhead;
  // An event that comes early wakes the lane once more, and finding out when one came takes system calls.
  if (listens) frame.work += 2 * rules.overhead;
  if (shift + frame.sleep == 0ns && !listens) frame.grid = {grid, origin - lead};
  return frame;
}

Unit make_server_unit(const TaskSet& set, std::size_t index, const Rules& rules) {
  const ServerSpec& server = set.servers[index];
  const auto [budget, deadline, period] = server_reservation(server.budget, server.period, rules);
  Unit unit{.server = index, .core = server.core, .frame = {period, deadline, budget}};
  unit.utilization = unit.weight = share(budget, period);
  // One that is pinned goes on in idle time as an ordinary thread instead.
  unit.reclaims = server.reclaim && rules.scheduler == Scheduler::global;
  unit.can_queue = false;
  add_holds(unit, set, set.tasks.size() + index, rules);
  return unit;
}

}  // namespace

Unit make_unit(const TaskSet& set, std::span<const std::size_t> tasks, const Rules& rules) {
  const Task& first = set.tasks[tasks.front()];
  Unit unit;
  unit.measured = first.is_measured();
  unit.pooled = !rules.ideal && !unit.measured && set.platform.lanes == Lanes::per_core && first.lane.empty();
  const auto events = std::ranges::count_if(tasks, [&](std::size_t i) { return set.tasks[i].is_event(); });
  const Duration look = rules.look(unit.pooled ? rules.pooled_events : events);
  unit.listens = events > 0;
  for (const std::size_t index : tasks) {
    const Task& task = set.tasks[index];
    const Load load{
        .work = cpu_time(set, index, rules) + sleep_time(set, index, rules) + look,
        .deadline = rules.order_keys ? (*rules.order_keys)[index].deadline : task.relative_deadline(),
        .period = rules.get_min_gap(task)};
    unit.jobs.push_back({index,
                         load,
                         {task.get_exact_period(), task.offset},
                         task.max_shift > 0ns,
                         sleeps_of(set, index, rules).sleeps,
                         task.is_event()});
    if (task.core) unit.core = task.core;
    add_holds(unit, set, index, rules);
    if (!rules.ideal) unit.lead = std::max(unit.lead, task.lead);
    if (!unit.measured) unit.utilization += share(task.wcet, task.period);
    unit.weight += std::min(share(load.work, load.period), 2 * kWhole);
    unit.reclaims = unit.reclaims || task.reclaim;
    unit.rests = unit.rests && task.on_miss == OnMiss::skip;
    unit.can_queue = unit.can_queue && (tasks.size() == 1 || task.max_shift == 0ns);
  }
  unit.frame = make_frame(set, tasks, unit.lead, rules);
  if (!unit.pooled) unit.weight += std::min(share(unit.lead + rules.overhead, first.period), kWhole);

  // A job that outlasts its frame without missing its deadline is not followed by a rest.
  const bool outlasts = std::ranges::any_of(tasks, [&](std::size_t index) {
    const Task& task = set.tasks[index];
    const Duration rounding = task.period - task.get_exact_period().round_down();
    return task.relative_deadline() > unit.frame.length + task.max_shift + rounding;
  });
  const bool stops = tasks.size() == 1 && first.on_miss == OnMiss::stop;
  unit.strays = outlasts || !(unit.rests || stops);
  if (unit.listens && rules.may_catch_up && !rules.catches_up) {
    Rules catch_up_rules = rules;
    catch_up_rules.catches_up = true;
    unit.with_catch_up = std::make_shared<const Unit>(make_unit(set, tasks, catch_up_rules));
  }
  return unit;
}

Duration ideal_level(const Unit& unit) {
  return unit.measured ? kNever : unit.server ? unit.frame.window : unit.jobs.front().load.deadline;
}

std::array<std::optional<Duration>, kMostLocks> ideal_ceilings(const UnitList& units) {
  std::array<std::optional<Duration>, kMostLocks> least;
  std::array<std::optional<Duration>, kMostLocks> ceilings;
  for (const Unit* unit : units) {
    for (const Unit::Hold& hold : unit->holds) {
      const bool is_shared = least.at(hold.lock) || hold.turn > 0ns;
      least.at(hold.lock) =
          std::min(least.at(hold.lock).value_or(kNever), hold.turn > 0ns ? 0ns : ideal_level(*unit));
      if (is_shared) ceilings.at(hold.lock) = least.at(hold.lock);
    }
  }
  return ceilings;
}

std::vector<Unit> make_units(const TaskSet& set, const Rules& rules) {
  std::vector<std::vector<std::size_t>> groups;
  std::unordered_map<std::string_view, std::size_t> named;
  for (std::size_t index = 0; index < set.tasks.size(); ++index) {
    const std::string& lane = set.tasks[index].lane;
    const std::size_t group =
        rules.ideal || lane.empty() ? groups.size() : named.try_emplace(lane, groups.size()).first->second;
    if (group == groups.size()) groups.emplace_back();
    groups[group].push_back(index);
  }
  std::vector<Unit> units;
  units.reserve(groups.size());
  for (const auto& group : groups) units.push_back(make_unit(set, group, rules));
  for (std::size_t i = 0; i < set.servers.size(); ++i) units.push_back(make_server_unit(set, i, rules));
  return units;
}

}  // namespace takt
