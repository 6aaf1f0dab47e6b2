#include <fmt/format.h>

#include <algorithm>

#include <takt/plan.hpp>

#include "arithmetic.hpp"

namespace takt {
namespace {

std::string list_names(const TaskSet& set, const Overload& overload) {
  constexpr std::size_t kMostShown = 8;
  const std::size_t tasks = overload.tasks.size();
  const std::size_t count = tasks + overload.servers.size();
  std::string text;
  for (std::size_t i = 0; i < std::min(count, kMostShown); ++i) {
    if (i > 0) text += i + 1 == count ? " and " : ", ";
    text += i < tasks ? set.tasks[overload.tasks[i]].name
                      : "server " + set.servers[overload.servers[i - tasks]].name;
  }
  if (count > kMostShown) text += fmt::format(" and {} more", count - kMostShown);
  return text;
}

/// The CPU time that the overload's tasks and servers declare, on average, for its interval.
Duration compute_declared_demand(const TaskSet& set, const Overload& overload) {
  Wide total = 0;
  for (const std::size_t index : overload.tasks)
    total += scale(set.tasks[index].wcet, overload.interval.count(), set.tasks[index].period.count()).count();
  for (const std::size_t index : overload.servers)
    total += scale(set.servers[index].budget, overload.interval.count(), set.servers[index].period.count())
                 .count();
  return saturate(total);
}

}  // namespace

std::string explain(const TaskSet& set, const Overload& overload) {
  const std::string where = overload.core        ? fmt::format("core {}", *overload.core)
                            : overload.is_on_gpu ? "the GPU"
                                                 : "all cores together";
  const std::string names = list_names(set, overload);
  const std::string reason = overload.reason.empty() ? "" : "; " + overload.reason;
  if (overload.chain) {
    return fmt::format("chain {}: through {}, a reaction may take {}, and its deadline is {}",
                       set.chains[*overload.chain].name, names, to_short_string(round_up(overload.demand)),
                       to_string(overload.supply));
  }
  if (overload.kind == Overload::Kind::gpu_wait) {
    return fmt::format(
        "the GPU: with its own requests and those that it can have to wait for, {} may take {}, and its "
        "deadline is {}{}",
        names, to_short_string(round_up(overload.demand)), to_string(overload.supply), reason);
  }
  if (overload.kind == Overload::Kind::undecided) {
    return fmt::format("{}: the tests can neither admit nor rule out {}{}", where, names, reason);
  }
  const Duration excess = overload.demand - overload.supply;
  if (overload.kind == Overload::Kind::capacity) {
    return fmt::format(
        "{}: in an interval of {}, {} may need {} with overheads, {} more than the kernel allows{}", where,
        to_short_string(overload.interval), names, to_short_string(overload.demand), to_short_string(excess),
        overload.is_on_gpu ? ""
                           : "; they declare " + to_short_string(compute_declared_demand(set, overload)));
  }
  return fmt::format("{}: in an interval of {}, {} may need {}, which is {} too much{}", where,
                     to_short_string(overload.interval), names, to_short_string(overload.demand),
                     to_short_string(excess), reason);
}

}  // namespace takt
