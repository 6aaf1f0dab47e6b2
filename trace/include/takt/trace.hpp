#pragma once

#include <filesystem>
#include <iosfwd>

#include <takt/print.hpp>

/// Reads an LTTng trace of a run, and explains its misses. Link `takt::trace`; docs/tracing.md has the
/// method.
namespace takt {

enum class Cause {
  late_wakeup,
  own_work,
  gpu_work,
  sleep,
  preemption,
  blocking,
  throttling,
  unaccounted,
  deferral
};

constexpr std::array<std::string_view, 9> words(Cause /*type*/) {
  return {"late wake-up", "own work",   "own GPU work", "sleep",   "preemption",
          "blocking",     "throttling", "unaccounted",  "deferral"};
}

/// A part of a job's response.
struct Delay {
  Cause cause = Cause::unaccounted;
  std::string culprit{};  ///< Who preempted it, held the lock, or used up its budget.
  std::string lock{};
  Duration time{};
};

struct ExplainedMiss {
  Duration release{};
  Duration response{};          ///< For a job that never ended, as far as the trace goes.
  std::vector<Delay> delays{};  ///< They add up to the response. The longest first.
  std::string longest_span{};
};

/// The misses of one task that have the same chief cause.
struct MissGroup {
  std::size_t task = 0;
  Delay chief{};  ///< Of the worst.
  std::uint64_t count = 0;
  ExplainedMiss worst{};
};

/// Something that the plan took for granted.
struct Assumption {
  std::string what{};
  Duration planned{};
  Duration seen{};
  bool holds = true;
};

struct TraceReport {
  TaskSet set{};
  Report report{};
  Duration begins{};                ///< Where in the run the trace does.
  std::vector<MissGroup> misses{};  ///< The latest past its deadline first.
  std::vector<Assumption> assumptions{};
  std::uint64_t events = 0;
  std::uint64_t lost_events = 0;
  TaskSet suggested{};  ///< With the longest times that were seen, and a quarter more.
};

struct TraceQuery {
  std::size_t run = 1;               ///< Which, in a trace that has several.
  std::ostream* perfetto = nullptr;  ///< Gets the whole run, in the JSON that ui.perfetto.dev opens.
};

/// Memory does not grow with the trace. Throws if it has no run of takt's; what is wrong short of that is in
/// the report's notes.
TraceReport read_trace(const std::filesystem::path& folder, const TraceQuery& query = {});

std::ostream& operator<<(std::ostream& out, const TraceReport& trace);
std::string to_json(const TraceReport& trace);

/// The analysis page with the recorded timeline around the worst miss, for which it reads the trace again.
std::string to_html(const TraceReport& trace, const std::filesystem::path& folder,
                    const TraceQuery& query = {});

/// `suggested` as a task file, under a comment that states the margin.
std::string to_suggestion(const TraceReport& trace);

}  // namespace takt
