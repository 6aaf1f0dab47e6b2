#include <cmath>

#include <takt/detail/ledger.hpp>

#include "arithmetic.hpp"

namespace takt {

Duration percentile(const std::vector<Distribution::Bucket>& histogram, double percent) {
  std::uint64_t total = 0;
  for (const auto& bucket : histogram) total += bucket.count;
  const auto rank = static_cast<std::uint64_t>(std::ceil(static_cast<double>(total) * percent / 100));
  std::uint64_t seen = 0;
  for (const auto& bucket : histogram) {
    seen += bucket.count;
    if (seen >= rank) return bucket.value;
  }
  return 0ns;
}

bool Report::is_clean() const {
  return std::ranges::all_of(tasks, [](const TaskReport& task) { return task.missed + task.skipped == 0; }) &&
         std::ranges::all_of(chains, [](const ChainReport& chain) { return chain.missed == 0; });
}

namespace detail {

Distribution Histogram::read() const {
  Distribution result{.max = most_.get()};
  if (counts_ == nullptr) return result;
  const Duration least = std::min(least_.get(), result.max);
  Wide sum = 0;
  Wide total = 0;
  for (std::size_t index = bucket_of(least); index <= bucket_of(result.max); ++index) {
    const std::uint64_t count = counts_[index * stride_].get();
    if (count == 0) continue;
    const std::size_t shift = std::max<std::size_t>(index >> kFineBits, 1) - 1;
    const std::size_t middle = ((2 * (index - (shift << kFineBits)) + 1) << shift) / 2;
    const Duration value = index + 1 == kBuckets ? result.max : Duration{middle};
    result.histogram.push_back({std::clamp(value, least, result.max), count});
    sum += Wide{result.histogram.back().value.count()} * count;
    total += count;
  }
  result.p50 = percentile(result.histogram, 50);
  result.p99 = percentile(result.histogram, 99);
  if (total > 0) result.mean = saturate(sum / total);
  return result;
}

TaskReport Ledger::read(const Task& task, Duration horizon, Duration now) const {
  TaskReport report{.name = task.name,
                    .released = released.get(),
                    .completed = completed.get(),
                    .skipped = skipped.get(),
                    .unfinished = abandoned.get(),
                    .missed = missed.get(),
                    .overruns = overruns.get(),
                    .undeclared_sleeps = undeclared_sleeps.get(),
                    .deferred = deferred.get(),
                    .merged = merged.get(),
                    .timeouts = timeouts.get(),
                    .latency = latency.read(),
                    .response = response.read()};
  const bool is_active = active.get();
  if (task.is_event()) {
    const bool has_missed = is_overdue(task, horizon, now);
    const bool is_pending = !is_active && is_live() && (resume.get() < horizon || has_missed);
    report.released += is_pending ? 1 : 0;
    report.deferred += is_pending && resume.get() > event_time.get() ? 1U : 0U;
    report.unfinished += is_active || is_pending ? 1 : 0;
    report.missed += has_missed ? 1 : 0;
  } else if (is_live()) {
    const auto releases = [period = task.get_exact_period(), origin = task.offset + total_shift.get()](
                              Duration from, Duration to) {
      const std::int64_t count =
          period.count_releases_before(to - origin) - period.count_releases_before(from - origin);
      return static_cast<std::uint64_t>(std::max<std::int64_t>(count, 0));
    };
    const Duration next = resume.get();
    report.released += is_active ? releases(next + 1ns, horizon) : releases(due.get(), horizon);
    report.skipped += releases(due.get(), std::min(next, horizon));
    std::uint64_t waiting = std::max<std::uint64_t>(releases(next, horizon), is_active ? 1 : 0);
    std::uint64_t overdue = std::min(waiting, releases(next, now - task.relative_deadline()));
    if (overdue > 0 && task.on_miss != OnMiss::catch_up) {
      // Whenever the late job ends, the releases behind it will be dropped.
      report.skipped += waiting - 1;
      waiting = overdue = 1;
    }
    report.unfinished += waiting;
    report.missed += overdue;
  }
  if (task.is_measured() && longest_cpu.get() > 0ns) {
    report.suggested_wcet = round_up(longest_cpu.get() + longest_cpu.get() / 4);
  }
  return report;
}

ServerReport ServerLedger::read(const ServerSpec& server) const {
  return {.name = server.name, .completed = completed.get(), .late = late.get(), .response = response.read()};
}

std::vector<Ledger> make_ledgers(const TaskSet& set) {
  std::vector<Ledger> ledgers(set.tasks.size());
  for (std::size_t i = 0; i < ledgers.size(); ++i) ledgers[i].enabled.set(set.tasks[i].enabled);
  return ledgers;
}

}  // namespace detail
}  // namespace takt
