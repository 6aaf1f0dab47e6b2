#pragma once

#include <takt/detail/server_rules.hpp>

#include "simulator/world.hpp"

namespace takt {

/// What a server's thread does with its stand-in jobs, apart from when it gets the CPU.
class SimulatedServer {
 public:
  SimulatedServer(World& world, const Lane& lane, std::size_t index);

  /// `beside_job` says whether a task on its core is in one.
  Step step(Duration now, bool beside_job);
  void woke(Duration now);
  void ran(Duration from, Duration to, Duration used);

  /// The simulation is over.
  void cut_off();

 private:
  World& world_;
  std::size_t index_;
  detail::Arrivals arrivals_;
  detail::WakePacer pacer_;
  std::optional<detail::PeriodicBudget> budget_;
  detail::ServerLedger ledger_;
  Duration overhead_{};  ///< Of the last wake-up, still to be paid.
  Duration cpu_{};
  bool in_job_ = false;
  std::vector<LockStep> lock_steps_;
  SectionSteps sections_;
};

}  // namespace takt
