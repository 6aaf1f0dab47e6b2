#pragma once

#include <takt/plan.hpp>

#include "read/event_stream.hpp"

namespace takt {

/// A run as its trace describes it. The plan is the one that ran, so only what the events carry is filled in.
struct RecordedRun {
  std::int64_t id = 0;
  Duration epoch{};
  TaskSet set{};
  Plan plan{};                          ///< It may have one task more than the set: takt's monitor.
  std::vector<std::int64_t> threads{};  ///< For each lane.
  std::vector<std::string> locks{};

  /// Rows are the tasks, the servers, and then the monitor.
  [[nodiscard]] std::size_t rows() const { return set.tasks.size() + set.servers.size() + 1; }
  [[nodiscard]] std::size_t row_of(std::size_t task) const {
    return task < set.tasks.size() ? task : rows() - 1;
  }
  [[nodiscard]] std::string name_of(std::size_t row) const {
    if (row < set.tasks.size()) return set.tasks[row].name;
    return row + 1 < rows() ? set.servers[row - set.tasks.size()].name : "takt-monitor";
  }
};

/// Reads only as far as the first whole description of the run with that number, counted from 1.
RecordedRun find_run(const EventStream& stream, std::size_t number);

}  // namespace takt
