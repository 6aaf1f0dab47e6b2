#pragma once

#include <iosfwd>

#include "explain/observer.hpp"
#include "read/recorded_run.hpp"

namespace takt {

/// Writes Chrome's JSON trace format as the run is replayed: a process for each core, and a thread for each
/// lane.
class PerfettoWriter final : public Observer {
 public:
  PerfettoWriter(const RecordedRun& run, std::ostream& out);
  ~PerfettoWriter() override;

  void ran(const CoreHistory::Slice& /*slice*/) override {}
  void job(std::size_t lane, std::size_t row, Duration release, Duration start,
           std::optional<Duration> end) override;
  void stretch(std::size_t lane, std::string_view kind, std::string_view name, Duration from,
               Duration to) override;

 private:
  /// `name` is JSON, and `more` the fields that follow the time.
  void write(char phase, std::size_t lane, std::string_view name, Duration time, std::string_view more);

  const RecordedRun& run_;
  std::ostream& out_;
  std::vector<std::string> names_;
  const char* separator_ = "";
};

}  // namespace takt
