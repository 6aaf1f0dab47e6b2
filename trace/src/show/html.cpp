#include "read/trace_files.hpp"
#include "read_trace.hpp"
#include "show/sentences.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// Keeps one window of the run.
class Window final : public Observer {
 public:
  Window(const RecordedRun& run, RecordedTimeline& kept) : run_{run}, kept_{kept} {}

  void ran(const CoreHistory::Slice& slice) override {
    if (slice.runner.row + 1 < run_.rows() && is_inside(slice.from, slice.to))
      kept_.timeline.slices.push_back({slice.runner.row, slice.from - kept_.origin, slice.to - kept_.origin});
  }

  void job(std::size_t /*lane*/, std::size_t row, Duration release, Duration /*start*/,
           std::optional<Duration> end) override {
    if (row >= run_.set.tasks.size() || !is_inside(release, end.value_or(kNever))) return;
    release -= kept_.origin;
    kept_.timeline.jobs.push_back({row, release, release + run_.set.tasks[row].relative_deadline(),
                                   end ? std::optional{*end - kept_.origin} : std::nullopt});
  }

  void stretch(std::size_t /*lane*/, std::string_view /*kind*/, std::string_view /*name*/, Duration /*from*/,
               Duration /*to*/) override {}

 private:
  [[nodiscard]] bool is_inside(Duration from, Duration to) const {
    return to >= kept_.origin && from <= kept_.origin + kept_.timeline.until;
  }

  const RecordedRun& run_;
  RecordedTimeline& kept_;
};

}  // namespace

std::string to_html(const TraceReport& trace, const std::filesystem::path& folder, const TraceQuery& query) {
  const TraceFiles files{folder};
  const RecordedRun run = find_run(files, query.run);
  RecordedTimeline recorded{
      .timeline = {.until = std::min(timeline_length(run.set), trace.report.duration + 1ms)},
      .origin = trace.begins};
  if (!trace.misses.empty()) {
    const Duration latest = trace.begins + trace.report.duration + 1ms - recorded.timeline.until;
    recorded.origin =
        std::clamp(trace.misses[0].worst.release - recorded.timeline.until / 2, trace.begins, latest);
  }
  for (const MissGroup& group : trace.misses) recorded.findings.push_back(describe(trace, group));
  recorded.findings.insert(recorded.findings.end(), trace.report.notes.begin(), trace.report.notes.end());
  Window window{run, recorded};
  replay_run(files, run, &window);

  TaskSet as_run = run.set;
  as_run.platform.scheduler = run.plan.scheduler;
  return to_html(examine(std::move(as_run)), files.name, trace.report, recorded);
}

}  // namespace takt
