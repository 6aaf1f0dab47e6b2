// The primal-dual method (Ahuja, Magnanti and Orlin, "Network Flows", section 9.8). It keeps every arc that
// could take more flow at a reduced cost of at least zero, pushes surplus along those at exactly zero, and
// when none can be pushed raises the prices of the nodes that are nearer than the nearest shortfall.

#include <algorithm>
#include <numeric>
#include <queue>
#include <span>
#include <stdexcept>
#include <utility>

#include "flow/network.hpp"

namespace takt::placement {
namespace {

class PrimalDual {
 public:
  explicit PrimalDual(Network& network)
      : network_{network},
        states_(network.nodes.size()),
        first_(network.nodes.size() + 1),
        edges_(2 * network.arcs.size()) {
    for (std::size_t i = 0; const Network::Node& node : network.nodes)
      states_[i++] = {node.supply, node.price};
    for (const Network::Arc& arc : network.arcs) {
      ++first_[arc.from + 1];
      ++first_[arc.to + 1];
    }
    std::partial_sum(first_.begin(), first_.end(), first_.begin());
    std::vector<std::uint32_t> next = first_;
    forward_.reserve(network.arcs.size());
    for (const Network::Arc& arc : network.arcs) {
      const std::int64_t reduced = arc.cost - states_[arc.from].price + states_[arc.to].price;
      const std::int32_t flow = reduced < 0   ? arc.capacity
                                : reduced > 0 ? 0
                                              : std::clamp(arc.flow, 0, arc.capacity);
      states_[arc.from].surplus -= flow;
      states_[arc.to].surplus += flow;
      const std::uint32_t out = forward_.emplace_back(next[arc.from]++);
      const std::uint32_t back = next[arc.to]++;
      edges_[out] = {arc.cost, arc.to, back, arc.capacity - flow};
      edges_[back] = {-arc.cost, arc.from, out, flow};
    }
  }

  void solve() {
    for (std::uint32_t node = 0; node < states_.size(); ++node) sources_.push_back(node);
    for (; push_all(), !sources_.empty(); raise_prices()) {
    }
    for (std::size_t i = 0; Network::Node & node : network_.nodes)
      node.price = states_[i++].price - states_[0].price;
    for (std::size_t i = 0; Network::Arc & arc : network_.arcs)
      arc.flow = arc.capacity - edges_[forward_[i++]].room;
  }

 private:
  struct Edge {
    std::int64_t cost = 0;
    std::uint32_t to = 0;
    std::uint32_t twin = 0;
    std::int32_t room = 0;
  };
  struct State {
    std::int64_t surplus = 0;
    std::int64_t price = 0;
    std::int64_t distance = 0;
    std::uint32_t round = 0;  ///< In which the fields around it were last set.
    std::uint32_t next = 0;   ///< Its first edge that may still lead somewhere.
    bool is_on_path = false;
  };

  [[nodiscard]] std::int64_t reduced(std::uint32_t from, const Edge& edge) const {
    return edge.cost - states_[from].price + states_[edge.to].price;
  }

  State& visit(std::uint32_t node) {
    State& state = states_[node];
    if (std::exchange(state.round, round_) != round_) {
      state.next = first_[node];
      state.distance = INT64_MAX;
    }
    return state;
  }

  void push_all() {
    ++round_;
    for (const std::uint32_t source : sources_) {
      while (states_[source].surplus > 0 && push_from(source)) {
      }
    }
    std::erase_if(sources_, [&](std::uint32_t node) { return states_[node].surplus <= 0; });
  }

  /// Depth first. An edge that has failed is not tried again in this round.
  bool push_from(std::uint32_t source) {
    path_.assign(1, source);
    visit(source).is_on_path = true;
    while (!path_.empty() && states_[path_.back()].surplus >= 0) {
      const std::uint32_t node = path_.back();
      State& state = states_[node];
      const auto leads_on = [&](const Edge& edge) {
        return edge.room > 0 && reduced(node, edge) == 0 && !visit(edge.to).is_on_path &&
               (states_[edge.to].surplus < 0 || states_[edge.to].next < first_[edge.to + 1]);
      };
      while (state.next < first_[node + 1] && !leads_on(edges_[state.next])) ++state.next;
      if (state.next < first_[node + 1]) {
        states_[path_.emplace_back(edges_[state.next].to)].is_on_path = true;
      } else {
        state.is_on_path = false;
        path_.pop_back();
      }
    }
    if (path_.empty()) return false;
    State& target = states_[path_.back()];
    target.is_on_path = false;
    path_.pop_back();
    std::int64_t amount = std::min(states_[source].surplus, -target.surplus);
    for (const std::uint32_t node : path_)
      amount = std::min<std::int64_t>(amount, edges_[states_[node].next].room);
    for (const std::uint32_t node : path_) {
      Edge& edge = edges_[states_[node].next];
      edge.room -= static_cast<std::int32_t>(amount);
      edges_[edge.twin].room += static_cast<std::int32_t>(amount);
      states_[node].is_on_path = false;
    }
    states_[source].surplus -= amount;
    target.surplus += amount;
    return true;
  }

  /// Dijkstra's search, from all surpluses at once.
  void raise_prices() {
    ++round_;
    using Entry = std::pair<std::int64_t, std::uint32_t>;
    std::priority_queue<Entry, std::vector<Entry>, std::greater<>> later;
    // Most nodes that matter are as near as the one that leads to them, and need no heap.
    std::vector<std::uint32_t> level = sources_;
    for (const std::uint32_t source : sources_) visit(source).distance = 0;
    std::vector<std::uint32_t> settled;
    std::int64_t nearest = INT64_MAX;
    for (std::int64_t distance = 0; distance < nearest;) {
      if (level.empty()) {
        if (later.empty()) break;
        const auto [found, node] = later.top();
        later.pop();
        if (distance = found; states_[node].distance == found) level.push_back(node);
        continue;
      }
      const std::uint32_t node = settled.emplace_back(level.back());
      level.pop_back();
      for (const Edge& edge : std::span{edges_}.subspan(first_[node], first_[node + 1] - first_[node])) {
        const std::int64_t through = edge.room > 0 ? distance + reduced(node, edge) : INT64_MAX;
        if (through >= nearest || through >= visit(edge.to).distance) continue;
        states_[edge.to].distance = through;
        if (states_[edge.to].surplus < 0) nearest = through;
        through == distance ? level.push_back(edge.to) : later.emplace(through, edge.to);
      }
    }
    if (nearest == INT64_MAX) throw std::logic_error{"no flow meets the supplies"};
    for (const std::uint32_t node : settled) states_[node].price += nearest - states_[node].distance;
  }

  Network& network_;
  std::vector<State> states_;
  std::vector<std::uint32_t> first_;  ///< Each node's edges are from here to the next one's.
  std::vector<Edge> edges_;
  std::vector<std::uint32_t> forward_;  ///< Each arc's edge.
  std::vector<std::uint32_t> sources_;
  std::vector<std::uint32_t> path_;
  std::uint32_t round_ = 0;
};

}  // namespace

void solve_incrementally(Network& network) {
  if (!network.nodes.empty()) PrimalDual{network}.solve();
}

}  // namespace takt::placement
