#include "run/standing.hpp"

#include "linux/scheduling.hpp"

namespace takt {

void Standing::demote(Duration cpu) noexcept {
  const bool was_demoted = demoted_.exchange(true);
  const Duration limit = section_limit_;
  if (cpu < limit || (was_demoted && limit == Duration{})) return;
  section_limit_ = Duration{};
  std::ignore = set_ordinary(thread_);
}

void Standing::promote() noexcept {
  if (demoted_.exchange(false)) std::ignore = set_fifo(lane_.priority, thread_);
}

void Standing::make_absent() noexcept {
  may_return_ = Clock::now() + lane_.absence;
  demoted_ = true;
  std::ignore = set_ordinary(thread_);
}

void Standing::come_back(bool has_reserved) noexcept {
  demoted_ = !has_reserved;
  may_return_ = has_reserved ? kNoTimeout : Clock::now() + lane_.absence;
}

void Standing::enter_section(Duration limit) noexcept {
  section_limit_ = limit;
  if (is_ordinary()) std::ignore = set_fifo(is_fifo_ ? lane_.priority : 1);
}

void Standing::leave_section() noexcept {
  section_limit_ = Duration{};
  if (!is_ordinary()) return;
  std::ignore = set_ordinary();
  // The watchdog may have promoted it just before that.
  if (!is_ordinary()) std::ignore = set_fifo(lane_.priority);
}

}  // namespace takt
