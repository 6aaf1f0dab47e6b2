#pragma once

#include <deque>

#include <takt/detail/histogram.hpp>

namespace takt {

/// Follows data along each chain, through jobs that read when they start and write when they end. It must be
/// told of them in the order of time.
class ChainMeter {
 public:
  explicit ChainMeter(const TaskSet& set);

  [[nodiscard]] bool is_empty() const { return chains_.empty(); }
  void start(std::size_t task, Duration release, Duration now);
  void finish(std::size_t task, Duration now);
  [[nodiscard]] std::vector<ChainReport> read() const;

 private:
  /// `kNever` where there is none.
  struct Data {
    Duration sampled = kNever;  ///< When the first task read it.
    Duration change = kNever;   ///< The oldest change outside that the next task has not seen yet.
  };
  struct Stage {
    Data held;
    Data written;
  };
  struct Measured {
    std::vector<Stage> stages;
    Duration begins{};  ///< The last offset. What changes before that may wait longer.
    Duration last_sample = kNever;
    std::uint64_t missed = 0;
    detail::LoneHistogram reaction;
    detail::LoneHistogram age;
  };
  struct Place {
    std::size_t chain;
    std::size_t stage;
  };

  const TaskSet& set_;
  std::deque<Measured> chains_;
  std::vector<std::vector<Place>> places_;  ///< For each task.
};

}  // namespace takt
