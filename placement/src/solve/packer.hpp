#pragma once

#include "solve/layout.hpp"

namespace takt::placement {

/// Chooses among the hosts that are equally good for a job the one that leaves the rest most usable, in all
/// dimensions.
class Packer {
 public:
  explicit Packer(Layout& layout);

  /// The best of some spots of that type where a waiting job fits. Nowhere only if there is none.
  Spot find(std::size_t job, std::uint32_t type);

  /// Likewise of any type.
  Spot find(std::size_t job);

  /// Puts a waiting job on a spot that `find` gave, unless that loses more than it gains.
  void insert(std::size_t job, Spot spot);

  /// Call this when a job has left a host.
  void forget_failures() { failures_.clear(); }

 private:
  Spot find(std::size_t job, std::uint32_t type, int most_task_sets);
  [[nodiscard]] double score(std::size_t job, Spot spot) const;

  Layout& layout_;
  const Problem& problem_;
  std::vector<std::size_t> cursors_;  ///< For each type, where the last search first found room.
  /// Jobs that fitted nowhere, by type and group. None that needs as much is looked for again.
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::vector<std::size_t>> failures_;
};

/// Those that matter most go first, and among equals those that are hardest to fit.
void sort_for_packing(const Problem& problem, std::vector<std::size_t>& jobs);

}  // namespace takt::placement
