#include "blocking.hpp"

namespace takt {

std::string name_of(const Analysis& analysis, const LockPlan::Holder& holder) {
  return holder.task ? analysis.set.tasks[*holder.task].name : analysis.plan.lanes[holder.lane].name;
}

Blocked blocked_by(const Plan& plan, std::size_t lock, const LockPlan::Holder& holder) {
  constexpr std::size_t kMostNamed = 100;
  Blocked blocked;
  const Lane& own = plan.lanes[holder.lane];
  for (const Lane& lane : plan.lanes) {
    const std::uint64_t reached_by = lane.core == own.core ? lane.gate : lane.locks;
    if (&lane == &own || ((reached_by >> lock) & 1U) == 0) continue;
    if (blocked.lanes.size() < kMostNamed) {
      blocked.lanes.push_back(lane.name);
    } else {
      ++blocked.more;
    }
  }
  return blocked;
}

}  // namespace takt
