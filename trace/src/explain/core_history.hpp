#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include <takt/time.hpp>

namespace takt {

/// Who had a core lately. The events do not say when the kernel switches, so the core is taken to be with the
/// lane that showed itself last, among those that are in a job.
class CoreHistory {
 public:
  struct Runner {
    std::size_t lane = 0;
    std::size_t row = 0;
    Duration due{};  ///< Its job's deadline.
  };
  struct Slice {
    Runner runner;
    Duration from{};
    Duration to{};
  };

  /// These two return the slice that ends with this, if there is one.
  const Slice* enter(const Runner& runner, Duration now) {
    const Slice* ended = leave(runner.lane, now);
    under_way_.push_back(runner);
    return ended;
  }

  const Slice* leave(std::size_t lane, Duration now) {
    const Slice* ended = advance(now);
    std::erase_if(under_way_, [lane](const Runner& runner) { return runner.lane == lane; });
    return ended;
  }

  const Slice* advance(Duration now) {
    const Duration from = std::exchange(until_, std::max(until_, now));
    if (under_way_.empty() || now <= from) return nullptr;
    if (slices_.size() < kMostSlices) slices_.emplace_back();
    return &(slices_[count_++ % kMostSlices] = {under_way_.back(), from, now});
  }

  /// Events were lost, so nothing is known of who is in a job.
  void forget() { under_way_.clear(); }

  [[nodiscard]] const std::vector<Runner>& under_way() const { return under_way_; }
  [[nodiscard]] Duration last_busy() const {
    return count_ == 0 ? -kNever : slices_[(count_ - 1) % kMostSlices].to;
  }

  /// Calls `visit` with the slices that end after `from`, the newest first.
  template <class Visit>
  void since(Duration from, Visit visit) const {
    for (std::size_t back = 1; back <= slices_.size() && slices_[(count_ - back) % kMostSlices].to > from;
         ++back)
      visit(slices_[(count_ - back) % kMostSlices]);
  }

 private:
  static constexpr std::size_t kMostSlices = 16384;

  std::vector<Runner> under_way_;
  std::vector<Slice> slices_;
  std::size_t count_ = 0;
  Duration until_ = -kNever;
};

}  // namespace takt
