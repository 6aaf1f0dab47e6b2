#pragma once

#include <vector>

#include <takt/detail/doorbell.hpp>
#include <takt/detail/mailbox.hpp>

#include "linux/futex.hpp"

namespace takt {

/// Where events go, with a place for each task. Every `Event` keeps it alive.
struct PostOffice {
  explicit PostOffice(std::size_t tasks) : mailboxes(tasks), bells(tasks), bell_of(tasks) {}

  std::vector<detail::Mailbox> mailboxes;
  std::vector<detail::Doorbell> bells;            ///< A lane uses that of its first task.
  std::vector<std::atomic<std::size_t>> bell_of;  ///< In the present plan.
  std::atomic<TimePoint> simulated{kNoTimeout};   ///< The time, under `step`.
};

}  // namespace takt
