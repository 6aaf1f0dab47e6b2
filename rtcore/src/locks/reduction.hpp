#pragma once

#include <memory_resource>
#include <optional>

#include <takt/resources.hpp>

namespace takt {

/// Blocked threads, with what they hold and want. A mutex is a pool of one unit. Whatever else is taken
/// belongs to threads that are not blocked, which are expected to give it back.
struct WaitGraph {
  struct Stake {
    std::size_t thread = 0;
    std::size_t pool = 0;
    detail::Holding holding{};
  };
  struct Thread {
    std::size_t asks = 0;  ///< The stake through which it wants more.
    detail::Units wants{};
    Duration patience{};  ///< Greater if it is less urgent.
    bool stays = false;   ///< Is taken to wait for ever.
  };

  explicit WaitGraph(std::pmr::memory_resource* memory = std::pmr::get_default_resource())
      : capacities{memory}, stakes{memory}, threads{memory} {}

  std::pmr::vector<detail::Units> capacities;
  std::pmr::vector<Stake> stakes;
  std::pmr::vector<Thread> threads;
};

using Flags = std::pmr::vector<bool>;

/// The threads that no order of grants can serve, by Holt's graph reduction (1972). With several units a
/// cycle is not enough for that.
Flags find_stuck(WaitGraph& graph);

/// The least urgent of them whose failure frees what it waited for; failing that, that holds anything.
std::optional<std::size_t> choose_victim(WaitGraph& graph, const Flags& stuck);

}  // namespace takt
