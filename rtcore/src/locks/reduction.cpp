#include "locks/reduction.hpp"

#include "locks/banker.hpp"

namespace takt {
namespace {

using namespace detail;

/// Once all but the `stuck` have finished.
bool can_serve(WaitGraph& graph, std::size_t index, const Flags& stuck) {
  const WaitGraph::Thread& thread = graph.threads[index];
  WaitGraph::Stake& asker = graph.stakes[thread.asks];
  const auto for_each = [&](auto visit) {
    for (WaitGraph::Stake& stake : graph.stakes) {
      if (stake.pool == asker.pool && stuck[stake.thread]) visit(stake.holding);
    }
  };
  Units free = graph.capacities[asker.pool];
  for_each([&](const Holding& holding) { free = minus(free, holding.held); });
  return !thread.stays && may_grant(asker.holding, thread.wants, free, {}, for_each);
}

void reduce(WaitGraph& graph, Flags& stuck) {
  for (bool progress = true; std::exchange(progress, false);) {
    for (std::size_t index = 0; index < stuck.size(); ++index) {
      if (!stuck[index] || !can_serve(graph, index, stuck)) continue;
      stuck[index] = false;
      progress = true;
    }
  }
}

}  // namespace

Flags find_stuck(WaitGraph& graph) {
  Flags stuck(graph.threads.size(), true, graph.threads.get_allocator());
  reduce(graph, stuck);
  return stuck;
}

std::optional<std::size_t> choose_victim(WaitGraph& graph, const Flags& stuck) {
  std::optional<std::size_t> victim;
  std::pair<bool, Duration> best;
  Flags left{stuck.get_allocator()};
  for (std::size_t index = 0; index < stuck.size(); ++index) {
    const auto is_held = [&](const WaitGraph::Stake& stake) {
      return stake.thread == index && stake.holding.held != Units{};
    };
    if (!stuck[index] || std::ranges::none_of(graph.stakes, is_held)) continue;
    left = stuck;
    left[index] = false;
    reduce(graph, left);
    const std::pair rank{can_serve(graph, index, left), graph.threads[index].patience};
    if (victim && rank <= best) continue;
    victim = index;
    best = rank;
  }
  return victim;
}

}  // namespace takt
