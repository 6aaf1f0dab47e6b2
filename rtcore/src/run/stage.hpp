#pragma once

#include <deque>
#include <map>
#include <random>

#include "host/admission.hpp"
#include "run/gate.hpp"
#include "run/program.hpp"

namespace takt {

/// What all threads of one run share.
struct Stage {
  enum Phase : std::uint8_t { kPreparing, kRunning, kHalted };

  Stage(Admission admitted, std::shared_ptr<Program> bound, Duration length)
      : admission{std::move(admitted)}, program{std::move(bound)}, failures{admission.set}, end{length} {
    for (const Lane& lane : plan().lanes) gates.try_emplace(lane.core, plan());
    for (const LockPlan& lock : plan().locks) turns.emplace_back(plan(), lock);
  }

  [[nodiscard]] const TaskSet& set() const { return admission.set; }
  [[nodiscard]] const Plan& plan() const { return admission.plan; }
  [[nodiscard]] std::size_t user_tasks() const {
    return set().tasks.size() - (admission.has_monitor_task ? 1 : 0);
  }
  [[nodiscard]] bool is_ending() const noexcept {
    return phase.load() == kHalted || program->stop.is_requested();
  }

  /// A thread has done a step of its set-up, or the kernel refused it.
  void check_in(std::error_code error) noexcept {
    if (error) {
      refusal = error.value();
      program->stop.request();
    }
    ++checked_in;
  }

  /// For each thread that was set up: waits for the epoch. False if the run was called off.
  [[nodiscard]] bool await_start() const noexcept {
    while (phase.load() == kPreparing) phase.wait(kPreparing);
    return !is_ending();
  }

  Admission admission;
  std::shared_ptr<Program> program;
  Failures failures;
  Duration end;  ///< Releases fall before this.
  /// Tells its events from those of other runs in a trace.
  const std::int32_t id = static_cast<std::int32_t>(std::random_device{}() >> 1U);
  TimePoint epoch;  ///< Time zero. It is set before the phase becomes `kRunning`.
  Futex phase;
  std::map<std::optional<int>, Gate> gates;
  std::deque<Turns> turns;  ///< For each lock.
  std::atomic<std::size_t> checked_in{0};
  std::atomic<int> refusal{0};
  mutable detail::Relaxed<bool> is_timed;  ///< A reader of the board wants the times of recent jobs.
  std::atomic<std::size_t> live_lanes{0};  ///< Of the user's, those that still have something to run.
};

}  // namespace takt
