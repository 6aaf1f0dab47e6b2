#include "planner/lock_placement.hpp"

#include <fmt/format.h>

#include <bit>

namespace takt {
namespace {

using Cores = std::vector<std::optional<int>>;

class LockPlacer {
 public:
  LockPlacer(const TaskSet& set, Effort& effort, std::int64_t search)
      : set_{set}, names_{lock_names(set)}, effort_{effort}, search_{search} {
    for (const Task& task : set.tasks) uses_.push_back(lock_uses(task.locks, names_));
    for (const ServerSpec& server : set.servers) uses_.push_back(lock_uses(server.locks, names_));
  }

  Placement place(Placement plain) {
    fails_anyway_ = plain.packing.verdict == Verdict::unschedulable;
    if (plain.rules.scheduler == Scheduler::global) return judge_unpinned(std::move(plain));
    const Cores near = together(plain);
    const Cores spread = as_packed(plain);
    Placement first = place_at(plain.rules, near);
    if (first.cores_pass() || near == spread || !plain.cores_pass()) return first;
    Placement second = place_at(plain.rules, spread);
    return std::move(second.cores_pass() ? second : first);
  }

 private:
  /// Calls `visit(owner, its uses)` for each in the unit that has any.
  template <class Visit>
  void for_each_user(const Unit& unit, Visit visit) const {
    const auto offer = [&](std::size_t owner) {
      if (!uses_[owner].empty()) visit(owner, uses_[owner]);
    };
    for (const Unit::Job& job : unit.jobs) offer(job.task);
    if (unit.server) offer(set_.tasks.size() + *unit.server);
  }

  [[nodiscard]] std::uint64_t locks_of(const Unit& unit) const {
    std::uint64_t locks = 0;
    for_each_user(unit, [&](std::size_t /*owner*/, const auto& uses) {
      for (const LockUse& use : uses) locks |= std::uint64_t{1} << use.lock;
    });
    return locks;
  }

  void pin(const Unit& unit, int core, Cores& cores) const {
    for_each_user(unit, [&](std::size_t owner, const auto& /*uses*/) { cores[owner] = core; });
  }

  [[nodiscard]] Cores as_packed(const Placement& plain) const {
    Cores cores(uses_.size());
    for (const Bin& bin : plain.packing.bins) {
      for (const Unit* unit : bin.units) pin(*unit, bin.core, cores);
    }
    return cores;
  }

  /// Units that locks connect go where one of them is pinned, or else, the largest first, to the emptiest
  /// core.
  [[nodiscard]] Cores together(const Placement& plain) const {
    struct Cluster {
      std::uint64_t locks = 0;
      UnitList units{};
      Share weight = 0;
    };
    std::vector<Cluster> clusters;
    std::map<int, Share> loads;
    for (const Bin& bin : plain.packing.bins) loads[bin.core] = 0;
    for (const Unit& unit : plain.units) {
      if (unit.core) loads[*unit.core] += unit.weight;
      Cluster merged{locks_of(unit), {&unit}, unit.core ? 0 : unit.weight};
      if (merged.locks == 0) continue;
      std::erase_if(clusters, [&, own = merged.locks](Cluster& other) {
        if ((other.locks & own) == 0) return false;
        if (other.units.size() > merged.units.size()) other.units.swap(merged.units);
        merged.units.insert(merged.units.end(), other.units.begin(), other.units.end());
        merged.locks |= other.locks;
        merged.weight += other.weight;
        return true;
      });
      clusters.push_back(std::move(merged));
    }
    std::ranges::stable_sort(clusters, std::greater{}, &Cluster::weight);
    Cores cores(uses_.size());
    for (const Cluster& cluster : clusters) {
      int core = std::ranges::min_element(loads, {}, [](const auto& entry) { return entry.second; })->first;
      for (const Unit* unit : cluster.units) core = unit->core.value_or(core);
      loads[core] += cluster.weight;
      for (const Unit* unit : cluster.units) pin(*unit, unit->core.value_or(core), cores);
    }
    return cores;
  }

  /// Short turns cost the other cores less, and long ones allow for more that can come between.
  Placement place_at(Rules rules, const Cores& cores) {
    std::optional<Placement> first;
    for (const int percent : {110, 150, 250, 500, 1200, 4000, 20'000}) {
      const auto sites = std::make_shared<LockSites>(
          LockSites{names_, cores, turns(rules, cores, rules.ideal ? 100 : percent)});
      rules.locks = sites;
      Placement placement{rules, make_units(set_, rules)};
      placement.packing = pack(rules, placement.units, cores_of(set_), effort_, search_);
      if (const std::string reason = find_unbounded(*sites); !reason.empty())
        return undecided(std::move(placement), reason);
      if (placement.packing.verdict != Verdict::unknown) return placement;
      if (!first) first = std::move(placement);
      if (rules.ideal || std::ranges::all_of(sites->turns, [](const auto& turns) { return turns.empty(); }))
        break;
    }
    return std::move(first).value_or(Placement{});
  }

  [[nodiscard]] std::vector<std::map<int, Duration>> turns(const Rules& rules, const Cores& cores,
                                                           int percent) const {
    std::vector<std::map<int, Duration>> turns(names_.size());
    for (std::size_t owner = 0; owner < uses_.size(); ++owner) {
      for (const LockUse& use : uses_[owner]) {
        Duration& turn = turns[use.lock][cores[owner].value_or(0)];
        turn = std::clamp(scale(use.longest + rules.policy_change() + 2 * rules.overhead, percent, 100), turn,
                          kLongestDuration);
      }
    }
    for (auto& users : turns) {
      if (users.size() == 1) users.clear();
    }
    return turns;
  }

  [[nodiscard]] std::string find_unbounded(const LockSites& sites) const {
    for (const auto& uses : uses_) {
      for (const LockUse& use : uses) {
        if (!use.is_nested || sites.turns[use.lock].empty()) continue;
        return fmt::format(
            "lock {} is used on several cores and taken inside another, for which there is no bound. Put its "
            "users on one core",
            names_[use.lock]);
      }
    }
    return "";
  }

  Placement judge_unpinned(Placement plain) const {
    std::uint64_t seen = 0;
    std::uint64_t shared = 0;
    for (const Bin& bin : plain.packing.bins) {
      std::uint64_t pooled = 0;
      for (const Unit* unit : bin.units) {
        shared |= locks_of(*unit) & (seen | (unit->pooled ? 0 : pooled));
        (unit->pooled ? pooled : seen) |= locks_of(*unit);
      }
      seen |= pooled;
    }
    if (shared == 0) return plain;
    const std::string& name = names_[static_cast<std::size_t>(std::countr_zero(shared))];
    return undecided(
        std::move(plain),
        fmt::format("lanes that are not pinned share lock {}, for which there is no bound", name));
  }

  [[nodiscard]] Placement undecided(Placement placement, const std::string& reason) const {
    if (fails_anyway_ && !placement.cores_pass()) return placement;
    placement.packing.verdict = Verdict::unknown;
    for (Bin& bin : placement.packing.bins) {
      if (!bin.units.empty()) bin.fit.failure = Overload{.kind = Overload::Kind::undecided, .reason = reason};
    }
    return placement;
  }

  const TaskSet& set_;
  std::vector<std::string> names_;
  std::vector<std::vector<LockUse>> uses_;  ///< For each owner.
  Effort& effort_;
  std::int64_t search_;
  bool fails_anyway_ = false;
};

}  // namespace

Placement place_with_locks(const TaskSet& set, Placement plain, Effort& effort, std::int64_t search) {
  return LockPlacer{set, effort, search}.place(std::move(plain));
}

}  // namespace takt
