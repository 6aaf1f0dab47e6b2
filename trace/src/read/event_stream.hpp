#pragma once

#include <functional>
#include <string>
#include <vector>

#include "read/events.hpp"

namespace takt {

struct EventHandler {
  std::function<bool(const TraceEvent&)> on_event;  ///< False to read no further.
  std::function<void(std::uint64_t events, std::uint64_t packets)> on_loss;
};

/// A trace's events, and what is known of their state.
class EventStream {
 public:
  EventStream() = default;
  EventStream(const EventStream&) = delete;
  EventStream& operator=(const EventStream&) = delete;
  virtual ~EventStream() = default;

  /// Goes through takt's events in the order of time. Throws if the trace can't be opened, and returns the
  /// cause if it breaks off midway.
  virtual std::string play(const EventHandler& handler) const = 0;  // NOLINT(modernize-use-nodiscard)

  std::string name;
  std::vector<std::string> notes;
  bool is_cut_off = false;
  /// Each CPU has a buffer of its own. Before this, on the events' clock, one of them was overwritten.
  Duration whole_from = -kNever;
};

}  // namespace takt
