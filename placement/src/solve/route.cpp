#include "solve/route.hpp"

#include <algorithm>
#include <cmath>

namespace takt::placement {
namespace {

constexpr std::uint32_t kSink = 0;
constexpr std::int32_t kUnbounded = 1 << 30;
constexpr std::int64_t kDearest = std::int64_t{1} << 40;

/// Costs are in these parts of a job's best speed, and interference in those.
constexpr double kParts = 4000;
constexpr double kSteps = 8;

std::uint32_t node_of(Spot spot) { return spot + 1; }

std::int32_t units_of(const Problem::Item& item) {
  return item.gpus > 0
             ? item.gpus
             : static_cast<std::int32_t>(std::clamp<std::int64_t>(item.amount.cores / 1000, 1, kMostCores));
}

}  // namespace

Routing::Routing(const Layout& layout, const std::map<std::string, std::int64_t>& prices,
                 std::int64_t thinning)
    : layout_{layout}, problem_{layout.problem}, arcs_of_(problem_.items.size()), types_(1) {
  std::vector<std::int64_t> by_type;
  by_type.reserve(problem_.types.size());
  for (const std::string& type : problem_.types)
    by_type.push_back(prices.contains(type) ? std::clamp<std::int64_t>(prices.at(type), 0, kDearest) : 0);
  network.nodes.reserve(1 + problem_.pools.size() + problem_.items.size() + 64);
  network.arcs.reserve(3 * problem_.pools.size() + 5 * problem_.items.size());
  network.add_node();
  std::vector<std::int64_t> rests(by_type.size());
  for (Spot spot = 0; const Pool& pool : problem_.pools) {
    const std::int64_t room = pool.type > 0
                                  ? layout.free_gpus(spot)
                                  : std::max<std::int64_t>(layout.load_of(pool.host).free.cores / 1000, 0);
    std::int64_t& rest = rests[pool.type] += room;
    network.arcs.push_back(
        {network.add_node(0, by_type[pool.type]), kSink, static_cast<std::int32_t>(rest / thinning)});
    rest %= thinning;
    types_.push_back(pool.type);
    ++spot;
  }
  for (std::size_t job = 0; job < problem_.items.size(); ++job) {
    // Scrambled, since a file's jobs may come in a pattern.
    const bool is_sampled = static_cast<std::int64_t>(job * 0x9e3779b97f4a7c15U >> 40U) % thinning == 0;
    if (is_sampled && !problem_.items[job].is_real_time && layout.spot_of(job) == kNowhere) add_job(job);
  }
}

std::uint32_t Routing::hub_for(const HubKey& key) {
  const auto [entry, is_new] = hubs_.try_emplace(key);
  if (!is_new) return entry->second;
  const auto [type, allowed, preferred, sensitivity, pressure] = key;
  const std::uint32_t hub = entry->second = network.add_node(0, kDearest);
  types_.resize(network.nodes.size(), type);
  for (const Spot spot : problem_.pools_of_type[type]) {
    const std::uint32_t host = problem_.pools[spot].host;
    if (network.arcs[spot].capacity == 0 || !problem_.is_in(allowed, host) ||
        !problem_.is_in(preferred, host))
      continue;
    const Layout::Load& load = layout_.load_of(host);
    const double harm = (static_cast<double>(sensitivity) * load.pressure +
                         static_cast<double>(pressure) * load.sensitivity) /
                        kSteps;
    const std::int64_t cost = std::llround(kParts * harm);
    network.arcs.push_back({hub, node_of(spot), kUnbounded, 0, cost});
    network.nodes[hub].price = std::min(network.nodes[hub].price, cost + network.nodes[node_of(spot)].price);
  }
  return hub;
}

void Routing::add_job(std::size_t job) {
  const Problem::Item& item = problem_.items[job];
  const std::int32_t units = units_of(item);
  // Each way costs what it falls short of the job's best, for each unit.
  const auto cost_of = [&](double value) {
    return std::max<std::int64_t>(std::llround(kParts * (item.most - value) / units), 0);
  };
  ways_.clear();
  if (item.previous != kNowhere)
    ways_.emplace_back(node_of(item.previous), cost_of(layout_.gain(job, item.previous)));
  for (const auto& [type, speed] : item.speeds) {
    const auto add_way = [&, own_type = type, own_speed = speed](std::uint32_t preferred) {
      const HubKey key{own_type, item.allowed, preferred, std::lround(kSteps * item.sensitivity),
                       std::lround(kSteps * item.pressure)};
      ways_.emplace_back(hub_for(key), cost_of(item.weight * (own_speed + item.waiting +
                                                              (preferred != 0 ? Problem::kPreference : 0))));
    };
    add_way(0);
    if (item.preferred != 0) add_way(item.preferred);
  }
  ways_.emplace_back(kSink, std::max<std::int64_t>(cost_of(0), 1));

  // Any price from its cheapest way's to its next is right. The higher keeps it out of searches that it has
  // no part in.
  std::array<std::int64_t, 2> least{kDearest, kDearest};
  for (const auto& [to, cost] : ways_) {
    least[1] = std::min(least[1], cost + network.nodes[to].price);
    if (least[1] < least[0]) std::swap(least[0], least[1]);
  }
  const std::uint32_t node = network.add_node(units, least[ways_.size() > 1 ? 1 : 0]);
  network.nodes[kSink].supply -= units;
  arcs_of_[job] = {network.arcs.size(), network.arcs.size() + ways_.size()};
  for (const auto& [to, cost] : ways_) network.arcs.push_back({node, to, units, 0, cost});
  if (item.previous == kNowhere) return;
  network.arcs[arcs_of_[job].first].flow = units;
  network.arcs[item.previous].flow += units;
}

Routing::Route Routing::route_of(std::size_t job) const {
  const auto [first, end] = arcs_of_[job];
  const auto arcs = std::span{network.arcs}.subspan(first, end - first);
  const auto most = std::ranges::max_element(arcs, {}, &Network::Arc::flow);
  if (most == arcs.end() || most->to == kSink) return {};
  return {types_[most->to], most->to <= problem_.pools.size()};
}

/// What one more GPU of the type would cost at its cheapest pool.
std::map<std::string, std::int64_t> Routing::prices() const {
  std::map<std::string, std::int64_t> prices;
  for (const auto& [key, hub] : hubs_) {
    std::int64_t& price = prices.try_emplace(problem_.types[std::get<0>(key)], kDearest).first->second;
    price = std::clamp<std::int64_t>(network.nodes[hub].price, 0, price);
  }
  return prices;
}

}  // namespace takt::placement
