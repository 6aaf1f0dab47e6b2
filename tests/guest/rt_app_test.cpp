// Runs rt-app itself, and compares its logs with the tasks that are imported from the same file.

#include <sstream>

#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

constexpr const char* kRtAppThreads = R"(
  "looped": {"phases": {"p": {"loop": 5, "runtime": 400, "sleep": 39600}}},
  "endless": {"phases": {"p": {"loop": 0, "runtime": 100, "timer": {"ref": "unique", "period": 30000}},
                         "never": {"runtime": 900, "timer": {"ref": "unique", "period": 5000}}}},
  "idling": {"runtime": 900, "phases": {"p": {"runtime": 150},
                                        "q": {"loop": 3, "timer": {"ref": "unique", "period": 15000}}}},
  "turns": {"instance": 2, "runtime": 120, "timer": {"ref": "shared", "period": 10000}},
  "turn": {"runtime": 60, "timer": {"ref": "shared", "period": 5000}},
  "source": {"phases": {"p": {"runtime": 50, "timer": {"ref": "unique", "period": 12000}, "resume": "filter"},
                        "q": {"loop": 2, "runtime": 50, "timer": {"ref": "unique", "period": 12000}}}},
  "filter": {"suspend": "filter", "runtime": 300, "lock": "m", "signal": "c", "unlock": "m"},
  "sink": {"lock": "m", "wait": {"ref": "c", "mutex": "m"}, "runtime": 80, "unlock": "m"},
  "yielding": {"policy": "SCHED_DEADLINE", "dl-runtime": 900, "dl-period": 25000, "dl-deadline": 25000,
               "runtime": 200, "yield": ""},
  "ignored": {"policy": "SCHED_FIFO", "dl-runtime": 5000, "dl-period": 9000,
              "runtime": 250, "timer": {"ref": "unique", "period": 18000}})";

struct LoggedJob {
  Duration end;
  Duration cpu_time;
};

/// The iterations of a phase that computed.
std::vector<LoggedJob> read_rt_app_log(const std::filesystem::path& file) {
  constexpr std::size_t kEndColumn = 5;
  constexpr std::size_t kConfiguredRunColumn = 8;
  std::vector<LoggedJob> jobs;
  std::istringstream lines{contents(file)};
  for (std::string line; std::getline(lines, line);) {
    std::istringstream fields{line};
    const std::vector<long> row{std::istream_iterator<long>{fields}, {}};
    if (row.size() > kConfiguredRunColumn && row[kConfiguredRunColumn] > 0)
      jobs.push_back({row[kEndColumn] * 1us, row[kConfiguredRunColumn] * 1us});
  }
  return jobs;
}

TEST(RealRtApp, RunsTheJobsAndPeriodsThatAreImported) {
  const Scratch scratch;
  const std::string workload = scratch.write(
      "workload.json",
      fmt::format(
          R"({{"global": {{"duration": 1, "calibration": 100, "lock_pages": false, "logdir": "{}", "log_basename": "log"}},
                      "tasks": {{{}}}}})",
          scratch.path(""), kRtAppThreads));
  const Import result = import_rt_app(workload);
  EXPECT_FALSE(result.changes_load) << testing::PrintToString(result.notes);
  const Outcome outcome = run({"/usr/bin/rt-app", workload});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  ASSERT_EQ(result.set.tasks.size(), 11);
  for (std::size_t index = 0; const Task& task : result.set.tasks) {
    SCOPED_TRACE(task.name);
    const std::string thread = task.name.substr(0, task.name.find('-'));
    const std::vector<LoggedJob> jobs =
        read_rt_app_log(scratch.path(fmt::format("log-{}-{}.log", thread, index++)));
    ASSERT_GE(jobs.size(), 20);
    EXPECT_EQ(std::ranges::max(jobs, {}, &LoggedJob::cpu_time).cpu_time,
              task.work ? task.work->most : task.wcet);
    // Without the start-up and the shutdown.
    const Duration period = (jobs[jobs.size() - 3].end - jobs[2].end) / (std::ssize(jobs) - 5);
    EXPECT_THAT(period, AllOf(testing::Gt(task.period * 99 / 100), testing::Lt(task.period * 101 / 100)));
  }
}

}  // namespace
}  // namespace takt::test
