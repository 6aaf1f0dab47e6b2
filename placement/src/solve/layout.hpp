#pragma once

#include "solve/problem.hpp"

namespace takt::placement {

/// Gains below this are rounding.
inline constexpr double kLeastGain = 1e-7;

/// Where each job is. It checks every dimension and the analysis exactly, and counts the effort spent on
/// that.
class Layout {
 public:
  struct Load {
    std::vector<std::size_t> jobs;
    Amount free{};  ///< After each job's floor, and the executors' cores.
    Amount wish{};  ///< What jobs with `scaling` would take beyond that.
    int free_gpus = 0;
    int task_cores = 0;
    int task_sets = 0;
    double pressure = 0;
    double sensitivity = 0;
  };

  Layout(const Problem& given, std::int64_t allowed_effort);

  [[nodiscard]] Spot spot_of(std::size_t job) const { return spots_[job]; }
  [[nodiscard]] const Load& load_of(std::uint32_t host) const { return loads_[host]; }
  [[nodiscard]] int free_gpus(Spot spot) const { return free_gpus_[spot]; }

  /// For a job that waits.
  bool fits(std::size_t job, Spot spot);

  /// What the whole gains if a job that waits goes there: its value, less what it and its neighbours cost
  /// each other.
  [[nodiscard]] double gain(std::size_t job, Spot spot) const;

  /// It must fit. These return the change in the whole's value.
  double put(std::size_t job, Spot spot);
  double lift(std::size_t job);

  /// The executors of a host, with one more job if that is given. Null if they don't fit.
  const std::vector<Program>* programs_on(std::uint32_t host, std::optional<std::size_t> also = {});

  const Problem& problem;
  std::int64_t effort;  ///< What is left.

 private:
  void count(std::size_t job, Spot spot, int sign);

  std::vector<Spot> spots_;
  std::vector<Load> loads_;
  std::vector<int> free_gpus_;
  std::map<std::pair<int, std::vector<std::size_t>>, std::optional<std::vector<Program>>> programs_;
};

}  // namespace takt::placement
