#pragma once

#include "linux/file.hpp"
#include "read/event_stream.hpp"

namespace takt {

/// The CTF traces in a folder. One that was cut off is replaced by a temporary copy of its whole packets.
class TraceFiles final : public EventStream {
 public:
  /// Throws if there is none.
  explicit TraceFiles(const fs::path& folder);
  TraceFiles(const TraceFiles&) = delete;
  TraceFiles& operator=(const TraceFiles&) = delete;
  ~TraceFiles() override;

  /// With libbabeltrace2, in decoder.cpp.
  std::string play(const EventHandler& handler) const override;

 private:
  fs::path salvage(const fs::path& trace);

  std::vector<fs::path> traces_;
  fs::path scratch_;
};

}  // namespace takt
