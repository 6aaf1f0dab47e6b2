#pragma once

#include <filesystem>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include <takt/time.hpp>

/// An rt-app workload, as rt-app 1.0 and later run it after workgen has made its keys unique. The sources of
/// the rules are its doc/tutorial.txt, src/rt-app_parse_config.c and src/rt-app.c.
namespace takt::rt_app {

/// How a thread's task differs from the thread.
struct Differences {
  std::set<std::string> notes{};
  std::set<std::string> load_changes{};  ///< CPU time, rates or blocking that the task does not reproduce.
};

struct Event {
  enum class Kind { run, sleep, timer, yield, lock, unlock, wait, wake_one, wake_all };

  Kind kind = Kind::run;
  Duration duration{};  ///< Of a run or a sleep, or a timer's period.
  /// A timer's ref, a mutex, or a wait queue: its kind and name, such as `semaphore "frames"`.
  std::string resource{};
  std::string mutex{};  ///< Released during a wait.
  bool is_suspend = false;
};

struct Phase {
  std::optional<int> loop_count = 1;  ///< Empty for an endless loop.
  std::vector<Event> events{};
  std::set<int> cpus{};  ///< Empty for all.
};

/// The dl-runtime, dl-period and dl-deadline of a thread.
struct DeadlineParameters {
  Duration runtime{};
  Duration period{};
  Duration deadline{};
  bool is_enforced = false;  ///< The policy is SCHED_DEADLINE.
};

struct Thread {
  std::string name{};
  int instance_count = 1;  ///< 0 if it never runs.
  Duration delay{};
  std::optional<int> loop_count{};  ///< Of all phases together. Empty for an endless loop.
  std::vector<Phase> phases{};      ///< Only the last can be endless.
  std::optional<DeadlineParameters> reservation{};
  Duration legacy_period{};  ///< The key "period" with no "exec" beside it.
  bool has_absolute_timer = false;
  Differences differences{};

  [[nodiscard]] bool has_endless_phase() const { return !phases.empty() && !phases.back().loop_count; }
};

struct Workload {
  std::vector<Thread> threads{};
  std::vector<std::string> ignored_sections{};
};

/// Throws `Error` for a file that is not rt-app's dialect of JSON, or a value of the wrong type.
Workload read_workload(const std::filesystem::path& file);

/// The events of one kind that a thread repeats for as long as it runs.
std::vector<const Event*> list_steady_events(const Thread& thread, Event::Kind kind);
bool has_steady_event(const Thread& thread, Event::Kind kind);

inline bool is_wake_event(const Event& event) {
  return event.kind == Event::Kind::wake_one || event.kind == Event::Kind::wake_all;
}

}  // namespace takt::rt_app
