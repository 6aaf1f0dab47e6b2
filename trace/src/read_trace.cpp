#include "read_trace.hpp"

#include <fmt/format.h>

#include <set>

#include "explain/replay.hpp"
#include "read/trace_files.hpp"
#include "show/perfetto.hpp"

namespace takt {
namespace {

/// No real time or count is near this, and sums of such stay in range.
bool is_plausible(const TraceEvent& event) {
  constexpr std::int64_t kMost = std::int64_t{1} << 58;
  const auto is_small = [&](std::int64_t number) { return number > -kMost && number < kMost; };
  return is_small(event.clock.count()) &&
         (event.kind == TraceEvent::Kind::task_left || std::ranges::all_of(event.numbers, is_small));
}

}  // namespace

TraceReport replay_run(const EventStream& stream, const RecordedRun& run, Observer* observer) {
  TraceReport trace{.set = run.set};
  Tally tally{run, stream.whole_from};
  Replay replay{run, tally, observer};
  std::set<std::int64_t> runs{run.id};
  std::uint64_t lost_packets = 0;
  const auto on_event = [&](const TraceEvent& event) {
    if (event.kind == TraceEvent::Kind::plan) runs.insert(event.run);
    if (event.run != run.id) return true;
    if (!is_plausible(event)) return ++trace.lost_events > 0;
    ++trace.events;
    tally.take(event);
    replay.take(event);
    return true;
  };
  const std::string breach = stream.play({on_event, [&](std::uint64_t events, std::uint64_t packets) {
                                            trace.lost_events += events;
                                            lost_packets += packets;
                                            replay.forget();
                                          }});
  trace.misses = std::move(replay).finish();
  trace.report = tally.report();
  trace.begins = tally.begins();
  trace.assumptions = tally.assumptions();
  trace.suggested = tally.suggest();

  std::vector<std::string>& notes = trace.report.notes;
  notes.insert(notes.end(), stream.notes.begin(), stream.notes.end());
  if (!breach.empty())
    notes.push_back(fmt::format("The trace is damaged, and was read only up to there ({}).", breach));
  if (trace.lost_events + lost_packets > 0) {
    notes.push_back(
        fmt::format("The trace lost {} events and {} packets, so its counts are too low and misses may be "
                    "missing. Give its channel larger buffers.",
                    trace.lost_events, lost_packets));
  }
  if (runs.size() > 1)
    notes.push_back(fmt::format("The trace has {} runs; choose one with --run.", runs.size()));
  if (!run.plan.admitted || run.plan.scheduler == Scheduler::none)
    notes.emplace_back("No deadline was guaranteed in this run.");
  return trace;
}

TraceReport read_trace(const std::filesystem::path& folder, const TraceQuery& query) {
  const TraceFiles files{folder};
  const RecordedRun run = find_run(files, query.run);
  std::optional<PerfettoWriter> writer;
  return replay_run(files, run, query.perfetto != nullptr ? &writer.emplace(run, *query.perfetto) : nullptr);
}

}  // namespace takt
