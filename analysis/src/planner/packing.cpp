#include "planner/packing.hpp"

namespace takt {
namespace {

using Bins = std::vector<Bin>;

bool is_undecided(const Fit& fit) { return fit.failure && fit.failure->kind == Overload::Kind::undecided; }

void put(Bin& bin, const Unit* unit) {
  bin.units.push_back(unit);
  bin.load += unit->weight;
}

void take_last(Bin& bin) {
  bin.load -= bin.units.back()->weight;
  bin.units.pop_back();
}

Verdict judge(const Rules& rules, Bins& bins, Effort& effort) {
  Verdict verdict = Verdict::schedulable;
  for (Bin& bin : bins) {
    bin.fit = fit(rules, bin.units, effort);
    if (bin.fit.passes() || verdict == Verdict::unschedulable) continue;
    verdict = is_undecided(bin.fit) ? Verdict::unknown : Verdict::unschedulable;
  }
  return verdict;
}

/// Places units one at a time, by the exact test.
class Search {
 public:
  Search(const Rules& rules, Bins bins, std::int64_t steps)
      : rules_{rules}, bins_{std::move(bins)}, effort_{steps} {}

  /// Each unit goes to the least loaded core that takes it.
  bool spread(const UnitList& units) {
    std::vector<Bin*> order;
    for (Bin& bin : bins_) order.push_back(&bin);
    return std::ranges::all_of(units, [&](const Unit* unit) {
      std::ranges::stable_sort(order, {}, &Bin::load);
      return std::ranges::any_of(order, [&](Bin* bin) { return try_put(*bin, unit); });
    });
  }

  /// First fit, going back on earlier choices when a unit finds no core.
  bool backtrack(const UnitList& units) {
    std::vector<std::size_t> chosen;
    for (std::size_t next = 0; chosen.size() < units.size();) {
      if (effort_.is_spent()) return false;
      if (next < bins_.size()) {
        const bool placed = !repeats_empty_core(next) && try_put(bins_[next], units[chosen.size()]);
        if (placed) chosen.push_back(next);
        next = placed ? 0 : next + 1;
      } else if (chosen.empty()) {
        return false;
      } else {
        take_last(bins_[chosen.back()]);
        next = chosen.back() + 1;
        chosen.pop_back();
      }
    }
    return true;
  }

  /// A core that got no unit is as its pinned ones left it, which may be undecided.
  [[nodiscard]] bool all_pass() const {
    return std::ranges::all_of(bins_, [](const Bin& bin) { return bin.fit.passes(); });
  }

  /// After `backtrack` fails: whether it ruled out every placement.
  [[nodiscard]] bool was_exhaustive() const { return !effort_.is_spent() && !met_undecided_; }
  [[nodiscard]] std::int64_t left() const { return effort_.left(); }
  Bins take() && { return std::move(bins_); }

 private:
  bool try_put(Bin& bin, const Unit* unit) {
    if (!effort_.spend(2) || bin.load + unit->weight > kWhole + kWhole / 2) return false;
    put(bin, unit);
    // A hint narrows the search, which only a full core is worth.
    constexpr std::size_t kFewUnits = 12;
    const Fit trial =
        fit(rules_, bin.units, effort_, bin.units.size() > kFewUnits ? bin.fit.setting.beat : 0ns);
    met_undecided_ = met_undecided_ || is_undecided(trial);
    if (trial.passes()) {
      bin.fit = trial;
    } else {
      take_last(bin);
    }
    return trial.passes();
  }

  [[nodiscard]] bool repeats_empty_core(std::size_t index) const {
    const auto is_empty = [](const Bin& bin) { return bin.units.empty(); };
    return is_empty(bins_[index]) && std::ranges::any_of(std::span{bins_}.first(index), is_empty);
  }

  const Rules& rules_;
  Bins bins_;
  Effort effort_;
  bool met_undecided_ = false;
};

/// Whether no placement can pass, for a reason that takes no search.
bool is_hopeless(const Rules& rules, Bins& pinned, const UnitList& free, Effort& effort) {
  Share total = 0;
  for (const Bin& bin : pinned) {
    for (const Unit* unit : bin.units) total += unit->utilization - 1;
  }
  for (const Unit* unit : free) total += unit->utilization - 1;
  if (total > (rules.ideal ? kWhole : kCapacity) * std::ssize(pinned)) return true;
  if (judge(rules, pinned, effort) == Verdict::unschedulable) return true;
  return std::ranges::any_of(free, [&](const Unit* unit) {
    const Fit alone = fit(rules, {unit}, effort);
    return !alone.passes() && !is_undecided(alone);
  });
}

Duration shortest_deadline(const Unit* unit) { return unit->frame.window; }

}  // namespace

Packing pack(const Rules& rules, const std::vector<Unit>& units, const std::vector<int>& cores,
             Effort& effort, std::int64_t search) {
  Bins pinned;
  for (const int core : cores) pinned.push_back({.core = core});
  UnitList free;
  for (const Unit& unit : units) {
    if (unit.core) {
      put(*std::ranges::lower_bound(pinned, *unit.core, {}, &Bin::core), &unit);
    } else {
      free.push_back(&unit);
    }
  }
  if (cores.size() > 1) std::ranges::stable_sort(free, std::greater{}, &Unit::weight);

  Packing even{.bins = pinned};
  for (const Unit* unit : free) {
    put(*std::ranges::min_element(even.bins, {},
                                  [](const Bin& b) { return std::pair{b.load, b.units.size()}; }),
        unit);
  }
  even.verdict = judge(rules, even.bins, effort);
  if (even.verdict == Verdict::schedulable || cores.size() == 1 || free.empty()) return even;
  if (is_hopeless(rules, pinned, free, effort)) return {std::move(even.bins), Verdict::unschedulable};

  // Lanes with like deadlines cost each other the least in wake-ups and overshoot, so that order is tried
  // too.
  UnitList by_deadline = free;
  std::ranges::stable_sort(by_deadline, {}, shortest_deadline);
  using Stage = std::pair<bool (Search::*)(const UnitList&), const UnitList*>;
  for (const auto& [method, order] : {Stage{&Search::spread, &free}, Stage{&Search::backtrack, &free},
                                      Stage{&Search::backtrack, &by_deadline}}) {
    Search attempt{rules, pinned, search};
    const bool found = (attempt.*method)(*order);
    effort.spend(static_cast<std::size_t>(search - attempt.left()));
    if (found && attempt.all_pass()) return {std::move(attempt).take(), Verdict::schedulable};
    if (!found && method == &Search::backtrack && attempt.was_exhaustive()) {
      return {std::move(even.bins), Verdict::unschedulable};
    }
  }
  // A plan's verdict is about the plan that would run. The textbook model's is about any placement.
  if (rules.ideal) even.verdict = Verdict::unknown;
  return even;
}

}  // namespace takt
