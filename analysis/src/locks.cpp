#include <fmt/format.h>
#include <fmt/ranges.h>

#include <bitset>

#include <takt/locks.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

using Names = std::vector<std::string>;

std::size_t number_of(const Section& section, const Names& names) {
  return static_cast<std::size_t>(std::ranges::find(names, section.lock) - names.begin());
}

/// Calls `visit(owner's name, its sections)` for each task and server.
template <class Visit>
void for_each_owner(const TaskSet& set, Visit visit) {
  for (const Task& task : set.tasks) visit(task.name, task.locks);
  for (const ServerSpec& server : set.servers) visit(server.name, server.locks);
}

void add_names(const std::vector<Section>& sections, Names& names) {
  for (const Section& section : sections) {
    if (names.size() <= kMostLocks && number_of(section, names) == names.size())
      names.push_back(section.lock);
    add_names(section.inner, names);
  }
}

void add_uses(const std::vector<Section>& sections, const Names& names, std::int64_t outer_times,
              std::vector<LockUse>& uses) {
  constexpr std::int64_t kMostTimes = 1'000'000'000;
  for (const Section& section : sections) {
    const std::size_t lock = number_of(section, names);
    auto use = std::ranges::find(uses, lock, &LockUse::lock);
    if (use == uses.end()) use = uses.insert(use, {lock});
    const std::int64_t times = std::min(std::max<std::int64_t>(outer_times, 1) * section.times, kMostTimes);
    *use = {lock, std::max(use->longest, section.length), std::min(use->times + times, kMostTimes),
            use->is_nested || outer_times > 0};
    add_uses(section.inner, names, times, uses);
  }
}

/// The first to declare a pair stands for all.
void add_nestings(const std::string& by, const std::vector<Section>& sections, const Names& names,
                  std::vector<Nesting>& nestings) {
  for (const Section& outer : sections) {
    for (const Section& inner : outer.inner) {
      const Nesting found{number_of(outer, names), number_of(inner, names), by};
      const auto is_same = [&](const Nesting& known) {
        return known.outer == found.outer && known.inner == found.inner;
      };
      if (std::ranges::none_of(nestings, is_same)) nestings.push_back(found);
    }
    add_nestings(by, outer.inner, names, nestings);
  }
}

/// The nestings that lead from one lock to another; empty if none do.
std::vector<const Nesting*> find_path(const std::vector<Nesting>& nestings, std::size_t from,
                                      std::size_t to) {
  std::array<const Nesting*, kMostLocks> reached_by{};
  for (std::vector<std::size_t> open{from}; !open.empty() && reached_by.at(to) == nullptr;
       open.erase(open.begin())) {
    for (const Nesting& nesting : nestings) {
      if (nesting.outer != open.front() || reached_by.at(nesting.inner) != nullptr) continue;
      reached_by.at(nesting.inner) = &nesting;
      open.push_back(nesting.inner);
    }
  }
  std::vector<const Nesting*> path;
  for (const Nesting* step = reached_by.at(to); step != nullptr; step = reached_by.at(step->outer))
    path.insert(path.begin(), step);
  return path;
}

void add_steps(const std::vector<Section>& sections, const Names& names, Duration& room,
               std::vector<LockStep>& steps) {
  constexpr std::size_t kMostSteps = 2000;
  for (const Section& section : sections) {
    for (int time = 0; time < section.times && section.length <= room && steps.size() < kMostSteps; ++time) {
      room -= section.length;
      const std::size_t first = steps.size();
      steps.push_back({number_of(section, names), true});
      Duration own = section.length;
      add_steps(section.inner, names, own, steps);
      steps[first].then = own;
      steps.push_back({steps[first].lock, false});
    }
  }
}

}  // namespace

std::vector<std::string> lock_names(const TaskSet& set) {
  Names names;
  for_each_owner(set,
                 [&](const std::string& /*owner*/, const auto& sections) { add_names(sections, names); });
  return names;
}

std::vector<LockUse> lock_uses(const std::vector<Section>& sections, const Names& names) {
  std::vector<LockUse> uses;
  add_uses(sections, names, 0, uses);
  return uses;
}

LockOrder order_locks(const TaskSet& set) {
  const Names names = lock_names(set);
  std::vector<Nesting> nestings;
  for_each_owner(
      set, [&](const std::string& by, const auto& sections) { add_nestings(by, sections, names, nestings); });

  LockOrder order;
  std::array<std::bitset<kMostLocks>, kMostLocks> before;  // For each lock, all that are held around it.
  for (Nesting& nesting : nestings) {
    const bool closes_cycle = before.at(nesting.outer)[nesting.inner];
    for (std::size_t lock = 0; !closes_cycle && lock < names.size(); ++lock) {
      if (lock == nesting.inner || before.at(lock)[nesting.inner])
        (before.at(lock) |= before.at(nesting.outer)).set(nesting.outer);
    }
    (closes_cycle ? order.against : order.kept).push_back(std::move(nesting));
  }
  order.locks.resize(names.size());
  std::iota(order.locks.begin(), order.locks.end(), std::size_t{0});
  std::ranges::stable_sort(order.locks, {}, [&](std::size_t lock) { return before.at(lock).count(); });
  return order;
}

std::string explain(const Names& names, const LockOrder& order, const Nesting& against) {
  std::vector<const Nesting*> cycle = find_path(order.kept, against.inner, against.outer);
  cycle.push_back(&against);
  Names parts;
  for (const Nesting* step : cycle)
    parts.push_back(fmt::format("{} takes {} inside {}", step->by, names[step->inner], names[step->outer]));
  Names sequence;
  for (const std::size_t lock : order.locks) {
    if (std::ranges::count(cycle, lock, &Nesting::outer) > 0) sequence.push_back(names[lock]);
  }
  return fmt::format("The locks form a cycle: {}. Always take them in the order {}, which changes {}.",
                     fmt::join(parts, ", and "), fmt::join(sequence, ", "), against.by);
}

std::vector<LockStep> lock_steps(const std::vector<Section>& sections, const Names& names, Duration room) {
  std::vector<LockStep> steps;
  add_steps(sections, names, room, steps);
  return steps;
}

Duration length_of(const std::vector<LockStep>& steps) {
  Duration total{};
  for (const LockStep& step : steps) total += step.then;
  return total;
}

}  // namespace takt
