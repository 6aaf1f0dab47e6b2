#pragma once

#include "linux/file.hpp"
#include "run/section_keeper.hpp"
#include "run/standing.hpp"

namespace takt {

/// What the thread of any lane does to take up its place in the plan and leave it, and what the supervisor
/// and the watchdog need of it.
class LaneThread {
 public:
  enum class State { starting, serving, abandoned, done, exited };

  struct RunningJob {
    std::optional<std::size_t> task;  ///< Empty for a server's.
    Duration deadline{};
    bool overruns = false;
    Duration cpu{};
  };

  LaneThread(const LaneThread&) = delete;
  LaneThread& operator=(const LaneThread&) = delete;
  virtual ~LaneThread() = default;

  /// How long after its reservation is made the lane can first wake in step with the kernel.
  static Duration settling_time(const Plan& plan, const Lane& lane);

  virtual void run() noexcept = 0;

  /// For the watchdog, on its own thread: holds the lane to its budget.
  virtual void enforce(TimePoint now) noexcept = 0;

  /// For the supervisor.
  virtual void wake_to_halt() noexcept = 0;
  [[nodiscard]] virtual std::optional<RunningJob> running_job() const = 0;
  [[nodiscard]] virtual std::size_t stack() const = 0;

  /// Whether it may be running or ready at `now`, or have been since `from`. From any thread.
  [[nodiscard]] virtual bool was_busy(TimePoint from, TimePoint now) const noexcept = 0;

  /// Call before it runs, with the run's lanes.
  void meet(const std::vector<LaneThread*>& lanes);

  /// For its `SectionKeeper`. The first sees to it that the budget does not end within a section, or else
  /// that the thread needs none. It may change the reading `cpu`, and is false if `limit` came first.
  virtual bool secure_budget(Duration& cpu, TimePoint limit) noexcept = 0;
  virtual void after_section() noexcept {}
  [[nodiscard]] bool is_way_blocked() const noexcept { return find_overrunner() != nullptr; }
  /// Makes a tame neighbour that has overrun an ordinary thread. False if there is none.
  bool clear_the_way() noexcept;
  void note_sleep() noexcept;
  [[nodiscard]] Standing& standing() noexcept { return standing_; }

  /// Gives up on a job that hangs. Its lane will call no more of the user's code, whose objects may be gone
  /// by then. False if the job has just returned.
  bool abandon() noexcept {
    State serving = State::serving;
    return state_.compare_exchange_strong(serving, State::abandoned);
  }
  [[nodiscard]] const Lane& lane() const { return lane_; }
  [[nodiscard]] std::size_t index() const { return sections_.lane; }  ///< In the plan.
  [[nodiscard]] State state() const { return state_; }
  [[nodiscard]] pid_t thread() const { return thread_; }

 protected:
  LaneThread(Stage& stage, const Lane& lane);

  /// Takes its name and core, waits for the start, and reserves. False if the run was called off.
  bool enter() noexcept;

  /// It has run its last job. False if it was abandoned before that.
  bool finish() noexcept;

  /// It has nothing more to run, which ends the run if it is the last lane of the user's.
  void retire() noexcept;
  static void become_ordinary() noexcept;
  void exit() noexcept;

  /// Takes up its reservation again if it is absent and may. Call it before sleeping until `wake`.
  bool end_absence(TimePoint now, TimePoint wake) noexcept;

  /// From any thread: whether it is in a job and may be out of budget.
  [[nodiscard]] virtual bool is_overrunning() const noexcept { return false; }

  /// Without allocating. It needs a lane with an `absence`.
  [[nodiscard]] bool is_runnable() const noexcept;

  /// How far it can pass its budget: by its watchdog's period, and a section.
  [[nodiscard]] Duration overshoot() const;

  Stage& stage_;
  const Lane& lane_;
  Standing standing_;
  SectionKeeper sections_;
  clockid_t clock_{};
  std::vector<LaneThread*> neighbours_;  ///< The other lanes of its core that have a reservation.
  long sleeps_ = 0;                      ///< How often the thread is known to have slept.

 private:
  std::error_code reserve(Duration first_deadline) noexcept;
  [[nodiscard]] LaneThread* find_overrunner() const noexcept;

  std::atomic<State> state_{State::starting};
  pid_t thread_ = 0;
  Descriptor status_;
};

}  // namespace takt
