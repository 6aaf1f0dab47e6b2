#include <algorithm>
#include <numeric>

#include "solve/search.hpp"

namespace takt::placement {
namespace {

constexpr std::size_t kMostJobs = 24;
constexpr std::size_t kMostPools = 64;

class Exact {
 public:
  explicit Exact(Layout& layout)
      : layout_{layout}, problem_{layout.problem}, order_(problem_.items.size()), best_(order_.size()) {
    std::iota(order_.begin(), order_.end(), std::size_t{0});
    std::ranges::stable_sort(order_, std::greater{}, [&](std::size_t job) {
      return std::pair{problem_.items[job].most, problem_.items[job].gpus};
    });
    for (const std::size_t job : order_) {
      best_[job] = layout.spot_of(job);
      best_value_ -= layout.lift(job);
    }
    for (std::size_t kind = 0; kind < dimensions_.size(); ++kind) {
      for (const std::size_t job : order_) {
        const Problem::Item& item = problem_.items[job];
        Amount least = item.options.empty() ? item.amount : item.options[0].amount;
        for (const Option& option : item.options)
          least = {std::min(least.cores, option.amount.cores), std::min(least.memory, option.amount.memory)};
        dimensions_[kind].emplace_back(job, static_cast<double>(std::array<std::int64_t, 3>{
                                                item.gpus, least.cores, least.memory}[kind]));
      }
      std::ranges::sort(dimensions_[kind], {}, [&](const auto& entry) {
        return entry.second / (problem_.items[entry.first].most + 1e-12);
      });
    }
  }

  bool run() {
    descend(0, 0, (1U << order_.size()) - 1);
    const bool is_complete = layout_.effort > 0;
    for (const std::size_t job : order_) {
      if (best_[job] != kNowhere) layout_.put(job, best_[job]);
    }
    return is_complete;
  }

 private:
  /// The most that the `open` jobs can add, if hosts were one and jobs could be cut, by the dimension that
  /// allows least.
  [[nodiscard]] double bound(std::uint32_t open) const {
    std::array<double, 3> room{};
    for (std::uint32_t host = 0; host < problem_.machines.size(); ++host) {
      const Layout::Load& load = layout_.load_of(host);
      room = {room[0] + load.free_gpus, room[1] + static_cast<double>(load.free.cores),
              room[2] + static_cast<double>(load.free.memory)};
    }
    std::array<double, 3> sums{};
    for (std::size_t kind = 0; kind < room.size(); ++kind) {
      for (const auto& [job, size] : dimensions_[kind]) {
        if ((open >> job & 1U) == 0) continue;
        sums[kind] += problem_.items[job].most * (size > 0 ? std::clamp(room[kind] / size, 0.0, 1.0) : 1);
        room[kind] -= size;
      }
    }
    return std::ranges::min(sums);
  }

  void descend(std::size_t depth, double value, std::uint32_t open) {
    if (layout_.effort <= 0 || value + bound(open) <= best_value_ + kLeastGain) return;
    if (depth == order_.size()) {
      best_value_ = value;
      for (const std::size_t job : order_) best_[job] = layout_.spot_of(job);
      return;
    }
    const std::size_t job = order_[depth];
    open &= ~(1U << job);
    for (Spot spot = 0; spot < problem_.pools.size(); ++spot) {
      if (problem_.value(job, spot) == 0 || !layout_.fits(job, spot)) continue;
      descend(depth + 1, value + layout_.put(job, spot), open);
      layout_.lift(job);
    }
    --layout_.effort;
    descend(depth + 1, value, open);
  }

  Layout& layout_;
  const Problem& problem_;
  std::vector<std::size_t> order_;
  std::array<std::vector<std::pair<std::size_t, double>>, 3>
      dimensions_;  ///< Jobs and their sizes, the best value for size first.
  std::vector<Spot> best_;
  double best_value_ = 0;
};

}  // namespace

bool search_exactly(Layout& layout) {
  return layout.problem.items.size() <= kMostJobs && layout.problem.pools.size() <= kMostPools &&
         Exact{layout}.run();
}

}  // namespace takt::placement
