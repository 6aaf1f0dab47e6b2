#pragma once

#include <takt/detail/gpu_model.hpp>
#include <takt/detail/gpu_rules.hpp>
#include <takt/simulate.hpp>

namespace takt {

/// The device, the tasks' accounts, and greedy programs without a budget, each in a context of its own.
class SimulatedGpu {
 public:
  SimulatedGpu(const TaskSet& set, const Plan& plan, const SimulationOptions& options);

  void start_job(std::size_t task, Duration release);
  void end_job(std::size_t task, Duration now);

  /// Takes a request as far as it can go now. Returns how long the lane then sleeps at most; nothing once it
  /// is done.
  std::optional<Duration> request(std::size_t task, Duration length, Duration now);

  [[nodiscard]] Duration next_event() const;
  void advance(Duration now);

  [[nodiscard]] GpuReport report(std::size_t task) const { return users_[places_[task]].account.report(); }

  std::vector<std::size_t> roused;  ///< Lanes that are to be woken now.

 private:
  struct User {
    detail::GpuAccount account;
    std::size_t lane = 0;
    std::size_t stream = 0;
    bool awaits_device = false;
    std::size_t awaits_turn = detail::GpuHalt::kNobody;
  };
  struct Greedy {
    Duration length{};
    std::size_t stream = 0;
    Duration next{};
  };

  void publish(std::size_t place, Duration now);
  void try_launch(Greedy& greedy, Duration now);

  /// `preemption` is a slice and the switch to it. Where that leaves no time for one,
  /// requests are held to `longest_request` instead.
  [[nodiscard]] Duration get_time_slice() const { return platform_.preemption - platform_.overhead; }
  [[nodiscard]] bool is_time_sliced() const { return get_time_slice() > Duration{}; }

  GpuPlatform platform_;
  detail::GpuModel device_;

  std::vector<std::size_t> places_;  ///< In `users_`, for each task.
  std::vector<User> users_;
  std::vector<detail::GpuTurn> turns_;
  std::vector<Greedy> background_;
  Duration drain_{};
};

}  // namespace takt
