#pragma once

#include <takt/detail/server_rules.hpp>

#include "linux/lap_clock.hpp"
#include "run/lane_thread.hpp"
#include "run/server_dispatcher.hpp"

namespace takt {

/// The life of a server's lane.
class ServerRunner final : public LaneThread {
 public:
  ServerRunner(Stage& stage, const Lane& lane, std::size_t index);

  void run() noexcept override;
  void enforce(TimePoint now) noexcept override;
  void wake_to_halt() noexcept override;
  bool secure_budget(Duration& cpu, TimePoint limit) noexcept override;
  void after_section() noexcept override;
  [[nodiscard]] std::optional<RunningJob> running_job() const override;
  [[nodiscard]] std::size_t stack() const override { return dispatcher_.server().stack; }
  [[nodiscard]] bool was_busy(TimePoint /*from*/, TimePoint /*now*/) const noexcept override { return true; }

  /// For a lane with an `absence`: the body of an ordinary thread on its core, which so runs only while the
  /// core is idle. If the server is runnable then, it is out of budget, and this makes it ordinary.
  void lend_idle_time() noexcept;

  /// The CPU time after this is not reported. From any thread.
  void close_account() noexcept;

  [[nodiscard]] std::size_t server() const { return dispatcher_.index(); }
  [[nodiscard]] ServerReport read(std::vector<std::string>& notes) const;

 private:
  void serve(Service& service);
  TimePoint keep_to_budget(detail::PeriodicBudget& budget, TimePoint now) noexcept;
  TimePoint give_io_a_turn(Service& service, TimePoint now);
  TimePoint idle(Service& service, TimePoint now);
  TimePoint sleep_until(TimePoint time) noexcept;
  void sample_cpu(TimePoint now) noexcept;
  [[nodiscard]] Duration cpu_used() const noexcept;

  ServerDispatcher dispatcher_;

  detail::WakePacer pacer_;
  LapClock laps_;
  Futex halt_;
  std::atomic<Duration> cpu_at_epoch_{kNever};
  std::atomic<Duration> cpu_at_end_{kNever};

  // For locks under `deadline`: its budget is at least what it would be had it been full at the first CPU
  // time. The second takes its place once it is old enough for that to be true.
  Duration full_at_cpu_{};
  Duration sampled_cpu_{};
  TimePoint next_sample_ = kNoTimeout;

  // The budget that it keeps to by itself, and when that can next have run out.
  std::optional<detail::PeriodicBudget> own_budget_;
  Duration own_charged_{};
  TimePoint own_check_;

  // The watchdog's alone: the budget that it may use at its priority.
  detail::PeriodicBudget priority_budget_;
  Duration priority_charged_{};
  TimePoint priority_check_;
  bool is_charged_ = true;
};

using ServerRunners = std::vector<std::unique_ptr<ServerRunner>>;

}  // namespace takt
