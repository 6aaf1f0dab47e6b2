#pragma once

#include <takt/detail/fifo_budget.hpp>

#include "linux/lap_clock.hpp"
#include "run/dispatcher.hpp"
#include "run/lane_thread.hpp"
#include "run/listener.hpp"

namespace takt {

/// The life of a lane of tasks. From its first release to its last it does not allocate, fault a page or
/// take a lock.
class LaneRunner final : public Dispatcher, public LaneThread {
 public:
  LaneRunner(Stage& stage, const Lane& lane);

  void run() noexcept override;
  void enforce(TimePoint now) noexcept override;
  void wake_to_halt() noexcept override;
  [[nodiscard]] std::optional<RunningJob> running_job() const override;
  [[nodiscard]] std::size_t stack() const override;
  bool secure_budget(Duration& cpu, TimePoint limit) noexcept override;

  [[nodiscard]] Duration worst_wake_delay() const { return worst_wake_delay_.get(); }

  [[nodiscard]] bool was_busy(TimePoint from, TimePoint now) const noexcept override {
    return awake_from_.get() <= now || asleep_from_.get() > from;
  }

 private:
  struct Limits {
    Duration cpu;         ///< A job that uses more has overrun.
    Duration unexamined;  ///< A job that ends within this is not worth a look at the CPU clock.
  };

  struct Usage {
    Duration cpu{};
    Duration overhead{};  ///< Of the wake-up before it.
    int slept = 0;        ///< 1 if it was declared, and 2 if not.
  };

  void serve() noexcept;
  Duration serve_job(Duration start) noexcept;
  Usage examine(Duration end) noexcept;
  void trace_start() noexcept;
  void note_times(Duration cpu, Duration end) noexcept;
  void note_late(Duration end) noexcept;
  Duration await(Duration release, Duration now) noexcept;
  Duration await_events(Listener& listener, Duration now) noexcept;
  bool may_be_preempted_soon() noexcept;
  void before_sleep(Duration now, Duration earliest) noexcept;
  void after_sleep(Duration now, Duration wake) noexcept;
  void grant_budget(Duration wake) noexcept;
  Duration pass_gate() noexcept;
  [[nodiscard]] bool is_overrunning() const noexcept override;
  Duration elapsed() noexcept { return laps_.read() - epoch_; }
  [[nodiscard]] Duration used_by_job(Duration cpu) const noexcept;

  Duration budget_left() noexcept override;
  [[nodiscard]] bool is_ending() const noexcept override { return stage_.is_ending(); }

  static constexpr std::size_t kNoTask = SIZE_MAX;

  std::vector<Limits> limits_;
  detail::FifoBudget budget_;
  LapClock laps_;
  Futex halt_;
  std::optional<Listener> listener_;  ///< If it has an event task.
  detail::Relaxed<TimePoint> awake_from_{kNoTimeout};
  detail::Relaxed<TimePoint> asleep_from_;

  // Reading the CPU clock costs more than a short job. So it is read before sleeping and after long jobs, and
  // the time between that mark and a job's start is taken to have been all CPU.
  detail::Relaxed<Duration> mark_cpu_;
  Duration mark_time_{};
  Duration job_start_{};

  bool in_step_ = true;
  bool has_event_neighbour_ = false;
  detail::Relaxed<Duration> wake_cpu_;  ///< Before it last slept between jobs.
  detail::Relaxed<bool> is_suspect_;    ///< It may be out of budget although this job has not overrun.
  detail::Relaxed<std::size_t> running_slot_{kNoTask};
  detail::Relaxed<Duration> worst_wake_delay_;

  // Shared with the watchdog.
  Duration granted_at_cpu_{};
  std::atomic<Duration> cpu_limit_{kNever};
  std::atomic<TimePoint> check_at_{kNoTimeout};
};

using LaneRunners = std::vector<std::unique_ptr<LaneRunner>>;

}  // namespace takt
