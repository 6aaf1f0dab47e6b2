#include "locks/snapshot.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "locks/mutex_access.hpp"

namespace takt {

struct ResourcesAccess {
  /// Calls `visit(lease, its thread, holding, wants, whether it waits only for its turn)` under the pool's
  /// lock.
  template <class Visit>
  static void for_each_lease(Resources& pool, Visit visit) {
    const std::scoped_lock guard{pool.lock_};
    for (const Resources::Lease* lease = pool.leases_; lease != nullptr; lease = lease->next_)
      visit(lease, lease->thread_, static_cast<const detail::Holding&>(*lease), lease->wants_,
            lease->is_behind_);
  }
  static const detail::Units& capacity(const Resources& pool) { return pool.capacity_; }
  static const std::string& kind(const Resources& pool, std::size_t index) { return pool.kinds_[index]; }
};

namespace {

std::string dot_string(std::string_view text) {
  std::string out = "\"";
  for (const char c : text) (c == '"' || c == '\\' ? out += '\\' : out) += c;
  return out + '"';
}

}  // namespace

Snapshot::Snapshot(const Waiter* waiters, std::span<Resources* const> pools,
                   std::pmr::memory_resource* memory)
    : graph{memory}, waiters_{memory}, pools_{memory}, is_behind_{Flags::allocator_type{memory}} {
  for (const Waiter* waiter = waiters; waiter != nullptr; waiter = waiter->next_) {
    const std::size_t thread = waiters_.size();
    waiters_.push_back(waiter);
    is_behind_.push_back(false);
    MutexAccess::for_each_held(waiter->thread_, [&](const Mutex& mutex) { add_mutex(thread, mutex, 1); });
    graph.threads.push_back({graph.stakes.size(), {1}, waiter->caller_.patience()});
    if (waiter->mutex_ != nullptr) add_mutex(thread, *waiter->mutex_, 0);
  }
  for (Resources* pool : pools) add_pool(*pool);
}

void Snapshot::add_mutex(std::size_t thread, const Mutex& mutex, std::int64_t held) {
  const auto pool =
      static_cast<std::size_t>(std::ranges::find(pools_, &mutex, &Pool::mutex) - pools_.begin());
  if (pool == pools_.size()) {
    pools_.push_back({.mutex = &mutex});
    graph.capacities.push_back({1});
  }
  graph.stakes.push_back({thread, pool, {.held = {held}}});
}

void Snapshot::add_pool(Resources& pool) {
  ResourcesAccess::for_each_lease(pool, [&](const auto* lease, std::uint32_t id,
                                            const detail::Holding& holding, const detail::Units& wants,
                                            bool is_behind) {
    const auto thread = static_cast<std::size_t>(
        std::ranges::find(waiters_, id, [](const Waiter* w) { return w->thread_.id; }) - waiters_.begin());
    if (thread == waiters_.size()) return;
    if (waiters_[thread]->lease_ == lease) {
      graph.threads[thread].asks = graph.stakes.size();
      graph.threads[thread].wants = wants;
      is_behind_[thread] = is_behind;
    }
    graph.stakes.push_back({thread, pools_.size(), holding});
  });
  pools_.push_back({.resources = &pool});
  graph.capacities.push_back(ResourcesAccess::capacity(pool));
}

std::size_t Snapshot::index_of(const Waiter& waiter) const {
  return static_cast<std::size_t>(std::ranges::find(waiters_, &waiter) - waiters_.begin());
}

bool Snapshot::holds_anything(const Waiter& waiter) const {
  return std::ranges::any_of(graph.stakes, [thread = index_of(waiter)](const WaitGraph::Stake& stake) {
    return stake.thread == thread && stake.holding.held != detail::Units{};
  });
}

void Snapshot::keep_turns() {
  for (std::size_t thread = 0; thread < waiters_.size(); ++thread)
    graph.threads[thread].stays = is_behind_[thread];
}

std::string Snapshot::name_of(std::size_t pool, std::size_t kind) const {
  const auto [mutex, resources] = pools_[pool];
  return mutex != nullptr ? MutexAccess::label(*mutex).data() : ResourcesAccess::kind(*resources, kind);
}

LockWarning Snapshot::describe(const Flags& members, std::string_view ending) const {
  std::vector<std::string> sentences;
  std::set<std::string> nodes;
  std::string edges;
  const auto list = [&](std::vector<std::string>& parts, std::size_t thread, std::size_t pool,
                        const detail::Units& units, bool held) {
    for (std::size_t kind = 0; kind < units.size(); ++kind) {
      if (units[kind] == 0) continue;
      const bool counted = pools_[pool].resources != nullptr;
      const std::string name = name_of(pool, kind);
      const std::string node = fmt::format("r{}_{}", pool, kind);
      const std::string count = counted ? fmt::format(" [label={}]", units[kind]) : "";
      parts.push_back(counted ? fmt::format("{} of {}", units[kind], name) : name);
      nodes.insert(fmt::format(
          "  {} [shape=box, label={}];\n", node,
          dot_string(counted ? fmt::format("{} ({})", name, graph.capacities[pool][kind]) : name)));
      edges += held ? fmt::format("  {} -> t{}{};\n", node, thread, count)
                    : fmt::format("  t{} -> {}{};\n", thread, node, count);
    }
  };
  for (std::size_t thread = members.size(); thread-- > 0;) {
    if (!members[thread]) continue;
    std::vector<std::string> holds;
    std::vector<std::string> wants;
    for (const WaitGraph::Stake& stake : graph.stakes) {
      if (stake.thread == thread) list(holds, thread, stake.pool, stake.holding.held, true);
    }
    list(wants, thread, graph.stakes[graph.threads[thread].asks].pool, graph.threads[thread].wants, false);
    if (holds.empty()) holds.emplace_back("nothing");
    const std::string_view name = waiters_[thread]->caller_.name();
    sentences.push_back(
        fmt::format("{} holds {} and wants {}", name, fmt::join(holds, ", "), fmt::join(wants, ", ")));
    nodes.insert(fmt::format("  t{} [label={}];\n", thread, dot_string(name)));
  }
  return {fmt::format("Deadlock: {}. {}", fmt::join(sentences, "; "), ending),
          fmt::format("digraph deadlock {{\n{}{}}}\n", fmt::join(nodes, ""), edges)};
}

}  // namespace takt
