#include "explain/tally.hpp"

#include <fmt/format.h>

#include <takt/locks.hpp>

namespace takt {
namespace {

using namespace std::chrono_literals;
using Kind = TraceEvent::Kind;

Duration with_margin(Duration time) {
  return std::clamp<Duration>(round_up(time + time / 4), 1ns, kLongestDuration);
}

/// Sets each section on the lock. Returns whether there is one.
bool set_length(std::vector<Section>& sections, const std::string& lock, Duration length) {
  bool found = false;
  for (Section& section : sections) {
    if (section.lock == lock) section.length = length;
    found = set_length(section.inner, lock, length) || section.lock == lock || found;
  }
  return found;
}

/// `job` has the sums for the present job.
void add_gpu_request(const TraceEvent& event, GpuReport& all, GpuReport& job) {
  ++all.requests;
  all.used += event.time(3);
  all.postponed += event.count(4);
  all.overlong += event.count(5);
  all.overruns += event.count(6);
  all.longest_request = std::max(all.longest_request, event.time(3));
  all.longest_job = std::max(all.longest_job, job.used += event.time(3));
  all.longest_wait = std::max(all.longest_wait, job.longest_wait += event.time(1) + event.time(2));
  all.most_requests = std::max(all.most_requests, ++job.requests);
}

}  // namespace

Tally::Tally(const RecordedRun& run, Duration whole_from)
    : run_{run},
      report_{.scheduler = run.plan.scheduler},
      tasks_(run.set.tasks.size()),
      servers_(run.set.servers.size()),
      whole_from_{whole_from - run.epoch} {
  const Plan& plan = run.plan;
  for (const Task& task : run.set.tasks)
    report_.tasks.push_back({task.name, plan.lanes[plan.tasks[report_.tasks.size()].lane].core});
  for (const ServerSpec& server : run.set.servers)
    report_.servers.push_back({server.name, plan.lanes[plan.servers[report_.servers.size()].lane].core});
  for (const std::string& lock : run.locks) report_.locks.push_back({lock});
}

void Tally::take(const TraceEvent& event) {
  last_ = event.clock - run_.epoch;
  // A core with no lane still holds plans and misses from long before the oldest job.
  if (first_ == kNever && last_ < whole_from_ && event.kind != Kind::start && event.kind != Kind::server_job)
    return;
  first_ = std::min(first_, last_);
  const std::uint64_t subject = event.count(0);
  if (event.kind == Kind::server_job || event.kind == Kind::server_left) {
    if (subject < servers_.size()) take_for_server(event, subject);
  } else if (event.kind == Kind::lock_hold || event.kind == Kind::lock_release) {
    if (event.count(1) < report_.locks.size()) take_for_lock(event, report_.locks[event.count(1)]);
  } else if (event.kind == Kind::stop) {
    has_stopped_ = true;
    report_.duration = event.time(0);
    report_.cpu = event.time(2);
  } else if (subject < tasks_.size()) {
    take_for_task(event, report_.tasks[subject], tasks_[subject]);
  }
}

void Tally::take_for_task(const TraceEvent& event, TaskReport& task, TaskTimes& times) {
  switch (event.kind) {
    case Kind::release:
      task.merged += event.count(3);
      break;
    case Kind::end:
      times.longest_cpu = std::max(times.longest_cpu, event.time(4));
      if (event.numbers[5] > 0) overheads_.record(event.time(5));
      task.undeclared_sleeps += event.numbers[6] == 2 ? 1U : 0U;
      if (event.numbers[7] == 0) break;
      ++task.completed;
      times.latency.record(event.time(2) - event.time(1));
      times.response.record(event.time(3) - event.time(1));
      break;
    case Kind::start:
      times.gpu_job = {};
      break;
    case Kind::gpu_request:
      report_.gpu = event.text;
      add_gpu_request(event, task.gpu ? *task.gpu : task.gpu.emplace(), times.gpu_job);
      break;
    case Kind::timeout:
      ++task.timeouts;
      [[fallthrough]];
    case Kind::miss:
      ++task.missed;
      break;
    case Kind::skip:
      task.skipped += event.count(1);
      break;
    case Kind::overrun:
      ++task.overruns;
      break;
    case Kind::task_left:
      task.skipped += event.count(1);
      task.unfinished += event.count(2);
      task.missed += event.count(3);
      task.overruns += event.count(4);
      task.deferred = event.count(5);
      break;
    default:
      break;
  }
}

void Tally::take_for_server(const TraceEvent& event, std::size_t index) {
  ServerReport& server = report_.servers[index];
  if (event.kind == Kind::server_left) {
    server.unfinished = event.count(1);
    server.refused = event.count(2);
    server.cpu = event.time(3);
    return;
  }
  ++server.completed;
  server.late += event.count(4);
  servers_[index].record(event.time(3) - event.time(1));
}

void Tally::take_for_lock(const TraceEvent& event, LockReport& lock) {
  if (event.kind == Kind::lock_hold) {
    ++lock.taken;
    lock.longest_wait = std::max(lock.longest_wait, event.time(2));
    lock.undeclared += event.numbers[3] == 0 ? 1U : 0U;
  } else {
    lock.longest_hold = std::max(lock.longest_hold, event.time(2));
    lock.overlong += event.count(4);
  }
}

void Tally::note_sleep(std::size_t task, const std::vector<Delay>& delays) {
  const auto sleep = std::ranges::find(delays, Cause::sleep, &Delay::cause);
  if (sleep != delays.end()) tasks_[task].longest_sleep = std::max(tasks_[task].longest_sleep, sleep->time);
}

void Tally::note_section(std::size_t row, std::size_t lock, Duration cpu, bool overlong) {
  SectionTimes& times = sections_[{row, lock}];
  times = {std::max(times.longest, cpu), times.overlong || overlong};
}

void Tally::note_lock_wait(const std::string& lock, Duration wait) {
  const auto found = std::ranges::find(report_.locks, lock, &LockReport::name);
  if (found != report_.locks.end()) found->longest_wait = std::max(found->longest_wait, wait);
}

/// A run that has stopped has told of those itself.
void Tally::note_unfinished(std::size_t task, bool late) {
  if (has_stopped_) return;
  ++report_.tasks[task].unfinished;
  report_.tasks[task].missed += late ? 1 : 0;
}

Report Tally::report() const {
  Report report = report_;
  const Duration from = begins();
  if (!has_stopped_ || from > 0ns) {
    report.duration = std::max((has_stopped_ ? report.duration : last_) - from, 0ns);
    report.cpu.reset();
    report.notes.push_back(
        fmt::format("The trace covers the run from {} to {}.", to_short_string(from),
                    has_stopped_ ? "its end" : to_short_string(last_) + ", and not its end"));
  }
  if (whole_from_ > from)
    report.notes.push_back(fmt::format(
        "Its busiest core's events reach back only to {}, so that core's counts are for less time.",
        to_short_string(whole_from_)));
  for (std::size_t i = 0; TaskReport & task : report.tasks) {
    task.released = task.completed + task.skipped + task.unfinished;
    task.latency = tasks_[i].latency.read();
    task.response = tasks_[i++].response.read();
  }
  for (std::size_t i = 0; ServerReport & server : report.servers) server.response = servers_[i++].read();
  return report;
}

const std::vector<Section>& Tally::sections_of(std::size_t row) const {
  const TaskSet& set = run_.set;
  return row < set.tasks.size() ? set.tasks[row].locks : set.servers[row - set.tasks.size()].locks;
}

std::vector<Assumption> Tally::assumptions() const {
  const Platform& platform = run_.set.platform;
  std::vector<Assumption> all;
  // A lane sees its wake-up only after it has paid for it.
  if (longest_wakeup_ >= 0ns)
    all.push_back({"latency", platform.latency, longest_wakeup_,
                   longest_wakeup_ <= platform.latency + 2 * platform.overhead});
  if (const Duration usual = overheads_.read().p50; usual > 0ns)
    all.push_back({"overhead", platform.overhead, usual, usual <= platform.overhead});
  for (std::size_t i = 0; i < tasks_.size(); ++i) {
    const Task& task = run_.set.tasks[i];
    const TaskTimes& times = tasks_[i];
    if (!task.is_measured() && times.longest_cpu > 0ns)
      all.push_back({"wcet of " + task.name, task.wcet, times.longest_cpu, report_.tasks[i].overruns == 0});
    if (const std::optional<GpuReport>& gpu = report_.tasks[i].gpu) {
      const GpuClaim claim = GpuClaim::of(task);
      all.push_back({"GPU budget of " + task.name, claim.budget, gpu->longest_job, gpu->overruns == 0});
      all.push_back(
          {"longest GPU request of " + task.name, claim.piece, gpu->longest_request, gpu->overlong == 0});
    }
    if (times.longest_sleep > 0ns)
      all.push_back({"waits of " + task.name, task.waits, times.longest_sleep,
                     task.waits > 0ns && times.longest_sleep <= task.waits + platform.latency});
  }
  for (const auto& [key, times] : sections_) {
    if (key.first + 1 == run_.rows()) continue;
    const std::vector<LockUse> uses = lock_uses(sections_of(key.first), run_.locks);
    const auto use = std::ranges::find(uses, key.second, &LockUse::lock);
    all.push_back({fmt::format("section of {} on {}", run_.name_of(key.first), run_.locks[key.second]),
                   use != uses.end() ? use->longest : 0ns, times.longest,
                   use != uses.end() && !times.overlong});
  }
  return all;
}

TaskSet Tally::suggest() const {
  TaskSet set = run_.set;
  if (longest_wakeup_ >= 0ns) set.platform.latency = std::min<Duration>(with_margin(longest_wakeup_), 1s);
  if (const Duration usual = overheads_.read().p50; usual > 0ns)
    set.platform.overhead = std::min<Duration>(with_margin(usual), 1s);
  for (const auto& [key, times] : sections_) {
    const auto [row, lock] = key;
    if (row + 1 == run_.rows()) continue;
    std::vector<Section>& sections =
        row < set.tasks.size() ? set.tasks[row].locks : set.servers[row - set.tasks.size()].locks;
    if (!set_length(sections, run_.locks[lock], with_margin(times.longest)))
      sections.push_back({run_.locks[lock], with_margin(times.longest)});
  }
  for (std::size_t i = 0; Task & task : set.tasks) {
    if (const std::optional<GpuReport>& gpu = report_.tasks[i].gpu)
      task.gpu = {with_margin(gpu->longest_job), with_margin(gpu->longest_request),
                  static_cast<int>(std::min<std::uint64_t>(gpu->most_requests, 1000))};
    const TaskTimes& times = tasks_[i++];
    if (times.longest_cpu > 0ns) task.wcet = with_margin(times.longest_cpu);
    if (times.longest_sleep > 0ns) task.waits = with_margin(times.longest_sleep);
    if (!task.is_measured()) cap_sections(task.locks, task.wcet);
  }
  for (ServerSpec& server : set.servers) cap_sections(server.locks, kLongestDuration);
  return set;
}

}  // namespace takt
