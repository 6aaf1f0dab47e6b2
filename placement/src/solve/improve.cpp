#include <algorithm>

#include "solve/search.hpp"
#include "solve/shares.hpp"

namespace takt::placement {
namespace {

/// A change that can be undone, and what it gains.
class Trial {
 public:
  explicit Trial(Layout& layout) : layout_{layout} {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    for (const auto& [job, spot] : before_) layout_.lift(job);
    for (const auto& [job, spot] : before_) {
      if (spot != kNowhere) layout_.put(job, spot);
    }
  }

  void lift(std::size_t job) {
    before_.emplace_back(job, layout_.spot_of(job));
    touch(layout_.spot_of(job));
    gain_ += layout_.lift(job);
  }

  bool put(std::size_t job, Spot spot) {
    if (spot == kNowhere || !layout_.fits(job, spot)) return false;
    touch(spot);
    gain_ += layout_.put(job, spot);
    return true;
  }

  [[nodiscard]] Spot spot_before(std::size_t job) const {
    return std::ranges::find(before_, job, &std::pair<std::size_t, Spot>::first)->second;
  }

  /// No job is made to wait so that others get more than their share.
  bool keep_if_better() {
    const bool makes_one_wait = std::ranges::any_of(before_, [&](const auto& entry) {
      return (entry.second == kNowhere) != (layout_.spot_of(entry.first) == kNowhere);
    });
    double gain = gain_;
    for (const auto& [host, shared] : hosts_) {
      if (layout_.load_of(host).free.cores < 0) return false;
      if (!makes_one_wait) gain += shared_on(host) - shared;
    }
    if (gain > kLeastGain) before_.clear();
    return gain > kLeastGain;
  }

 private:
  [[nodiscard]] double shared_on(std::uint32_t host) const {
    const Layout::Load& load = layout_.load_of(host);
    if (layout_.problem.is_proportional || (load.wish.cores == 0 && load.wish.memory == 0)) return 0;
    layout_.effort -= 4 * std::ssize(load.jobs);
    return share_out(layout_, host).gain;
  }

  void touch(Spot spot) {
    if (spot == kNowhere) return;
    const std::uint32_t host = layout_.problem.pools[spot].host;
    if (std::ranges::count(hosts_, host, &std::pair<std::uint32_t, double>::first) == 0)
      hosts_.emplace_back(host, shared_on(host));
    layout_.effort -= 4;
  }

  Layout& layout_;
  std::vector<std::pair<std::size_t, Spot>> before_;
  std::vector<std::pair<std::uint32_t, double>> hosts_;
  double gain_ = 0;
};

class Improver {
 public:
  Improver(Layout& layout, Packer& packer) : layout_{layout}, problem_{layout.problem}, packer_{packer} {}

  /// Returns whether anything changed.
  bool pass() {
    std::vector<std::pair<double, std::size_t>> wanting;
    for (std::size_t job = 0; job < problem_.items.size(); ++job) {
      if (const double loss = loss_of(job); loss > kLeastGain) wanting.emplace_back(-loss, job);
    }
    const auto end = wanting.begin() + std::min<std::ptrdiff_t>(std::ssize(wanting), 4096);
    std::ranges::partial_sort(wanting, end);
    bool has_changed = false;
    for (auto next = wanting.begin(); next != end && layout_.effort > 0; ++next)
      has_changed = help(next->second) || has_changed;
    return has_changed;
  }

 private:
  [[nodiscard]] bool is_cramped(std::size_t job) const {
    const Spot spot = layout_.spot_of(job);
    if (spot == kNowhere || problem_.is_proportional || problem_.items[job].options.empty()) return false;
    const std::uint32_t host = problem_.pools[spot].host;
    return problem_.floor(job, host).speed < 1 &&
           !layout_.load_of(host).wish.fits_in(layout_.load_of(host).free);
  }

  /// Interference that it suffers or causes.
  [[nodiscard]] double harm_of(std::size_t job) const {
    const Problem::Item& item = problem_.items[job];
    const Spot spot = layout_.spot_of(job);
    return spot == kNowhere
               ? 0
               : problem_.value(job, spot) - layout_.gain(job, spot) - 2 * item.pressure * item.sensitivity;
  }

  [[nodiscard]] double worth_of(std::size_t job) const {
    return layout_.spot_of(job) == kNowhere ? 0 : problem_.value(job, layout_.spot_of(job));
  }

  [[nodiscard]] double loss_of(std::size_t job) const {
    return problem_.items[job].most - worth_of(job) + harm_of(job) + (is_cramped(job) ? 0.1 : 0);
  }

  bool help(std::size_t job) {
    constexpr std::size_t kMostSpots = 24;
    const Problem::Item& item = problem_.items[job];
    const double least = is_cramped(job) ? 0 : worth_of(job) - harm_of(job) + kLeastGain;
    const auto tries = [&](Spot spot) {
      return spot != kNowhere && spot != layout_.spot_of(job) && problem_.value(job, spot) > least &&
             try_spot(job, spot);
    };
    if (tries(item.previous)) return true;
    for (const auto& [type, speed] : item.speeds) {
      const std::vector<Spot>& spots = problem_.pools_of_type[type];
      for (std::size_t step = 0; step < std::min(spots.size(), kMostSpots) && layout_.effort > 0; ++step) {
        if (tries(spots[turn_++ % spots.size()])) return true;
      }
    }
    return false;
  }

  bool try_spot(std::size_t job, Spot spot) {
    constexpr std::size_t kMostOthers = 32;
    if (problem_.pools[spot].gpus < problem_.items[job].gpus) return false;
    std::vector<std::size_t> others = layout_.load_of(problem_.pools[spot].host).jobs;
    std::erase(others, job);
    std::ranges::sort(others, {}, [&](std::size_t other) { return std::pair{worth_of(other), other}; });
    others.resize(std::min(others.size(), kMostOthers));
    if (displace(job, spot, {})) return true;
    for (const std::size_t& other : others) {
      if (displace(job, spot, {&other, 1})) return true;
    }
    // A large job may need several to go.
    return others.size() > 1 && layout_.spot_of(job) == kNowhere && displace(job, spot, others);
  }

  /// The first of the `others` goes, and then as many more as it takes.
  bool displace(std::size_t job, Spot spot, std::span<const std::size_t> others) {
    const Spot old = layout_.spot_of(job);
    Trial trial{layout_};
    trial.lift(job);
    std::size_t gone = 0;
    do {
      if (gone < others.size()) trial.lift(others[gone++]);
    } while (!trial.put(job, spot) && gone < others.size());
    if (layout_.spot_of(job) == kNowhere) return false;
    for (std::size_t i = gone; i-- > 0;) {
      const std::size_t other = others[i];
      if (others.size() > 1 && trial.put(other, trial.spot_before(other))) continue;
      const bool swaps = old != kNowhere && layout_.fits(other, old);
      const Spot found = swaps && problem_.value(other, old) >= problem_.items[other].most - kLeastGain
                             ? old
                             : packer_.find(other);
      trial.put(other, swaps && (found == kNowhere || layout_.gain(other, old) >= layout_.gain(other, found))
                           ? old
                           : found);
    }
    if (!trial.keep_if_better()) return false;
    packer_.forget_failures();
    return true;
  }

  Layout& layout_;
  const Problem& problem_;
  Packer& packer_;
  std::size_t turn_ = 0;
};

}  // namespace

void improve(Layout& layout, Packer& packer) {
  for (Improver improver{layout, packer}; layout.effort > 0 && improver.pass();) {
  }
  packer.forget_failures();
}

}  // namespace takt::placement
