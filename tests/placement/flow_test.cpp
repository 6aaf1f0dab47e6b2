#include "flow/network.hpp"
#include "support/common.hpp"

namespace takt::test {
namespace {

using placement::Network;

/// Every node can reach node 0, which takes all, at some cost.
Network random_network(std::mt19937& random, std::uint32_t nodes, std::size_t arcs, int capacity) {
  const auto draw = [&](int least, int most) { return std::uniform_int_distribution{least, most}(random); };
  Network network;
  network.add_node();
  for (std::uint32_t node = 1; node < nodes; ++node) {
    const int supply = draw(0, capacity);
    network.arcs.push_back({network.add_node(supply), 0, supply, 0, draw(5, 30)});
    network.nodes[0].supply -= supply;
  }
  while (network.arcs.size() < arcs)
    network.arcs.push_back({static_cast<std::uint32_t>(random() % nodes),
                            static_cast<std::uint32_t>(random() % nodes), draw(0, capacity), 0, draw(-2, 9)});
  return network;
}

bool is_feasible(const Network& network) {
  std::vector<Network::Node> nodes = network.nodes;
  for (const Network::Arc& arc : network.arcs) {
    if (arc.flow < 0 || arc.flow > arc.capacity) return false;
    nodes[arc.from].supply -= arc.flow;
    nodes[arc.to].supply += arc.flow;
  }
  return std::ranges::all_of(nodes, [](const Network::Node& node) { return node.supply == 0; });
}

std::int64_t cheapest_of_all_flows(Network& network, std::size_t arc = 0) {
  if (arc == network.arcs.size()) return is_feasible(network) ? network.cost() : INT64_MAX;
  std::int64_t least = INT64_MAX;
  for (std::int32_t& flow = network.arcs[arc].flow = 0; flow <= network.arcs[arc].capacity; ++flow)
    least = std::min(least, cheapest_of_all_flows(network, arc + 1));
  return least;
}

TEST(Flow, BothSolversCostWhatBruteForceDoes) {
  std::mt19937 random{1};
  for (int round = 0; round < 200; ++round) {
    Network network = random_network(random, 4, 8, 2);
    const std::int64_t least = cheapest_of_all_flows(network);
    for (const auto solve : {placement::solve_afresh, placement::solve_incrementally}) {
      Network solved = network;
      solve(solved);
      ASSERT_TRUE(is_feasible(solved)) << round;
      ASSERT_EQ(solved.cost(), least) << round;
    }
  }
}

TEST(Flow, IncrementalSolveCostsWhatAFreshOneDoesAfterEachChange) {
  std::mt19937 random{2};
  Network network = random_network(random, 60, 400, 6);
  solve_afresh(network);
  for (int round = 0; round < 200; ++round) {
    const Network other = random_network(random, 60, 400, 6);
    for (int change = 0; change < 6; ++change)
      network.arcs[59 + random() % 341] = other.arcs[59 + random() % 341];
    const std::size_t node = 1 + random() % 59;
    network.nodes[0].supply += network.nodes[node].supply - other.nodes[node].supply;
    network.nodes[node].supply = network.arcs[node - 1].capacity = other.arcs[node - 1].capacity;
    Network fresh = network;
    solve_afresh(fresh);
    solve_incrementally(network);
    ASSERT_TRUE(is_feasible(network)) << round;
    ASSERT_EQ(network.cost(), fresh.cost()) << round;
  }
}

}  // namespace
}  // namespace takt::test
