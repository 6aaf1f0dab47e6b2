#pragma once

#include <condition_variable>
#include <mutex>

#include "host/host_monitor.hpp"
#include "host/memory_lock.hpp"
#include "linux/stop_detector.hpp"
#include "observe/description.hpp"
#include "run/findings.hpp"
#include "run/lock_watch.hpp"
#include "run/miss_monitor.hpp"
#include "run/server_runner.hpp"
#include "run/session.hpp"

namespace takt {

/// One run in real time. Its supervisor, an ordinary thread, ends the run and gives the machine back, whether
/// or not anyone waits for that.
class Run final : public Session {
 public:
  /// Returns once every lane has its reservation.
  Run(Admission admission, std::shared_ptr<Program> program, Duration length, Duration stop_timeout);
  ~Run() override;

  void request_stop() override;
  Report wait() override;
  [[nodiscard]] Report report() const override;
  [[nodiscard]] bool is_over() const override;
  [[nodiscard]] std::uint64_t misses() const override;
  void trace_plan() const override { description_.emit(); }
  [[nodiscard]] bool has_hung_job() const override;
  [[nodiscard]] const Plan& plan() const override { return cast_->stage.plan(); }

 private:
  /// A lane's thread keeps this alive, since a job that hangs outlives the run.
  struct Cast {
    Cast(Admission admission, std::shared_ptr<Program> program, Duration length)
        : stage{std::move(admission), std::move(program), length}, monitor{stage} {}

    Stage stage;
    MissMonitor monitor;
    LaneRunners lanes;
    ServerRunners servers;
    std::vector<LaneThread*> threads;  ///< Both of those.
  };

  void start_threads();
  void await_check_ins(std::size_t count) const;
  [[nodiscard]] Duration time_to_settle() const;
  void supervise(StrayThreads strays);
  void check_host();
  void await_last_jobs() const;
  void await_servers() const;
  void halt();
  bool hurry(LaneThread& lane, TimePoint halted) const;
  void await_event(std::uint32_t seen, TimePoint limit) const;
  [[nodiscard]] Duration cpu_since_epoch() const;
  [[nodiscard]] Report snapshot(TimePoint now) const;

  std::shared_ptr<Cast> cast_;
  Duration stop_timeout_;
  std::shared_ptr<Accelerator> gpu_;
  LockWatch locks_;
  Description description_{cast_->stage, cast_->threads};
  HostMonitor host_monitor_{cast_->stage.admission};
  TimePoint next_host_check_;
  StopDetector stop_detector_;
  std::atomic<bool> dismissed_{false};
  std::optional<MemoryLock> memory_;
  std::vector<Thread> lane_threads_;
  std::vector<Thread> helpers_;
  std::atomic<Duration> cpu_at_epoch_{kNever};

  mutable std::mutex mutex_;  ///< Guards the next two.
  std::vector<std::string> notes_;
  std::optional<Report> final_;

  std::condition_variable ended_;
  std::optional<Thread> supervisor_;
};

}  // namespace takt
