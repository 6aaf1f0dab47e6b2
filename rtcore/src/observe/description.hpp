#pragma once

#include "run/lane_thread.hpp"

namespace takt {

/// Tells trace sessions the plan, again and again, since one may start at any time or keep only its last
/// seconds. Not for a lane.
class Description {
 public:
  Description(const Stage& stage, const std::vector<LaneThread*>& threads)
      : stage_{stage}, threads_{threads} {}

  /// Emits it if a session is new, or it is due again.
  void repeat();

  /// From any thread.
  void emit() const;

  /// What the report has beyond the lanes' own events, and the end of the run.
  void emit_end(const Report& report, Duration now) const;

 private:
  const Stage& stage_;
  const std::vector<LaneThread*>& threads_;
  TimePoint due_;
};

}  // namespace takt
