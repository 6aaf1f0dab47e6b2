#pragma once

#include "planner/core_model.hpp"

namespace takt {

/// Writes the locks' part of a plan, one core at a time.
class LockPlanWriter {
 public:
  explicit LockPlanWriter(const TaskSet& set);

  /// Notes how long each section blocks, for a core that passes.
  void add_core(const CoreModel& core);

  /// The same under the textbook model, where it also sets the gates of the core's `lanes`, one for each
  /// unit.
  void add_ideal_core(const UnitList& units, std::span<Lane> lanes);

  /// Once the plan's lanes have their places.
  void finish(Plan& plan) &&;

  /// Says which section adds the most to a core's demand; empty if none does.
  [[nodiscard]] std::string blame(const CoreModel& core, Duration interval) const;

 private:
  void note(const Unit::Hold& hold, const Unit& unit, Duration blocks, Duration wall);

  const TaskSet& set_;
  std::vector<std::string> names_;
  std::map<std::pair<std::size_t, std::size_t>, std::tuple<Duration, Duration, Duration>>
      times_;  ///< By lock and owner.
};

}  // namespace takt
