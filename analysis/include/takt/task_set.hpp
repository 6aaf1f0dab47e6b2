#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <takt/exact_period.hpp>
#include <takt/time.hpp>

/// The description of a system's tasks. Each field is the task file's key of the same name; see
/// docs/task-file.md.
namespace takt {

enum class Scheduler { automatic, deadline, fifo, global, none };
enum class Lanes { per_task, per_core };
enum class OnMiss { skip, catch_up, stop };
enum class OnError { stop, stop_task };
enum class Trigger { periodic, event };

/// The task file's word for each value, in the order above.
constexpr std::array<std::string_view, 5> words(Scheduler /*type*/) {
  return {"auto", "deadline", "fifo", "global", "none"};
}
constexpr std::array<std::string_view, 2> words(Lanes /*type*/) { return {"per-task", "per-core"}; }
constexpr std::array<std::string_view, 3> words(OnMiss /*type*/) { return {"skip", "catch_up", "stop"}; }
constexpr std::array<std::string_view, 2> words(OnError /*type*/) { return {"stop", "stop_task"}; }
constexpr std::array<std::string_view, 2> words(Trigger /*type*/) { return {"periodic", "event"}; }

template <class Enum>
constexpr std::string_view word(Enum value) {
  return words(value).at(static_cast<std::size_t>(value));
}

inline constexpr std::size_t kMostTasks = 20'000;
inline constexpr int kMostCores = 1024;
inline constexpr std::size_t kMostServers = 256;
inline constexpr std::size_t kMostChains = 1000;
inline constexpr std::size_t kMostLocks = 64;
inline constexpr std::size_t kMostGpuTasks = 32;

/// As a `wcet`: not known yet, so find out.
inline constexpr Duration measure = Duration::min();

/// The CPU time of a stand-in job, drawn evenly from this range.
struct Work {
  Duration least{};
  Duration most{};
  bool operator==(const Work&) const = default;
};

/// A named lock that a job takes, and for how long.
struct Section {
  std::string lock{};
  Duration length{};             ///< CPU time of the longest, with those inside it.
  int times = 1;                 ///< In one job, or in the section around it.
  std::vector<Section> inner{};  ///< The locks that it takes while it holds this one.
  bool operator==(const Section&) const = default;
};

/// A job's use of the GPU. It makes requests, and sleeps until each is done.
struct GpuBudget {
  Duration budget{};                          ///< Device time for one job.
  std::optional<Duration> longest_request{};  ///< Default: all of it.
  std::optional<int> requests{};              ///< In one job. Default: as many as it takes of the longest.

  [[nodiscard]] Duration piece() const { return longest_request.value_or(budget); }
  [[nodiscard]] std::int64_t pieces() const {
    return requests ? *requests : (budget + piece() - Duration{1}) / piece();
  }
  bool operator==(const GpuBudget&) const = default;
};

struct Task {
  std::string name{};
  Duration period{};
  Duration wcet{};                     ///< CPU time of the longest job, or `takt::measure`.
  std::optional<Duration> deadline{};  ///< Default: the period.
  Duration offset{};                   ///< Of the first release.
  std::optional<int> core{};
  std::string lane{};    ///< Tasks that name the same lane share a thread.
  Duration lead{};       ///< Wake this early and spin to the release.
  Duration waits{};      ///< The longest that a job sleeps on I/O.
  Duration max_shift{};  ///< The most that `Job::shift_next` may move the releases in one period.
  OnMiss on_miss = OnMiss::skip;
  OnError on_error = OnError::stop;
  bool enabled = true;
  bool reclaim = false;  ///< Gets the capacity that the core has left over.
  bool flush_to_zero = false;
  std::size_t stack = std::size_t{1} << 20;  ///< Bytes.
  std::optional<Work> work{};                ///< Default: the wcet.
  Trigger trigger = Trigger::periodic;
  Duration jitter{};                  ///< How much sooner than a period after the last an event may come.
  std::optional<Duration> timeout{};  ///< No event for this long is a miss.
  std::vector<Section> locks{};
  std::optional<GpuBudget> gpu{};
  /// Set by `set_rate` where `period` had to be rounded. It is ignored once `period` is changed.
  std::optional<ExactPeriod> rate{};

  /// Sets `period` to the nearest nanosecond, and keeps the exact value for the times of the releases.
  void set_rate(double hertz);
  [[nodiscard]] ExactPeriod get_exact_period() const {
    return rate && rate->count > 0 && rate->round_to_nearest() == period ? *rate : ExactPeriod{period};
  }
  [[nodiscard]] bool may_sleep() const { return waits > Duration{} || gpu; }
  [[nodiscard]] Duration relative_deadline() const { return deadline.value_or(period); }
  [[nodiscard]] bool is_measured() const { return wcet == measure; }
  [[nodiscard]] bool is_event() const { return trigger == Trigger::event; }
  /// What an event task may gain in each period, to follow a device whose clock is fast: 0.2%.
  [[nodiscard]] Duration get_max_drift() const { return is_event() ? period / 500 : Duration{}; }
  /// The least time between two releases, except in a lane that `catches_up`.
  [[nodiscard]] Duration least_gap() const {
    return std::max(get_exact_period().round_down() - max_shift - jitter - get_max_drift(), Duration{1});
  }
  /// The least time between two releases in a lane that `catches_up`. A GPU budget is sized for `least_gap`.
  [[nodiscard]] Duration get_catch_up_gap() const {
    return is_event() && !gpu ? std::min(least_gap(), period - period / 8) : least_gap();
  }
  bool operator==(const Task&) const = default;
};

/// Stand-in jobs for a server, which arrive at random.
struct ServerLoad {
  Duration gap{};  ///< The mean time between two arrivals. The file gives it as `rate`.
  std::optional<Work> work{};
  std::optional<Duration> response{};  ///< The p99 that is wanted, for which `analyze` proposes a budget.
  bool operator==(const ServerLoad&) const = default;
};

/// A share of a core for soft jobs. <takt/server.hpp> has the `Server` that runs them.
struct ServerSpec {
  std::string name{};
  Duration budget{};
  Duration period{};
  std::optional<int> core{};
  bool reclaim = false;  ///< Also uses the time that its core is idle.
  int queue = 1024;      ///< How many jobs may wait or run.
  OnError on_error = OnError::stop;
  std::size_t stack = std::size_t{1} << 20;
  std::optional<ServerLoad> load{};
  std::vector<Section> locks{};
  bool operator==(const ServerSpec&) const = default;
};

/// Tasks that each read what the one before wrote.
struct Chain {
  std::string name{};
  std::vector<std::string> tasks{};
  std::optional<Duration> deadline{};  ///< For its reaction time.
  bool operator==(const Chain&) const = default;
};

/// The SCHED_FIFO priorities that takt may use, both ends included.
struct Priorities {
  int lowest = 2;
  int highest = 90;
  bool operator==(const Priorities&) const = default;
};

struct GpuPlatform {
  Duration longest_request = std::chrono::milliseconds{1};  ///< Of work that no time slice preempts.
  /// What a request takes beyond its length: launching it, switching to its process and signalling its end.
  Duration overhead = std::chrono::microseconds{200};
  /// What a program without a budget can add to each 2 ms of a request: its time slice, and the switch to it.
  Duration preemption = std::chrono::microseconds{300};
  bool operator==(const GpuPlatform&) const = default;
};

/// What a plan assumes of the kernel. No key of the task file sets these: a run lowers them to its machine's
/// values and plans again.
struct KernelLimits {
  int capacity_permille = 899;  ///< The share of a core that a plan may use.
  /// Under `fifo`, that share also holds in every interval of this length.
  Duration throttling_period = std::chrono::seconds{1};
  Duration tick = std::chrono::milliseconds{4};  ///< The scheduler tick, 1/HZ.
  bool operator==(const KernelLimits&) const = default;
};

struct Platform {
  std::vector<int> cores{};         ///< Which cores,
  std::optional<int> core_count{};  ///< or how many. Default: those that tasks name, else one.
  Scheduler scheduler = Scheduler::automatic;
  Lanes lanes = Lanes::per_task;
  Duration latency = std::chrono::microseconds{50};   ///< The longest wake-up delay to survive.
  Duration overhead = std::chrono::microseconds{10};  ///< The CPU time of one wake-up and switch.
  std::optional<Priorities> priorities{};             ///< Default: 2 to 90, or to the rtprio limit.
  bool lock_memory = true;
  GpuPlatform gpu{};
  KernelLimits kernel{};
  bool operator==(const Platform&) const = default;
};

struct TaskSet {
  Platform platform{};
  std::vector<Task> tasks{};
  std::vector<ServerSpec> servers{};
  std::vector<Chain> chains{};
  bool operator==(const TaskSet&) const = default;
};

/// Something that makes a task set meaningless, and where it is.
struct Problem {
  enum class Part { set, platform, task, server, chain };

  Part part = Part::set;
  std::size_t index = 0;  ///< Of the task, server or chain.
  std::string key{};      ///< Keys within keys are joined by a line break.
  std::string message{};
};

std::vector<Problem> problems(const TaskSet& set);

/// Throws an `Error` that lists the problems, if there are any.
void validate(const TaskSet& set);

/// The cores that the file lists or its tasks and servers name, ascending.
std::vector<int> named_cores(const TaskSet& set);

/// The named cores, filled up to the count from `preferred`, or else from 0 upwards.
std::vector<int> cores_of(const TaskSet& set, const std::vector<int>& preferred = {});

/// Those with a `gpu`, as indices.
std::vector<std::size_t> gpu_tasks(const TaskSet& set);

/// Each chain's tasks, as indices. The set must have no `problems`.
std::vector<std::vector<std::size_t>> chain_tasks(const TaskSet& set);

/// The requests of a stand-in job: its budget in equal parts.
std::vector<Duration> stand_in_requests(const GpuBudget& gpu);

/// The CPU time of a stand-in job. It depends on nothing but the arguments, so that every policy and
/// every run sees the same jobs.
Duration stand_in_work(const Task& task, std::uint64_t seed, std::size_t task_index, std::uint64_t job_index);

}  // namespace takt
