#pragma once

#include <span>

#include "locks/detector.hpp"
#include "locks/reduction.hpp"

namespace takt {

/// The waiters as a graph, and that graph in words. They must stay blocked while it lives.
class Snapshot {
 public:
  Snapshot(const Waiter* waiters, std::span<Resources* const> pools, std::pmr::memory_resource* memory);

  [[nodiscard]] std::size_t index_of(const Waiter& waiter) const;
  [[nodiscard]] bool holds_anything(const Waiter& waiter) const;

  /// Takes those that only wait for their turn to wait for ever.
  void keep_turns();

  /// `ending` follows the list of who holds and wants what.
  [[nodiscard]] LockWarning describe(const Flags& members, std::string_view ending) const;

  WaitGraph graph;

 private:
  struct Pool {
    const Mutex* mutex = nullptr;
    const Resources* resources = nullptr;
  };

  void add_mutex(std::size_t thread, const Mutex& mutex, std::int64_t held);
  void add_pool(Resources& pool);
  [[nodiscard]] std::string name_of(std::size_t pool, std::size_t kind) const;

  std::pmr::vector<const Waiter*> waiters_;
  std::pmr::vector<Pool> pools_;
  Flags is_behind_;
};

}  // namespace takt
