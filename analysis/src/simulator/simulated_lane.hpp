#pragma once

#include <takt/detail/job_queue.hpp>

#include "simulator/world.hpp"

namespace takt {

/// What a lane's thread does, apart from when it gets the CPU.
class SimulatedLane {
 public:
  SimulatedLane(World& world, const Lane& lane);

  /// The last step is done; what is next? `next_job` lets the scheduler choose again.
  Step step(Duration now);

  [[nodiscard]] bool listens() const { return queue_.listens(); }

  /// The earliest that its next job can be released.
  [[nodiscard]] Duration earliest_release() const { return queue_.earliest_release(); }

  /// The oldest release that it has not taken up, or `now`.
  [[nodiscard]] Duration first_due(Duration now) {
    listen(std::min(now, world_.end - Duration{1}));
    return std::min(now, queue_.next_release());
  }

  void woke() { overhead_ = world_.rules.overhead; }

  [[nodiscard]] bool is_in_job() const { return phase_ != Phase::between && phase_ != Phase::at_gate; }

  /// It has a fresh reservation.
  void trust() { is_suspect_ = false; }

  /// The job that it is running or would start.
  [[nodiscard]] std::optional<detail::Ticket> front(Duration now);

  /// For the timeline.
  void ran(Duration from, Duration to) const;

  /// The simulation is over, and this much of the step is not done.
  void cut_off(Duration left);

 private:
  enum class Phase { between, at_gate, before_sleep, asleep, last_part, in_detail };

  /// An event task's events from outside.
  struct Source {
    std::size_t slot = 0;
    std::size_t task = 0;
    std::uint64_t index = 0;
    Duration next{};
  };

  void release(Duration now) {
    now = std::min(now, world_.end - Duration{1});
    if (queue_.listens()) listen(now);
    queue_.release(now);
  }
  void listen(Duration now);
  [[nodiscard]] Duration event_time(const Source& source) const;
  [[nodiscard]] Duration next_news() const;
  Step wait(Duration now);
  void stop_at(Duration time);
  Step start(Duration now);
  Step step_in_detail(Duration now);
  void finish(Duration now);
  [[nodiscard]] bool is_recorded() const;

  World& world_;
  Duration lead_;
  Duration reclaimed_;
  detail::JobQueue queue_;
  std::vector<Source> sources_;
  bool is_fed_ = false;
  Phase phase_ = Phase::between;
  Duration overhead_{};  ///< Of the last wake-up, still to be paid.
  detail::Ticket ticket_;
  SimulatedJob job_;
  Duration started_{};

  bool has_gate_;
  bool is_tame_;
  bool is_suspect_ = false;  ///< It may be out of budget although its job has not overrun.
  std::vector<std::vector<LockStep>> lock_steps_;  ///< For each slot, if any has locks.
  SectionSteps sections_;
  Duration done_{};  ///< With locks or a GPU: the job's CPU time up to the end of the present step.
  bool has_slept_ = false;
  std::size_t next_request_ = 0;
};

}  // namespace takt
