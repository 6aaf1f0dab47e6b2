#pragma once

#include <span>

#include <takt/detail/ledger.hpp>
#include <takt/detail/mailbox.hpp>
#include <takt/simulate.hpp>

#include "planner/rules.hpp"
#include "simulator/chain_meter.hpp"
#include "simulator/lock_table.hpp"
#include "simulator/simulated_gpu.hpp"

namespace takt {

/// What all lanes of one simulation share.
struct World {
  World(const TaskSet& tasks, const Plan& planned, const SimulationOptions& chosen, Duration length);

  const TaskSet& set;
  const Plan& plan;
  const SimulationOptions& options;
  Rules rules;
  Duration end;            ///< Releases fall before this.
  Duration stop = kNever;  ///< When a miss has stopped the run.
  std::vector<detail::Ledger> ledgers;
  std::vector<detail::Mailbox> mailboxes;
  std::vector<ServerReport> servers;
  ChainMeter chains;
  LockTable locks;
  std::vector<std::vector<std::size_t>> releases;  ///< For each task, the event tasks that its jobs release.
  std::vector<bool> is_fed;                        ///< For each task, whether it is one of those.
  std::vector<std::size_t> roused;                 ///< Lanes that are to be woken now.
  std::unique_ptr<SimulatedGpu> gpu;               ///< If a task uses it.

  /// Whether what happens on one core can depend on another.
  [[nodiscard]] bool is_coupled() const { return !chains.is_empty() || !plan.locks.empty() || gpu; }

  /// For the timeline.
  void add_slice(std::size_t row, Duration from, Duration to) const;
};

/// What a thread does next.
struct Step {
  enum class Kind {
    compute,  ///< For `time` of CPU.
    spin,     ///< Until `time`.
    nap,      ///< Until `time`, inside a job.
    await,    ///< The same, or until the GPU has news.
    idle,     ///< Until `time`.
    next_job,
    exit,
    gate,
    lock,
    unlock,
  };
  Kind kind;
  Duration time{};
  std::uint8_t lock = 0;
  bool has_overrun = false;
};

/// Goes through a job's lock sections.
class SectionSteps {
 public:
  void begin(const std::vector<LockStep>& steps) {
    steps_ = steps;
    computes_ = false;
  }
  [[nodiscard]] bool is_done() const { return steps_.empty(); }

  /// `done` is the CPU time that the job has used, and `allowed` what it may.
  Step next(const Rules& rules, Duration& done, Duration allowed);

 private:
  std::span<const LockStep> steps_;
  bool computes_ = false;
};

}  // namespace takt
