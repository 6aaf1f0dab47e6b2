#pragma once

#include <takt/detail/histogram.hpp>

namespace takt::detail {

/// One task's account of every release. Its lane writes it and any thread may read it. Times count from
/// the start of the run.
struct alignas(64) Ledger {
  Histogram latency;
  Histogram response;
  Relaxed<Duration> due;  ///< The first release that is not counted yet.
  Relaxed<Duration>
      resume;  ///< The release that runs next, or is running. Those from `due` to it are skipped.
  /// Up to the last job that became ready. It follows from that job's index, not from any job's outcome.
  Relaxed<std::uint64_t> released;
  Relaxed<std::uint64_t> completed;
  Relaxed<bool> active;   ///< The job at `resume` has been released.
  Relaxed<bool> enabled;  ///< The one field that any thread may write.
  Relaxed<bool> retired;  ///< The task will not run again.
  Relaxed<std::uint64_t> skipped;
  Relaxed<std::uint64_t> missed;
  Relaxed<std::uint64_t> abandoned;
  Relaxed<std::uint64_t> overruns;
  Relaxed<std::uint64_t> undeclared_sleeps;
  Relaxed<std::uint64_t> deferred;
  Relaxed<std::uint64_t> merged;
  Relaxed<std::uint64_t> timeouts;
  Relaxed<Duration> event_time{
      kNever};                          ///< Of an event task's job at `resume`, which may have been deferred.
  Relaxed<Duration> total_shift;        ///< By `Job::shift_next`, up to the release at `resume`.
  Relaxed<std::uint64_t> skips_told;    ///< Of the skipped, those that a later job was told of.
  Relaxed<Duration> silent_at{kNever};  ///< When it times out, unless an event comes first.
  Relaxed<Duration> last_timeout{Duration::min()};
  Relaxed<Duration> last_miss{Duration::min()};  ///< The release of the last job that ended late.
  Relaxed<Duration> longest_cpu;                 ///< Of the jobs whose CPU time was read.
  Relaxed<int> thread;
  /// These four are kept only while a reader of the board asks for them.
  Relaxed<std::uint64_t> timed_jobs;
  Relaxed<Duration> timed_cpu;
  Relaxed<Duration> recent_cpu;
  Relaxed<Duration> recent_response;
  std::shared_ptr<Histogram::Table> counts;  ///< Of the lane's histograms.

  /// Whether a job at `resume` is to be expected.
  [[nodiscard]] bool is_live() const noexcept { return active.get() || (enabled.get() && !retired.get()); }

  /// The time from which the deadline of the job at `resume` counts.
  [[nodiscard]] Duration get_arrival(const Task& task) const noexcept {
    return task.is_event() ? event_time.get() : resume.get();
  }

  /// Whether the job at `resume` has missed its deadline by `now`. One that is deferred past `horizon` never
  /// runs, and has missed only if its deadline is before `horizon`.
  [[nodiscard]] bool is_overdue(const Task& task, Duration horizon, Duration now) const noexcept {
    const Duration deadline = get_arrival(task) + task.relative_deadline();
    return is_live() && deadline < now && std::min(resume.get(), deadline) < horizon;
  }

  /// The misses by `now`, with that of a job which is overdue. It is much quicker than `read`.
  [[nodiscard]] std::uint64_t count_misses(const Task& task, Duration horizon, Duration now) const noexcept {
    return missed.get() + (is_overdue(task, horizon, now) ? 1 : 0);
  }

  /// The counts for releases before `horizon`, with deadlines judged at `now`.
  [[nodiscard]] TaskReport read(const Task& task, Duration horizon, Duration now) const;
};

/// A server's account of its jobs, likewise.
struct ServerLedger {
  void record(Duration took, bool was_late) noexcept {
    response.record(took);
    completed.add(1);
    if (was_late) late.add(1);
  }

  /// Without what only the server's queue and thread know.
  [[nodiscard]] ServerReport read(const ServerSpec& server) const;

  LoneHistogram response;
  Relaxed<std::uint64_t> completed;
  Relaxed<std::uint64_t> late;
};

/// One for each task, enabled as the task says.
std::vector<Ledger> make_ledgers(const TaskSet& set);

}  // namespace takt::detail
