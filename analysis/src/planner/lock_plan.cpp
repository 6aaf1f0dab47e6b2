#include "planner/lock_plan.hpp"

#include <fmt/format.h>

namespace takt {
namespace {

const Unit& unit_of(const Blocker& blocker, const CoreModel& core) {
  const UnitList& units = blocker.lane != nullptr ? blocker.lane->units : core.unreserved;
  return *units.front();
}

}  // namespace

LockPlanWriter::LockPlanWriter(const TaskSet& set) : set_{set}, names_{lock_names(set)} {}

void LockPlanWriter::note(const Unit::Hold& hold, const Unit& unit, Duration blocks, Duration wall) {
  times_[{hold.lock, hold.task.value_or(set_.tasks.size() + unit.server.value_or(0))}] = {blocks, hold.spin,
                                                                                          wall};
}

void LockPlanWriter::add_core(const CoreModel& core) {
  for (const Blocker& blocker : core.blockers)
    note(*blocker.hold, unit_of(blocker, core), std::max(blocker.longest_wait, blocker.hold->turn),
         blocker.wall);
}

void LockPlanWriter::add_ideal_core(const UnitList& units, std::span<Lane> lanes) {
  const auto ceilings = ideal_ceilings(units);
  for (std::size_t i = 0; i < units.size(); ++i) {
    for (std::size_t lock = 0; lock < names_.size(); ++lock) {
      if (ceilings.at(lock).value_or(kNever + 1ns) <= ideal_level(*units[i]))
        lanes[i].gate |= std::uint64_t{1} << lock;
    }
    for (const Unit::Hold& hold : units[i]->holds) {
      if (!ceilings.at(hold.lock)) continue;
      lanes[i].locks |= std::uint64_t{1} << hold.lock;
      note(hold, *units[i], hold.work, hold.work);
    }
  }
}

void LockPlanWriter::finish(Plan& plan) && {
  for (std::string& name : names_) plan.locks.push_back({name});
  const auto add_owner = [&](const std::vector<Section>& sections, std::size_t owner, std::size_t lane) {
    for (const LockUse& use : lock_uses(sections, names_)) {
      LockPlan& lock = plan.locks[use.lock];
      LockPlan::Holder holder{lane, owner < set_.tasks.size() ? std::optional{owner} : std::nullopt,
                              use.longest};
      if (const auto found = times_.find({use.lock, owner}); found != times_.end())
        std::tie(holder.blocks, holder.spin, holder.hold) = found->second;
      lock.holders.push_back(holder);
      lock.spans_cores =
          lock.spans_cores || plan.lanes[lane].core != plan.lanes[lock.holders.front().lane].core;
    }
  };
  for (std::size_t i = 0; i < set_.tasks.size(); ++i) add_owner(set_.tasks[i].locks, i, plan.tasks[i].lane);
  for (std::size_t i = 0; i < set_.servers.size(); ++i)
    add_owner(set_.servers[i].locks, set_.tasks.size() + i, plan.servers[i].lane);
}

std::string LockPlanWriter::blame(const CoreModel& core, Duration interval) const {
  const Blocker* worst = nullptr;
  for (const Blocker& blocker : core.blockers) {
    const auto is_held_up = [&](const LaneModel& lane) {
      const bool is_due = lane.reservation.deadline <= interval || lane.kind == Lane::Kind::queued;
      return &lane != blocker.lane && is_due && ((lane.gate >> blocker.hold->lock) & 1U) != 0;
    };
    if ((worst == nullptr || blocker.longest_wait > worst->longest_wait) &&
        std::ranges::any_of(core.lanes, is_held_up))
      worst = &blocker;
  }
  if (worst == nullptr) return "";
  const std::optional<std::size_t> task = worst->hold->task;
  const Duration section = worst->hold->section;
  const std::string breakdown =
      worst->longest_wait <= 2 * section
          ? ""
          : fmt::format(
                " (its section is {}; the rest is overhead, waits for other cores, and the budgets of "
                "the lanes that can preempt it)",
                to_short_string(section));
  return fmt::format(
      "{} can block for {} with lock {}{}",
      task ? set_.tasks[*task].name : set_.servers[unit_of(*worst, core).server.value_or(0)].name,
      to_short_string(worst->longest_wait), names_[worst->hold->lock], breakdown);
}

}  // namespace takt
