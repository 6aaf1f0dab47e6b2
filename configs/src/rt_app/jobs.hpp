#pragma once

#include <takt/task_set.hpp>

#include "rt_app/workload.hpp"

namespace takt::rt_app {

/// What ends one job of a thread and releases the next.
struct Pacing {
  enum class Kind {
    timer,  ///< Each timer event.
    wait,   ///< Each wait on `wait_queue`.
    yield,  ///< Each yield, under SCHED_DEADLINE.
    sleep,  ///< The end of each iteration of a phase that sleeps.
    busy,   ///< The end of each iteration of a phase.
  };

  Kind kind = Kind::busy;
  /// The time from one wake-up or yield to the next. For a timer, it replaces the event's own period.
  std::optional<Duration> interval{};
  std::string wait_queue{};
};

/// What a thread does from one release to the next job's.
struct ThreadJob {
  Duration cpu_time{};
  Duration sleep_time{};  ///< Before the job's end.
  Duration period{};
  std::optional<Duration> deadline{};  ///< The next release, even if that starts no work.
  std::int64_t wake_count = 0;
  std::vector<Section> sections{};
};

/// Each distinct job at least once.
struct JobList {
  std::vector<ThreadJob> jobs{};
  Duration start_delay{};  ///< Of the first, through phases that run once and do no work.
  Differences differences{};
};

/// The jobs that use CPU time. Any other adds its period to the job before it.
JobList list_computing_jobs(const Thread& thread, const Pacing& pacing);

/// Likewise the jobs that wake `wait_queue`.
JobList list_waking_jobs(const Thread& thread, const Pacing& pacing, const std::string& wait_queue);

/// Saturates at `kLongestDuration`.
inline void add_repeated(Duration& total, Duration amount, std::int64_t count) {
  total = amount > (kLongestDuration - total) / count ? kLongestDuration : total + amount * count;
}

/// Raises each section of `sections` to cover that of `other`, and adds those that it lacks.
void merge_sections(std::vector<Section>& sections, const std::vector<Section>& other);

}  // namespace takt::rt_app
