#pragma once

#include <map>

#include <takt/cluster.hpp>
#include <takt/detail/pairing.hpp>

namespace takt::placement {

/// What two models gain by sharing a GPU.
class Pairings {
 public:
  explicit Pairings(const Cluster& cluster) {
    for (const Host& host : cluster.hosts) {
      for (const auto& [type, count] : host.gpus) {
        counts_[type] += count;
        gpus += count;
      }
    }
    for (const Pair& pair : cluster.pairs) {
      for (const std::string& model : pair.models) numbers_.try_emplace(model, numbers_.size() + 1);
      speeds_[{pair.gpu, numbers_[pair.models[0]], numbers_[pair.models[1]]}] = pair.speeds;
      speeds_[{pair.gpu, numbers_[pair.models[1]], numbers_[pair.models[0]]}] = {pair.speeds[1],
                                                                                 pair.speeds[0]};
    }
    for (const auto& [key, speeds] : speeds_) {
      const auto& [type, a, b] = key;
      gains_[{a, b}] += (std::max(speeds[0] + speeds[1], 1.0) - 1) * counts_[type] / std::max(gpus, 1);
    }
    for (const Job& job : cluster.jobs)
      models_.push_back(job.gpus == 1 && job.scaling.empty() && job.work && numbers_.contains(job.model)
                            ? numbers_[job.model]
                            : 0);
  }

  /// Over all of the cluster's GPUs.
  [[nodiscard]] double gain(std::size_t a, std::size_t b) const {
    const auto found = gains_.find({models_[a], models_[b]});
    return 1 + (found == gains_.end() ? 0 : found->second);
  }

  /// Where packing does not pay, they take turns.
  [[nodiscard]] std::array<double, 2> speeds(const std::string& type, std::size_t a, std::size_t b) const {
    const auto found = speeds_.find({type, models_[a], models_[b]});
    return found != speeds_.end() && found->second[0] + found->second[1] > detail::kWorthPacking
               ? found->second
               : std::array{0.5, 0.5};
  }

  int gpus = 0;

 private:
  std::map<std::string, int> counts_;
  std::map<std::string, std::size_t> numbers_;
  std::vector<std::size_t> models_;
  std::map<std::tuple<std::string, std::size_t, std::size_t>, std::array<double, 2>> speeds_;
  std::map<std::pair<std::size_t, std::size_t>, double> gains_;
};

}  // namespace takt::placement
