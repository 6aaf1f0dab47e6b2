#pragma once

#include <deque>
#include <map>

#include <takt/detail/histogram.hpp>
#include <takt/trace.hpp>

#include "read/events.hpp"
#include "read/recorded_run.hpp"

namespace takt {

/// Counts one run's events into its report, and keeps the longest of what the plan rests on.
class Tally {
 public:
  Tally(const RecordedRun& run, Duration whole_from);

  void take(const TraceEvent& event);

  // What only following the lanes shows.
  void note_wakeup(Duration delay) { longest_wakeup_ = std::max(longest_wakeup_, delay); }
  void note_sleep(std::size_t task, const std::vector<Delay>& delays);
  void note_section(std::size_t row, std::size_t lock, Duration cpu, bool overlong);
  void note_lock_wait(const std::string& lock, Duration wait);
  void note_unfinished(std::size_t task, bool late);

  [[nodiscard]] Report report() const;
  [[nodiscard]] Duration begins() const { return std::max(first_, Duration{}); }
  [[nodiscard]] std::vector<Assumption> assumptions() const;
  [[nodiscard]] TaskSet suggest() const;

 private:
  struct TaskTimes {
    detail::LoneHistogram latency;
    detail::LoneHistogram response;
    Duration longest_cpu{};
    Duration longest_sleep{};
    GpuReport gpu_job{};
  };
  struct SectionTimes {
    Duration longest{};
    bool overlong = false;
  };

  void take_for_task(const TraceEvent& event, TaskReport& task, TaskTimes& times);
  void take_for_server(const TraceEvent& event, std::size_t index);
  void take_for_lock(const TraceEvent& event, LockReport& lock);
  [[nodiscard]] const std::vector<Section>& sections_of(std::size_t row) const;

  const RecordedRun& run_;
  Report report_;
  std::deque<TaskTimes> tasks_;
  std::deque<detail::LoneHistogram> servers_;
  std::map<std::pair<std::size_t, std::size_t>, SectionTimes> sections_;  ///< By row and lock.
  Duration whole_from_;  ///< From the epoch. Before it, some cores' events were overwritten.
  Duration first_ = kNever;
  Duration last_ = -kNever;
  bool has_stopped_ = false;
  Duration longest_wakeup_{-1};
  detail::LoneHistogram overheads_;
};

}  // namespace takt
