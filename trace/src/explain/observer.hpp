#pragma once

#include <optional>
#include <string_view>

#include "explain/core_history.hpp"

namespace takt {

/// Is shown a run as it is replayed. Times count from its start.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  virtual void ran(const CoreHistory::Slice& slice) = 0;

  /// `end` is empty for a job that the trace ends in.
  virtual void job(std::size_t lane, std::size_t row, Duration release, Duration start,
                   std::optional<Duration> end) = 0;

  /// A span, a section or a wait.
  virtual void stretch(std::size_t lane, std::string_view kind, std::string_view name, Duration from,
                       Duration to) = 0;
};

}  // namespace takt
