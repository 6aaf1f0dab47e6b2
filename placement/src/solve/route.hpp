#pragma once

#include "flow/network.hpp"
#include "solve/layout.hpp"

namespace takt::placement {

/// The choice between types, hosts and waiting as a min-cost flow, after Firmament (Gog and others, OSDI
/// 2016).
///
/// A job supplies one unit for each of its GPUs, or of its cores if it has none. These go straight to the
/// pool where it was, to a hub for all pools that are alike to it, or to the sink at the cost of waiting. The
/// flow knows one dimension only and may split a job, so it is the packer that has the last word.
class Routing {
 public:
  struct Route {
    std::optional<std::uint32_t> type{};  ///< Empty if the job is to wait.
    bool stays = false;
  };

  /// For the jobs that wait in the layout, other than task sets. The flow starts where they were, at those
  /// prices.
  /// With a `thinning` above 1, it has only one in that many of the jobs and of the room.
  Routing(const Layout& layout, const std::map<std::string, std::int64_t>& prices, std::int64_t thinning = 1);

  /// These two are for after the network is solved.
  [[nodiscard]] Route route_of(std::size_t job) const;
  [[nodiscard]] std::map<std::string, std::int64_t> prices() const;

  Network network;

 private:
  /// The type, the hosts that are allowed and preferred, and the job's sensitivity and pressure in steps.
  using HubKey = std::tuple<std::uint32_t, std::uint32_t, std::uint32_t, long, long>;

  void add_job(std::size_t job);
  std::uint32_t hub_for(const HubKey& key);

  const Layout& layout_;
  const Problem& problem_;
  std::map<HubKey, std::uint32_t> hubs_;
  std::vector<std::pair<std::size_t, std::size_t>> arcs_of_;  ///< Each job's, from and to.
  std::vector<std::pair<std::uint32_t, std::int64_t>>
      ways_;                          ///< Of the job in hand: where to, and at what cost.
  std::vector<std::uint32_t> types_;  ///< Of each node that is a pool or a hub.
};

}  // namespace takt::placement
