#pragma once

#include <map>

#include "explain/observer.hpp"
#include "explain/split.hpp"
#include "explain/tally.hpp"

namespace takt {

/// Follows each lane through one run's events, and explains each miss as it comes.
class Replay {
 public:
  Replay(const RecordedRun& run, Tally& tally, Observer* observer);

  void take(const TraceEvent& event);

  /// Events were lost here.
  void forget();

  /// Explains the jobs that the trace ends in.
  std::vector<MissGroup> finish() &&;

 private:
  struct OpenSpan {
    std::string name;
    Duration from;
  };
  struct LaneState {
    CoreHistory* core = nullptr;
    std::optional<CoreHistory::Runner> runner{};  ///< While it is in a job.
    RecordedJob job{};
    std::optional<Duration> ready_time{};  ///< From the `release` event of the job that starts next.
    Duration debt_until = -kNever;
    std::size_t debtor = 0;
    std::vector<OpenSpan> spans{};
    std::string longest_span{};
    Duration longest_span_time{};
    Duration longest_span_end{};
  };

  void take_for_task(const TraceEvent& event, std::size_t task);
  void take_for_lane(const TraceEvent& event, std::size_t index);
  void take_lock_event(const TraceEvent& event, std::size_t index);
  void add_gpu_request(std::size_t task, const TraceEvent& event);
  void start(std::size_t task, Duration release, Duration time);
  void end(std::size_t task, const TraceEvent& event);
  void close_unfinished(LaneState& lane);
  void explain(LaneState& lane);
  void show(const CoreHistory::Slice* slice) const;
  [[nodiscard]] std::string name_of_thread(std::int64_t thread) const;
  [[nodiscard]] LaneState& lane_of(std::size_t task) { return lanes_[run_.plan.tasks[task].lane]; }

  const RecordedRun& run_;
  Tally& tally_;
  Observer* observer_;
  std::map<std::optional<int>, CoreHistory> cores_;
  std::vector<LaneState> lanes_;
  std::map<std::tuple<std::size_t, Cause, std::string, std::string>, MissGroup> groups_;
  std::vector<Duration> last_explained_;  ///< The release, for each task.
  Duration now_ = -kNever;
};

}  // namespace takt
