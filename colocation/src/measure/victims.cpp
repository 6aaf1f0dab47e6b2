#include "measure/victims.hpp"

#include <fmt/format.h>
#include <sys/resource.h>

#include <algorithm>
#include <map>
#include <thread>

#include "linux/scheduling.hpp"
#include "measure/counters.hpp"
#include "measure/specimen.hpp"
#include "user_command.hpp"

namespace takt::colocation {
namespace {

using namespace std::chrono_literals;

constexpr Duration kWindow = 160ms;

double nanoseconds_in(Duration time) { return static_cast<double>(time.count()); }

class CommandVictim final : public Victim {
 public:
  explicit CommandVictim(const ProfileOptions& options)
      : program_{options.command[0]}, command_{make_user_command(options.command, options.user)} {
    subjects = {fs::path{program_}.filename()};
    sites = find_sites(affinity(), {});
  }

  std::optional<Window> measure() override {
    Timing timing;
    int runs = 0;
    for (const TimePoint end = Clock::now() + kWindow; runs == 0 || Clock::now() < end; ++runs) {
      errors_.clear();
      Child child{command_, {.is_held = true, .errors = errors_.descriptor()}};
      Counters counters{child.id()};
      const TimePoint start = Clock::now();
      child.release();
      const int status = child.wait_for(kLongestDuration).value_or(-1);
      const double time = nanoseconds_in(Clock::now() - start);
      if (status != 0) throw Error{Error::Kind::input, errors_.describe(program_, status)};
      timing = {timing.mean + time, std::max(timing.tail, time), 1, timing.cpi + counters.take_cpi()};
    }
    timing.mean /= runs;
    timing.cpi /= runs;
    return Window{.cores = static_cast<int>(sites.size()), .timings = {timing}};
  }

 private:
  std::string program_;
  std::vector<std::string> command_;
  ErrorLog errors_;
};

class TaskVictim final : public Victim {
 public:
  TaskVictim(std::unique_ptr<Top> top, const std::vector<ExecutorStatus>& executors,
             std::unique_ptr<Specimen> program)
      : top_{std::move(top)}, program_{std::move(program)} {
    has_tasks = true;
    sites = find_sites(affinity(), executors);
    for (const ExecutorStatus& executor : executors) {
      runs_.emplace_back(executor.process, executor.run);
      for (const TaskStatus& task : executor.tasks) {
        subjects.push_back(task.counts.name);
        window_ = std::clamp<Duration>(2 * task.detail.period, window_, 600ms);
      }
    }
    if (subjects.size() > kMostSubjects)
      throw Error{Error::Kind::input,
                  fmt::format("there are {} tasks; a profile holds {}", subjects.size(), kMostSubjects)};
  }
  TaskVictim(const TaskVictim&) = delete;
  TaskVictim& operator=(const TaskVictim&) = delete;
  ~TaskVictim() override {
    if (program_) program_->end();
  }

  std::optional<Window> measure() override {
    // The second post is the first whose jobs all ran under this window's conditions.
    if (!look() || !await_post()) return std::nullopt;
    const std::vector<TaskStatus> first = tasks_;
    const TimePoint start = Clock::now();
    for (const TaskStatus& task : first)
      counters_.try_emplace(task.detail.thread, task.detail.thread).first->second.take_cpi();
    std::vector<Duration> longest(first.size());
    while (Clock::now() < start + window_) {
      if (!await_post()) return std::nullopt;
      for (std::size_t i = 0; i < longest.size(); ++i)
        longest[i] = std::max(longest[i], tasks_[i].detail.recent_cpu);
    }
    const double seconds = nanoseconds_in(Clock::now() - start) / 1e9;
    std::map<int, double> cpi;
    for (auto& [thread, counters] : counters_) cpi[thread] = thread > 0 ? counters.take_cpi() : 0;

    Window window{.cores = static_cast<int>(
                      std::max<std::ptrdiff_t>(std::ranges::count_if(sites, &Site::has_tasks), 1))};
    for (std::size_t i = 0; i < first.size(); ++i) {
      const auto jobs = static_cast<double>(tasks_[i].detail.timed_jobs - first[i].detail.timed_jobs);
      const double mean =
          nanoseconds_in(tasks_[i].detail.timed_cpu - first[i].detail.timed_cpu) / std::max(jobs, 1.0);
      window.timings.emplace_back();
      if (jobs > 0 && mean > 0)
        window.timings.back() = {mean, std::max(nanoseconds_in(longest[i]), mean), jobs / seconds,
                                 cpi[first[i].detail.thread]};
    }
    return window;
  }

 private:
  /// False if an executor has ended.
  bool look() {
    const std::vector<ExecutorStatus> all = top_->sample();
    tasks_.clear();
    age_ = kNever;
    for (const auto& run : runs_) {
      const auto found = std::ranges::find(
          all, run, [](const ExecutorStatus& status) { return std::pair{status.process, status.run}; });
      if (found == all.end()) return false;
      tasks_.insert(tasks_.end(), found->tasks.begin(), found->tasks.end());
      age_ = std::min(age_, found->duration);
    }
    return tasks_.size() == subjects.size();
  }

  bool await_post() {
    const Duration before = age_;
    for (const TimePoint limit = Clock::now() + 10s; Clock::now() < limit;) {
      std::this_thread::sleep_for(5ms);
      if (!look()) return false;
      if (age_ > before) return true;
    }
    return false;
  }

  std::unique_ptr<Top> top_;
  std::unique_ptr<Specimen> program_;
  std::vector<std::pair<int, std::string>> runs_;
  std::vector<TaskStatus> tasks_;
  std::map<int, Counters> counters_;
  Duration window_ = kWindow;
  Duration age_{};
};

/// The limits with which an unprivileged takt program can use `fifo` and lock its memory. Without
/// CAP_SYS_RESOURCE this fails, and the program reports what it lacks.
void raise_realtime_limits(pid_t process) {
  constexpr rlimit kPriorityLimit{99, 99};
  constexpr rlimit kLockedMemoryLimit{RLIM_INFINITY, RLIM_INFINITY};
  ::prlimit(process, RLIMIT_RTPRIO, &kPriorityLimit, nullptr);
  ::prlimit(process, RLIMIT_MEMLOCK, &kLockedMemoryLimit, nullptr);
}

}  // namespace

std::unique_ptr<Victim> find_victim(const ProfileOptions& options, Duration timeout) {
  const std::vector<std::string>& command = options.command;
  auto top = std::make_unique<Top>(true);
  if (command.empty()) {
    std::vector<ExecutorStatus> executors;
    // One that has only just been started may not be listening yet.
    for (int tries = 0; tries < 10 && (executors = Top{}.sample()).empty(); ++tries)
      std::this_thread::sleep_for(20ms);
    if (executors.empty())
      throw Error{Error::Kind::input, "no executor is running; start one, or give a command after --"};
    for (const TimePoint limit = Clock::now() + 5s;
         top->sample().size() < executors.size() && Clock::now() < limit;)
      std::this_thread::sleep_for(10ms);
    return std::make_unique<TaskVictim>(std::move(top), executors, nullptr);
  }

  auto program = std::make_unique<Specimen>(make_user_command(command, options.user));
  if (options.user) raise_realtime_limits(program->child.id());
  program->child.release();
  for (const TimePoint limit = Clock::now() + timeout; Clock::now() < limit;) {
    if (const std::optional<int> status = program->child.wait_for(20ms)) {
      if (*status != 0) throw Error{Error::Kind::input, program->errors.describe(command[0], *status)};
      return std::make_unique<CommandVictim>(options);
    }
    std::vector<ExecutorStatus> executors = top->sample();
    std::erase_if(executors, [&](const ExecutorStatus& executor) {
      return ::getpgid(executor.process) != program->child.id();
    });
    if (!executors.empty())
      return std::make_unique<TaskVictim>(std::move(top), executors, std::move(program));
  }
  program->end();
  return nullptr;
}

}  // namespace takt::colocation
