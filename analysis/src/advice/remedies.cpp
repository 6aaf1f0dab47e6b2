#include <fmt/format.h>
#include <fmt/ranges.h>

#include <cmath>
#include <map>
#include <set>

#include "advice/prober.hpp"
#include "scaled.hpp"

namespace takt {
namespace {

using Kind = Remedy::Kind;

/// `before` and `after` differ only in their lengths.
void collect_shortened_locks(const std::vector<Section>& before, const std::vector<Section>& after,
                             std::set<std::string>& locks) {
  for (std::size_t index = 0; index < before.size(); ++index) {
    if (after[index].length < before[index].length) locks.insert(before[index].lock);
    collect_shortened_locks(before[index].inner, after[index].inner, locks);
  }
}

/// The locks that have a shorter section in `after` than in `before`.
std::set<std::string> find_shortened_locks(const TaskSet& before, const TaskSet& after) {
  std::set<std::string> locks;
  for (std::size_t index = 0; index < before.tasks.size(); ++index)
    collect_shortened_locks(before.tasks[index].locks, after.tasks[index].locks, locks);
  for (std::size_t index = 0; index < before.servers.size(); ++index)
    collect_shortened_locks(before.servers[index].locks, after.servers[index].locks, locks);
  return locks;
}

/// The clause that a remedy needs if it also shortens sections on `locks`: "`which` on lock a to `limit`".
std::string describe_section_cuts(const std::set<std::string>& locks, std::string_view which,
                                  std::string_view limit) {
  if (locks.empty()) return "";
  return fmt::format(", and {} on lock{} {} to at most {}", which, locks.size() == 1 ? "" : "s",
                     fmt::join(locks, ", "), limit);
}

class RemedySearch {
 public:
  RemedySearch(const TaskSet& set, const Plan& plan, Prober& prober)
      : set_{set}, plan_{plan}, prober_{prober} {}

  std::vector<Remedy> run(const Advice& advice) && {
    const std::vector<std::size_t> suspects = find_suspects();
    change_one_task(Kind::wcet, suspects);
    change_one_task(Kind::period, suspects);
    change_one_task(Kind::deadline, suspects);
    cut_budgets();
    cut_sections();
    change_gpu_tasks();
    lengthen_chain_deadlines();
    prober_.renew();
    if (advice.scale && set_.tasks.size() > 1) cut_all_wcets(*advice.scale);
    if (!plan_.ideal) share_lanes();
    add_cores(advice);
    if (set_.platform.scheduler != Scheduler::automatic && !plan_.ideal) {
      TaskSet changed = set_;
      changed.platform.scheduler = Scheduler::automatic;
      offer(Kind::scheduler, std::move(changed), "let takt choose the scheduler: scheduler: auto");
    }
    return std::move(remedies_);
  }

 private:
  bool passes(const TaskSet& changed) { return problems(changed).empty() && prober_.admits(changed); }

  bool offer(Kind kind, TaskSet changed, std::string description) {
    prober_.renew();
    const std::optional<Scheduler> scheduler =
        passes(changed) ? prober_.confirm_admission(changed) : std::nullopt;
    if (!scheduler) return false;
    remedies_.push_back({.kind = kind,
                         .description = std::move(description),
                         .changed = std::move(changed),
                         .scheduler = *scheduler});
    return true;
  }

  void offer_one(Kind kind, TaskSet changed, std::string description, const std::string& name,
                 std::optional<Duration> value) {
    if (!offer(kind, std::move(changed), std::move(description))) return;
    remedies_.back().task = name;
    remedies_.back().value = value;
  }

  /// The tasks that weigh most in the overloaded intervals.
  [[nodiscard]] std::vector<std::size_t> find_suspects() const {
    constexpr std::size_t kMostSuspects = 8;
    std::vector<std::size_t> suspects;
    for (const Overload& overload : plan_.overloads) {
      suspects.insert(suspects.end(), overload.tasks.begin(), overload.tasks.end());
    }
    std::ranges::sort(suspects);
    suspects.erase(std::unique(suspects.begin(), suspects.end()), suspects.end());
    std::ranges::stable_sort(suspects, std::greater{}, [&](std::size_t index) {
      const Task& task = set_.tasks[index];
      return share(task.wcet, std::min(task.period, task.relative_deadline()));
    });
    // A long job that blocks a shared lane can be the cause without being dense.
    const auto longest =
        std::ranges::max_element(suspects, {}, [&](std::size_t i) { return set_.tasks[i].wcet; });
    if (suspects.size() > kMostSuspects) {
      if (std::cmp_greater_equal(longest - suspects.begin(), kMostSuspects))
        suspects[kMostSuspects - 1] = *longest;
      suspects.resize(kMostSuspects);
    }
    return suspects;
  }

  [[nodiscard]] TaskSet with(Kind kind, std::size_t index, Duration value) const {
    TaskSet changed = set_;
    Task& task = changed.tasks[index];
    if (kind == Kind::wcet) cap_sections(task.locks, task.wcet = value);
    if (kind == Kind::period) {
      task.period = value;
      task.rate.reset();
    }
    if (kind == Kind::deadline) task.deadline = value;
    return changed;
  }

  /// Offers the few tasks that need the smallest change of this kind, in proportion.
  void change_one_task(Kind kind, const std::vector<std::size_t>& suspects) {
    constexpr std::size_t kMostOffered = 2;
    constexpr int kMostGrowth = 16;
    struct Change {
      std::size_t task;
      Duration from;
      Duration to;
    };
    std::multimap<Share, Change> found;
    prober_.renew(2);
    for (const std::size_t index : suspects) {
      const Task& task = set_.tasks[index];
      const Duration from = kind == Kind::wcet     ? task.wcet
                            : kind == Kind::period ? task.period
                                                   : task.relative_deadline();
      // A period above the task's `timeout` is invalid.
      const Duration max_value =
          kind == Kind::period ? task.timeout.value_or(kLongestDuration) : kLongestDuration;
      const Duration far = kind == Kind::wcet ? std::min(from, task.relative_deadline()) / 100 + 1ns
                                              : std::min(std::max(from, task.wcet) * kMostGrowth, max_value);
      const auto rounded = [&](Duration value) {
        return kind == Kind::wcet ? round_down(value) : std::min(round_up(value), max_value);
      };
      const auto holds = [&](Duration value) { return prober_.admits(with(kind, index, rounded(value))); };
      if (!holds(far)) continue;
      const Duration to = rounded(bisect(far, from, std::min(far, from) / 1000 + 1ns, holds));
      found.emplace(share(std::max(from, to), std::min(from, to)), Change{index, from, to});
    }
    const char* verb = kind == Kind::wcet     ? "cut the wcet"
                       : kind == Kind::period ? "lengthen the period"
                                              : "lengthen the deadline";
    for (std::size_t offered = 0; const auto& [ratio, change] : found) {
      if (offered++ == kMostOffered) break;
      const std::string& name = set_.tasks[change.task].name;
      TaskSet changed = with(kind, change.task, change.to);
      const std::set<std::string> locks = find_shortened_locks(set_, changed);
      const std::string text =
          fmt::format("{} of {} from {} to {}{}", verb, name, to_string(change.from), to_string(change.to),
                      describe_section_cuts(locks, "its sections", to_string(change.to)));
      offer_one(locks.empty() ? kind : Kind::wcet_and_sections, std::move(changed), text, name, change.to);
    }
  }

  void cut_all_wcets(double factor) {
    // Rounded to the three digits that the description has.
    const Duration millionths = round_down(Duration{std::llround(factor * 1e6)});
    TaskSet changed = scaled(set_, millionths.count(), 1'000'000);
    const std::string text = fmt::format(
        "cut every wcet to {:.3g}% of what it is{}", static_cast<double>(millionths.count()) / 1e4,
        describe_section_cuts(find_shortened_locks(set_, changed), "the sections", "their task's new wcet"));
    offer(Kind::all_wcets, std::move(changed), text);
  }

  /// A long request holds others up however urgent they are, so any GPU task can be the cause.
  void change_gpu_tasks() {
    constexpr std::size_t kMostTried = 4;
    std::vector<std::size_t> suspects = gpu_tasks(set_);
    const auto of = [&](std::size_t index) { return GpuClaim::of(set_.tasks[index]); };
    std::ranges::stable_sort(suspects, std::greater{}, [&](std::size_t index) { return of(index).piece; });
    suspects.resize(std::min(suspects.size(), kMostTried));
    for (const std::size_t index : suspects) {
      change_gpu_task(Kind::gpu_budget, index, of(index));
      change_gpu_task(Kind::gpu_request, index, of(index));
    }
  }

  void change_gpu_task(Kind kind, std::size_t index, const GpuClaim& claim) {
    const bool splits = kind == Kind::gpu_request;
    const GpuBudget declared = set_.tasks[index].gpu.value_or(GpuBudget{});
    TaskSet changed = set_;
    GpuBudget& gpu = changed.tasks[index].gpu.emplace();
    std::string further_edit;
    const auto holds = [&](Duration value) {
      value = round_down(value);
      gpu = declared;
      further_edit.clear();
      if (!splits) gpu.budget = value;
      if (splits || declared.longest_request > value) gpu.longest_request = value;
      if (!splits && gpu.longest_request != declared.longest_request)
        further_edit = ", and its longest_request to the same";
      if (splits && declared.requests && *declared.requests < ceil_div(gpu.budget, value)) {
        gpu.requests.reset();
        further_edit = ", and remove its requests, since it then makes more";
      }
      return passes(changed);
    };
    prober_.renew(2);
    const Duration from = splits ? claim.piece : claim.budget;
    // Shorter requests cost more overhead, so the shortest need not pass.
    Duration least = from / 2 + 1ns;
    for (; !holds(least); least = least / 2 + 1ns) {
      if (least <= from / 128 + 2ns) return;
    }
    const Duration to = round_down(bisect(least, 2 * least, least / 64 + 1ns, holds));
    const std::string& name = set_.tasks[index].name;
    if (holds(to))
      offer_one(kind, changed,
                fmt::format("cut the {} of {} from {} to {}{}", splits ? "longest GPU request" : "GPU budget",
                            name, to_string(from), to_string(to), further_edit),
                name, to);
  }

  void cut_budgets() {
    constexpr std::size_t kMostTried = 4;
    std::vector<std::size_t> suspects;
    for (const Overload& overload : plan_.overloads)
      suspects.insert(suspects.end(), overload.servers.begin(), overload.servers.end());
    std::ranges::stable_sort(suspects, std::greater{}, [&](std::size_t i) {
      return share(set_.servers[i].budget, set_.servers[i].period);
    });
    suspects.resize(std::min(suspects.size(), kMostTried));
    for (const std::size_t index : suspects) {
      TaskSet changed = set_;
      const ServerSpec& server = set_.servers[index];
      const auto holds = [&](Duration budget) {
        changed.servers[index].budget = round_down(budget);
        return prober_.admits(changed);
      };
      prober_.renew(2);
      const Duration least = server.budget / 100 + 1ns;
      if (!holds(least)) continue;
      const Duration budget = changed.servers[index].budget =
          round_down(bisect(least, server.budget, least / 4 + 1ns, holds));
      offer_one(Kind::budget, changed,
                fmt::format("cut the budget of server {} from {} to {}", server.name,
                            to_string(server.budget), to_string(budget)),
                server.name, budget);
    }
  }

  static void cap(std::vector<Section>& sections, const std::string& lock, Duration most) {
    for (Section& section : sections) {
      if (section.lock == lock) cap_sections(section.inner, section.length = std::min(section.length, most));
      cap(section.inner, lock, most);
    }
  }

  void cut_sections() {
    constexpr std::size_t kMostTried = 4;
    std::multimap<Duration, std::string, std::greater<>> longest;
    const std::vector<std::string> names = lock_names(set_);
    std::vector<Duration> max_lengths(names.size());
    const auto add_sections = [&](const std::vector<Section>& sections) {
      for (const LockUse& use : lock_uses(sections, names))
        max_lengths[use.lock] = std::max(max_lengths[use.lock], use.longest);
    };
    for (const Task& task : set_.tasks) add_sections(task.locks);
    for (const ServerSpec& server : set_.servers) add_sections(server.locks);
    for (std::size_t index = 0; index < names.size(); ++index)
      longest.emplace(max_lengths[index], names[index]);
    for (std::size_t tried = 0; const auto& entry : longest) {
      if (tried++ == kMostTried) break;
      const std::string& lock = entry.second;
      const auto capped = [&](Duration most) {
        TaskSet changed = set_;
        for (Task& task : changed.tasks) cap(task.locks, lock, round_down(most));
        for (ServerSpec& server : changed.servers) cap(server.locks, lock, round_down(most));
        return changed;
      };
      const auto holds = [&](Duration most) { return prober_.admits(capped(most)); };
      prober_.renew(2);
      const Duration least = entry.first / 500 + 1ns;
      if (!holds(least)) continue;
      const Duration most = round_down(bisect(least, entry.first, least, holds));
      TaskSet changed = capped(most);
      std::set<std::string> inner_locks = find_shortened_locks(set_, changed);
      inner_locks.erase(lock);
      offer_one(Kind::section, std::move(changed),
                fmt::format("cut the sections on lock {} from {} to {}{}", lock, to_string(entry.first),
                            to_string(most),
                            describe_section_cuts(inner_locks, "those inside them", to_string(most))),
                lock, most);
    }
  }

  void lengthen_chain_deadlines() {
    TaskSet changed = set_;
    std::vector<std::string> parts;
    std::optional<std::size_t> last;
    for (const Overload& overload : plan_.overloads) {
      if (!overload.chain) return;
      Chain& chain = changed.chains[*(last = overload.chain)];
      chain.deadline = round_up(overload.demand);
      parts.push_back(fmt::format("of chain {} from {} to {}", chain.name, to_string(overload.supply),
                                  to_string(round_up(overload.demand))));
    }
    if (!last) return;
    const std::string text = fmt::format("lengthen the deadline {}", fmt::join(parts, ", and "));
    const Chain& chain = changed.chains[*last];
    if (parts.size() == 1) return offer_one(Kind::chain_deadline, changed, text, chain.name, chain.deadline);
    offer(Kind::chain_deadline, changed, text);
  }

  /// Each lane costs wake-ups and an overshoot, and tasks of one period lose the least by sharing.
  void share_lanes() {
    const Lanes other = set_.platform.lanes == Lanes::per_task ? Lanes::per_core : Lanes::per_task;
    TaskSet switched = set_;
    switched.platform.lanes = other;
    offer(Kind::lanes, std::move(switched),
          fmt::format("give each {} one thread: lanes: {}", other == Lanes::per_core ? "core" : "task",
                      word(other)));

    std::map<std::pair<Duration, std::optional<int>>, std::vector<std::size_t>> groups;
    for (std::size_t index = 0; index < set_.tasks.size(); ++index) {
      const Task& task = set_.tasks[index];
      if (task.lane.empty() && !task.is_measured() && !task.is_event())
        groups[{task.period, task.core}].push_back(index);
    }
    constexpr std::size_t kMostLanes = 6;
    TaskSet changed = set_;
    std::vector<std::string> parts;
    for (const auto& [key, members] : groups) {
      if (members.size() < 2) continue;
      const std::string lane = fmt::format("every-{}{}", to_string(key.first),
                                           key.second ? fmt::format("-on-{}", *key.second) : "");
      for (const std::size_t index : members) changed.tasks[index].lane = lane;
      parts.push_back(
          fmt::format("the {} tasks with period {} on lane: {}", members.size(), to_string(key.first), lane));
      if (offer(Kind::shared_lane, changed, fmt::format("put {}", fmt::join(parts, ", and ")))) return;
      if (parts.size() == kMostLanes) return;
    }
  }

  void add_cores(const Advice& advice) {
    if (!advice.fewest_cores) return;
    const int present = static_cast<int>(cores_of(set_).size());
    const int count = std::max(*advice.fewest_cores, present);
    // If the load fits on the present cores, so many more would only isolate tasks from an allowance of the
    // plan, and would misstate the size of the overload. `Advice::causes` names that allowance.
    if (advice.ideal_verdict == Verdict::schedulable && count > 2 * present + 1) return;
    TaskSet changed = set_;
    changed.platform.cores.clear();
    changed.platform.core_count = count;
    std::string description = fmt::format("use {} core{}", count, count == 1 ? "" : "s");
    if (!set_.platform.cores.empty()) {
      changed.platform.cores = named_cores(set_);
      changed.platform.core_count.reset();
      while (std::ssize(changed.platform.cores) < count)
        changed.platform.cores.push_back(changed.platform.cores.back() + 1);
    }
    if (count > present && offer(Kind::cores, changed, fmt::format("{} instead of {}", description, present)))
      return;
    unpin(changed);
    offer(Kind::cores, std::move(changed),
          description + " and remove core from the tasks, so that takt places them");
  }

  const TaskSet& set_;
  const Plan& plan_;
  Prober& prober_;
  std::vector<Remedy> remedies_;
};

}  // namespace

std::vector<Remedy> search_remedies(const TaskSet& set, const Plan& plan, const Advice& advice,
                                    Prober& prober) {
  return RemedySearch{set, plan, prober}.run(advice);
}

}  // namespace takt
