#pragma once

#include "run/stage.hpp"

namespace takt {

/// The supervisor's eye on the locks of a run.
class LockWatch {
 public:
  /// Starts their accounts afresh.
  explicit LockWatch(const Stage& stage);

  /// Publishes the lanes' warnings, and warns of holders that overstay. Returns when to look again.
  TimePoint look();

  /// From any thread.
  void add_to(Report& report) const;

 private:
  [[nodiscard]] std::string name_of(std::size_t holder) const;

  const Stage& stage_;
  std::uint64_t warnings_before_;
  std::vector<TimePoint> warned_at_;  ///< For each lock.
};

}  // namespace takt
