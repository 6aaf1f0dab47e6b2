// Release delay at 1 kHz. The contestants take turns, so that each meets the same noise. takt's delay is read
// inside the job, so it includes the dispatch.

#include <sys/mman.h>

#include <sstream>
#include <thread>

#include "bench.hpp"
#include "host/admission.hpp"
#include "host/topology.hpp"
#include "linux/futex.hpp"
#include "linux/scheduling.hpp"
#include "support/process.hpp"

namespace bench {
namespace {

constexpr int kJobs = 1000;
constexpr int kRounds = 21;

struct Samples {
  std::vector<Duration> delays{};
  Duration cpu{};
  std::vector<Duration> round_p99{};
  std::size_t counted = 0;

  void end_round() {
    const auto first = delays.begin() + static_cast<std::ptrdiff_t>(std::exchange(counted, delays.size()));
    round_p99.push_back(quantile(std::vector(first, delays.end()), 0.99));
  }
};

takt::TaskSet probe_set(Duration lead) {
  takt::TaskSet set;
  set.platform.scheduler = takt::Scheduler::deadline;
  set.tasks.push_back(
      {.name = "probe", .period = 1ms, .wcet = 100us, .lead = lead, .on_miss = takt::OnMiss::catch_up});
  return set;
}

void run_takt(Duration lead, Samples& samples) {
  takt::Executor executor{probe_set(lead)};
  executor.on("probe", [&](takt::Job& job) { samples.delays.push_back(Clock::now() - job.release); });
  samples.cpu += executor.run_for(kJobs * 1ms).cpu.value_or(0ns);
}

/// On the same core, prepared the same way.
void run_bare_loop(Samples& samples) {
  const takt::Admission admission = takt::admit(probe_set(0ns));
  const takt::Lane& lane = admission.plan.lanes.front();
  std::error_code error;
  std::jthread{[&] {
    ::mlockall(MCL_CURRENT);
    error = admission.claim->enter(lane.core.value_or(0));
    if (!error) error = takt::set_deadline(lane.reservation);
    auto release = Clock::now() + 10ms;
    const Duration before = takt::cpu_time();
    for (int job = 0; job < kJobs && !error; ++job, release += 1ms) {
      const timespec until = takt::to_timespec(release);
      ::clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, nullptr);
      samples.delays.push_back(Clock::now() - release);
    }
    samples.cpu += takt::cpu_time() - before;
  }}.join();
  ::munlockall();
  takt::require(error, "use SCHED_DEADLINE");
}

/// Adds column `column` of each line that is all numbers.
void read_column(const std::string& text, std::size_t column, Duration unit, Samples& samples) {
  std::istringstream lines{text};
  for (std::string line; std::getline(lines, line);) {
    std::ranges::replace(line, ':', ' ');
    std::istringstream fields{line};
    std::vector<std::int64_t> numbers;
    for (std::int64_t number = 0; fields >> number;) numbers.push_back(number);
    if (fields.eof() && numbers.size() > column) samples.delays.push_back(numbers[column] * unit);
  }
}

void run_cyclictest(int core, Samples& samples) {
  const auto outcome =
      takt::test::run({"cyclictest", "--mlockall", "--priority=90", "--interval=1000", "--nsecs", "--verbose",
                       fmt::format("--affinity={}", core), fmt::format("--loops={}", kJobs)});
  read_column(outcome.out, 2, 1ns, samples);
}

void run_rt_app(const takt::test::Scratch& scratch, Samples& samples) {
  constexpr std::size_t kWakeUpLatency = 10;
  takt::test::run({"rt-app", scratch.write("workload.json", fmt::format(R"({{
    "tasks": {{"probe": {{"policy": "SCHED_DEADLINE", "dl-runtime": 300, "dl-deadline": 950, "dl-period": 950, "run": 1,
                          "timer": {{"ref": "unique", "period": 1000, "mode": "absolute"}}}}}},
    "global": {{"duration": {}, "calibration": 100, "lock_pages": true, "log_size": 2, "logdir": "{}", "log_basename": "log"}}}})",
                                                                        kJobs / 1000, scratch.path("")))});
  read_column(takt::test::contents(scratch.path("log-probe-0.log")), kWakeUpLatency, 1us, samples);
}

void compare() {
  const takt::test::Scratch scratch;
  std::array<Samples, 5> all;
  for (Samples& samples : all) samples.delays.reserve(std::size_t{2} * kJobs * kRounds);
  auto& [led, plain, bare, cyclictest, rt_app] = all;
  for (int round = 0; round < kRounds; ++round) {
    run_takt(100us, led);
    run_takt(0us, plain);
    run_bare_loop(bare);
    run_cyclictest(takt::usable_cores().front(), cyclictest);
    run_rt_app(scratch, rt_app);
    for (Samples& samples : all) samples.end_round();
  }

  takt::Table table{1, {{"", "samples", "p50", "p99", "median round's p99", "max", "CPU"}}};
  const std::array names{"takt, lead: 100us", "takt", "bare SCHED_DEADLINE loop", "cyclictest", "rt-app"};
  for (std::size_t i = 0; i < all.size(); ++i) {
    const auto& [delays, cpu, round_p99, counted] = all.at(i);
    table.rows.push_back({names.at(i), std::to_string(delays.size()), show(quantile(delays, 0.5)),
                          show(quantile(delays, 0.99)), show(quantile(round_p99, 0.5)),
                          show(quantile(delays, 1)),
                          cpu > 0ns ? fmt::format("{:.1f}%", 100 * ratio(cpu, kJobs * kRounds * 1ms)) : "-"});
  }
  const auto against = [](const Samples& a, const Samples& b, double share) {
    return ratio(quantile(a.delays, share), quantile(b.delays, share));
  };
  std::cout << table
            << fmt::format("\nwith lead, p99 against cyclictest: {:.4f} (goal: 0.1 or less)\n",
                           against(led, cyclictest, 0.99))
            << fmt::format(
                   "without, p50 and p99 against the bare loop: {:.2f} and {:.2f} (goal: 1.2 or less)\n",
                   against(plain, bare, 0.5), against(plain, bare, 0.99));
}

}  // namespace
}  // namespace bench

int main() { return bench::guarded(bench::compare); }
