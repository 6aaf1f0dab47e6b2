#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>

#include <takt/error.hpp>
#include <takt/task_file.hpp>

#include "rt_app/pacing.hpp"
#include "yaml_tree.hpp"

namespace takt::rt_app {
namespace {

constexpr int kMaxSectionCount = 10'000;  ///< The task file's limit on `times`.

double compute_utilization(Duration cpu_time, Duration period) {
  return static_cast<double>(cpu_time.count()) / static_cast<double>(period.count());
}

/// One task that covers all of `jobs`, of which there is at least one.
Task cover_jobs(const std::vector<ThreadJob>& jobs, Differences& differences) {
  const auto [lightest, heaviest] = std::ranges::minmax(jobs, {}, &ThreadJob::cpu_time);
  const auto [fastest, slowest] = std::ranges::minmax(jobs, {}, &ThreadJob::period);
  Task task{.period = fastest.period,
            .wcet = heaviest.cpu_time,
            .deadline = fastest.period,
            .work = Work{lightest.cpu_time, heaviest.cpu_time}};
  for (const ThreadJob& job : jobs) {
    task.deadline = std::min(task.relative_deadline(), job.deadline.value_or(job.period));
    task.waits = std::max(task.waits, job.sleep_time);
    merge_sections(task.locks, job.sections);
  }
  if (lightest.cpu_time != heaviest.cpu_time)
    differences.notes.emplace("its jobs differ, so the longest is its wcet");
  if (fastest.period != slowest.period)
    differences.notes.emplace("its periods differ, so it has the shortest");
  if (std::ranges::none_of(jobs, [&](const ThreadJob& job) {
        return job.cpu_time == task.wcet && job.period == task.period;
      })) {
    differences.load_changes.insert(fmt::format("no job has both the wcet of {} and the period of {}",
                                                to_string(task.wcet), to_string(task.period)));
  }
  return task;
}

void apply_reservation(const DeadlineParameters& reservation, Pacing::Kind pacing, Task& task,
                       Differences& differences) {
  const auto& [runtime, period, deadline, is_enforced] = reservation;
  const bool has_releases = pacing == Pacing::Kind::timer || pacing == Pacing::Kind::wait;
  if (!is_enforced && !has_releases) return;
  const bool is_throttled =
      is_enforced && compute_utilization(task.wcet, task.period) > compute_utilization(runtime, period);
  if (is_throttled && !has_releases) {
    task = {.period = period, .wcet = runtime, .deadline = deadline, .locks = task.locks};
    differences.notes.emplace("it uses up its reservation, which became its wcet and period");
    return;
  }
  if (is_throttled) {
    differences.load_changes.insert(fmt::format(
        "its reservation of {} every {} throttles it in rt-app, and the task has all that its jobs need",
        to_string(runtime), to_string(period)));
  }
  // Otherwise a reservation's period is not a job's.
  if (period > task.period || (runtime > Duration{} && task.wcet > runtime && period != task.period)) return;
  task.wcet = std::max(task.wcet, runtime);
  if (deadline > Duration{}) task.deadline = deadline;
}

/// Empty if the thread is left out.
std::optional<Task> convert_thread(Thread& thread, const std::optional<Pacing>& pacing) {
  Differences& differences = thread.differences;
  if (thread.instance_count == 0) {
    differences = {.notes = {"left out, since its instance or loop is 0"}};
    return std::nullopt;
  }
  JobList list = list_computing_jobs(thread, pacing.value_or(Pacing{}));
  if (list.jobs.empty()) {
    differences.notes = {"left out, since it has no run"};
    return std::nullopt;
  }
  if (!pacing) {
    differences.load_changes = {"left out, since no timer or sleep sets the rate at which it is woken"};
    return std::nullopt;
  }
  differences.load_changes.merge(list.differences.load_changes);
  const bool is_reserved = thread.reservation && thread.reservation->is_enforced;
  Differences job_differences;
  Task task = cover_jobs(list.jobs, job_differences);
  if (pacing->kind != Pacing::Kind::busy) {
    differences.notes.merge(job_differences.notes);
    differences.load_changes.merge(job_differences.load_changes);
  } else if (is_reserved) {
    task.period = task.wcet;
  } else if (thread.legacy_period > Duration{}) {
    task.deadline = task.period = thread.legacy_period;
    differences.load_changes.emplace(
        "it got its \"period\", but without a timer rt-app runs it without pause");
  } else {
    differences.load_changes = {"left out, since it has no timer and never sleeps"};
    return std::nullopt;
  }
  if (pacing->kind == Pacing::Kind::sleep)
    differences.notes.emplace("it has no timer, so its run and sleep together became its period");
  if (thread.reservation) apply_reservation(*thread.reservation, pacing->kind, task, differences);
  if (is_reserved && pacing->kind != Pacing::Kind::yield && has_steady_event(thread, Event::Kind::yield))
    differences.load_changes.emplace("the time that a job waits after \"yield\" is left out");
  if (thread.loop_count && !thread.has_endless_phase())
    differences.notes.emplace("its loop ends, and a task runs until it is stopped");

  task.offset = std::min(thread.delay + list.start_delay, kLongestDuration);
  if (pacing->kind == Pacing::Kind::wait) task.trigger = Trigger::event;
  if (thread.has_absolute_timer) task.on_miss = OnMiss::catch_up;
  if (task.deadline == task.period) task.deadline.reset();
  if (task.work == Work{task.wcet, task.wcet}) task.work.reset();
  return task;
}

/// The CPUs that all phases allow, or else those that any does. Empty if no phase restricts them.
std::set<int> find_allowed_cpus(Thread& thread) {
  std::map<int, std::size_t> phase_counts;
  std::size_t restricted_count = 0;
  for (const Phase& phase : thread.phases) {
    if (!phase.cpus.empty()) ++restricted_count;
    for (const int cpu : phase.cpus) ++phase_counts[cpu];
  }
  std::set<int> common;
  std::set<int> all;
  for (const auto& [cpu, count] : phase_counts) {
    all.insert(cpu);
    if (count == restricted_count) common.insert(cpu);
  }
  if (common.empty() && !all.empty())
    thread.differences.load_changes.emplace("its phases move it between CPUs, and a task stays on one");
  return common.empty() ? all : common;
}

void collect_held_locks(const std::vector<Section>& sections, std::set<std::string>& locks) {
  for (const Section& section : sections) {
    if (section.length > Duration{}) locks.insert(section.lock);
    collect_held_locks(section.inner, locks);
  }
}

/// Makes `sections` valid in a task file. An empty section can still be blocked, so it stays if its lock is
/// one of `held_locks`, with rt-app's resolution as its length.
void fit_sections(std::vector<Section>& sections, Duration max_length,
                  const std::set<std::string>& held_locks, Differences& differences) {
  for (Section& section : sections) {
    if (section.length > max_length || section.times > kMaxSectionCount)
      differences.load_changes.insert(
          fmt::format("its sections of \"{}\" were cut to the limits of a task", excerpt(section.lock)));
    section.length =
        std::min<Duration>(std::max<Duration>(section.length, std::chrono::microseconds{1}), max_length);
    section.times = std::min(section.times, kMaxSectionCount);
    fit_sections(section.inner, section.length, held_locks, differences);
  }
  std::erase_if(sections, [&](const Section& section) {
    return section.inner.empty() && !held_locks.contains(section.lock);
  });
}

class TaskSetBuilder {
 public:
  void add_thread(Thread& thread, Task task) {
    const std::set<int> cpus = find_allowed_cpus(thread);
    for (const int cpu : cpus) core_utilizations_.try_emplace(cpu);
    collect_held_locks(task.locks, held_locks_);
    for (int instance = 0; instance < thread.instance_count && entries_.size() <= kMostTasks; ++instance) {
      const std::string name =
          thread.instance_count == 1 ? thread.name : fmt::format("{}-{}", thread.name, instance);
      // As workgen does with a repeated key.
      for (task.name = name; !names_.insert(task.name).second;)
        task.name = name + std::to_string(++suffixes_[name]);
      entries_.push_back({task, cpus, &thread.differences});
    }
  }

  TaskSet build() && {
    TaskSet set;
    pin_tasks();
    for (Entry& entry : entries_) {
      fit_sections(entry.task.locks, entry.task.wcet, held_locks_, *entry.differences);
      set.tasks.push_back(std::move(entry.task));
    }
    if (named_cores(set).size() < core_utilizations_.size()) {
      for (const auto& [core, utilization] : core_utilizations_) set.platform.cores.push_back(core);
    }
    return set;
  }

 private:
  struct Entry {
    Task task;
    std::set<int> cpus;
    Differences* differences;
  };

  /// A task has one core or any, so one that may use only some gets the least loaded of those: the most
  /// restricted tasks first, and among those the heaviest.
  void pin_tasks() {
    std::vector<Entry*> restricted;
    for (Entry& entry : entries_) {
      if (entry.cpus.size() == 1 || (!entry.cpus.empty() && entry.cpus.size() < core_utilizations_.size()))
        restricted.push_back(&entry);
    }
    std::ranges::stable_sort(restricted, {}, [](const Entry* entry) {
      return std::pair{entry->cpus.size(), -compute_utilization(entry->task.wcet, entry->task.period)};
    });
    for (Entry* entry : restricted) {
      const int core = std::ranges::min(entry->cpus, {}, [&](int cpu) { return core_utilizations_[cpu]; });
      core_utilizations_[core] += compute_utilization(entry->task.wcet, entry->task.period);
      entry->task.core = core;
      if (entry->cpus.size() > 1)
        entry->differences->notes.emplace("it was pinned to the least loaded of its cpus");
    }
  }

  std::vector<Entry> entries_;
  std::map<int, double> core_utilizations_;
  std::set<std::string> held_locks_;
  std::set<std::string> names_;
  std::map<std::string, int> suffixes_;
};

}  // namespace
}  // namespace takt::rt_app

namespace takt {

Import import_rt_app(const std::filesystem::path& file) {
  rt_app::Workload workload = rt_app::read_workload(file);
  const auto pacings = rt_app::find_pacings(workload.threads);
  rt_app::TaskSetBuilder builder;
  for (std::size_t index = 0; rt_app::Thread & thread : workload.threads) {
    if (auto task = rt_app::convert_thread(thread, pacings[index++]))
      builder.add_thread(thread, std::move(*task));
  }
  Import result{std::move(builder).build()};
  for (const std::string& section : workload.ignored_sections)
    result.notes.push_back(fmt::format("not carried over: the section \"{}\"", section));
  for (const rt_app::Thread& thread : workload.threads) {
    for (const std::string& note : thread.differences.notes)
      result.notes.push_back(fmt::format("{}: {}", excerpt(thread.name), note));
    for (const std::string& change : thread.differences.load_changes) {
      result.notes.push_back(fmt::format("{}: the load differs: {}", excerpt(thread.name), change));
      result.changes_load = true;
    }
  }
  if (result.set.tasks.empty()) {
    result.notes.insert(result.notes.begin(), file.string() + ": found no periodic thread under \"tasks\"");
    throw Error{Error::Kind::input, fmt::format("{}", fmt::join(result.notes, "\n  "))};
  }
  validate(result.set);
  return result;
}

}  // namespace takt
