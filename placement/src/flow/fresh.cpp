#define LEMON_ONLY_TEMPLATES
#include <lemon/network_simplex.h>
#include <lemon/smart_graph.h>

#include <stdexcept>

#include "flow/network.hpp"

namespace takt::placement {

// NOLINTBEGIN(clang-analyzer-*): it follows the calls into LEMON's maps, whose destructors call virtual
// functions.
void solve_afresh(Network& network) {
  using Graph = lemon::SmartDigraph;
  using Simplex = lemon::NetworkSimplex<Graph, std::int64_t>;
  Graph graph;
  const auto node = [](std::uint32_t index) { return Graph::nodeFromId(static_cast<int>(index)); };
  for (std::size_t i = 0; i < network.nodes.size(); ++i) graph.addNode();
  // On placements, it is five times as fast with the flow turned round and with a list of candidates for the
  // pivot.
  for (const Network::Arc& arc : network.arcs) graph.addArc(node(arc.to), node(arc.from));
  Graph::NodeMap<std::int64_t> supplies{graph};
  Graph::ArcMap<std::int64_t> capacities{graph};
  Graph::ArcMap<std::int64_t> costs{graph};
  for (std::uint32_t i = 0; const Network::Node& own : network.nodes) supplies[node(i++)] = -own.supply;
  for (int i = 0; const Network::Arc& arc : network.arcs) {
    capacities[Graph::arcFromId(i)] = arc.capacity;
    costs[Graph::arcFromId(i++)] = arc.cost;
  }
  Simplex simplex{graph};
  if (simplex.supplyMap(supplies).upperMap(capacities).costMap(costs).run(Simplex::CANDIDATE_LIST) !=
      Simplex::OPTIMAL)
    throw std::logic_error{"no flow meets the supplies"};
  for (std::uint32_t i = 0; Network::Node & own : network.nodes)
    own.price = simplex.potential(node(i++)) - simplex.potential(node(0));
  for (int i = 0; Network::Arc & arc : network.arcs)
    arc.flow = static_cast<std::int32_t>(simplex.flow(Graph::arcFromId(i++)));
}
// NOLINTEND(clang-analyzer-*)

}  // namespace takt::placement
