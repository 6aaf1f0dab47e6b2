#pragma once

#include <cstdint>
#include <vector>

namespace takt::placement {

/// A min-cost flow problem, with a flow and prices that need be neither feasible nor right until it is
/// solved. Supplies add up to zero, and some flow meets them.
struct Network {
  struct Node {
    std::int64_t supply = 0;
    std::int64_t price =
        0;  ///< Up to a constant, what it costs to take one more unit from here to where it is wanted.
  };
  struct Arc {
    std::uint32_t from = 0;
    std::uint32_t to = 0;
    std::int32_t capacity = 0;
    std::int32_t flow = 0;
    std::int64_t cost = 0;
  };

  std::uint32_t add_node(std::int64_t supply = 0, std::int64_t price = 0) {
    nodes.push_back({supply, price});
    return static_cast<std::uint32_t>(nodes.size() - 1);
  }

  [[nodiscard]] std::int64_t cost() const {
    std::int64_t sum = 0;
    for (const Arc& arc : arcs) sum += arc.cost * arc.flow;
    return sum;
  }

  std::vector<Node> nodes;
  std::vector<Arc> arcs;
};

/// By LEMON's network simplex.
void solve_afresh(Network& network);

/// From the flow and prices that it has. The nearer they are to the optimum, the less it takes.
void solve_incrementally(Network& network);

}  // namespace takt::placement
