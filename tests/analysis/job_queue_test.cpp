#include <queue>

#include <takt/detail/fifo_budget.hpp>
#include <takt/detail/job_queue.hpp>

#include "support/common.hpp"

namespace takt::test {
namespace {

/// All of a set's tasks on one lane.
struct Bench {
  explicit Bench(std::vector<Task> tasks, Duration rest = 0ns)
      : set{set_of(std::move(tasks))},
        ledgers{detail::make_ledgers(set)},
        queue{set, lane_of_all(set, rest), ledgers} {}

  static Lane lane_of_all(const TaskSet& all, Duration rest) {
    Lane lane{.rest = rest};
    while (lane.tasks.size() < all.tasks.size()) lane.tasks.push_back(lane.tasks.size());
    return lane;
  }

  /// Runs the next job for `length`.
  detail::Ticket run(Duration length) {
    queue.release(now);
    while (!queue.has_job()) queue.release(now = queue.next_release());
    const detail::Ticket job = queue.take();
    queue.finish(job, now, now + length);
    now += length;
    return job;
  }

  TaskReport read(Duration time) { return ledgers[0].read(set.tasks[0], time, time); }

  TaskSet set;
  std::vector<detail::Ledger> ledgers;
  detail::JobQueue queue;
  Duration now{};
};

TEST(JobQueue, RunsByDeadlineWithTiesInFileOrder) {
  Bench bench{{periodic("a", 1us, 10ms), periodic("b", 1us, 10ms, 2ms), periodic("c", 1us, 10ms)}};
  for (int round = 0; round < 3; ++round) {
    for (const std::size_t task : {1U, 0U, 2U}) EXPECT_EQ(bench.run(1us).task, task);
  }
}

TEST(JobQueue, ReleasesDoNotDrift) {
  Task task = periodic("a", 1us, 333'333'333ns);
  task.offset = 7us;
  Bench bench{{task}};
  const std::int64_t day = 24h / task.period;
  for (std::int64_t job = 0; job < day; ++job) bench.run(Duration{job % 1000});
  EXPECT_EQ(bench.run(1us).release, 7us + day * task.period);
}

TEST(JobQueue, JobOfTenPeriodsIsFollowedByNoBurst) {
  Bench bench{{periodic("a", 1us, 1ms)}};
  bench.run(10'500us);
  const detail::Ticket next = bench.run(1us);
  EXPECT_EQ(next.release, 11ms);
  EXPECT_EQ(next.index, 11);
  EXPECT_EQ(next.skipped, 10);
  EXPECT_EQ(bench.run(1us).skipped, 0);
  EXPECT_EQ(bench.read(bench.now).missed, 1);
  EXPECT_EQ(bench.read(bench.now).released, 13);
}

TEST(JobQueue, CatchUpRunsEveryRelease) {
  Task task = periodic("a", 1us, 1ms);
  task.on_miss = OnMiss::catch_up;
  Bench bench{{task}};
  bench.run(3500us);
  for (const Duration release : {1ms, 2ms, 3ms, 4ms}) EXPECT_EQ(bench.run(1us).release, release);
  EXPECT_EQ(bench.read(bench.now).missed, 3);
  EXPECT_EQ(bench.read(bench.now).skipped, 0);
}

TEST(JobQueue, RestIsCountedOnlyAsItPasses) {
  Bench bench{{periodic("a", 1us, 1ms)}, 950us};
  bench.run(1500us);
  EXPECT_EQ(bench.queue.next_release(), 3ms);
  EXPECT_EQ(bench.read(1600us).skipped, 1);
  EXPECT_EQ(bench.read(2600us).skipped, 2);
}

TEST(JobQueue, HungJobIsMissedAndAccountedFor) {
  Bench bench{{periodic("a", 1us, 1ms)}};
  bench.queue.release(0ns);
  bench.queue.take();
  EXPECT_EQ(bench.read(1ms).missed, 0);
  const TaskReport report = bench.read(10ms);
  EXPECT_THAT((std::array{report.released, report.unfinished, report.missed, report.skipped}),
              ElementsAre(10, 1, 1, 9));
}

TEST(JobQueue, ReleasesAreCountedApartFromWhatBecomesOfThem) {
  Bench bench{{periodic("a", 1us, 1ms)}};
  bench.run(1us);
  bench.run(1us);
  bench.ledgers[0].completed.set(1);
  const TaskReport report = bench.read(bench.now);
  EXPECT_EQ(report.released, 2);
  EXPECT_EQ(report.completed + report.skipped + report.unfinished, 1);
}

TEST(JobQueue, ShiftIsBoundedAndMovesTheWholeNamedLane) {
  std::vector tasks{periodic("a", 1us, 1ms), periodic("b", 1us, 2ms), periodic("apart", 1us, 2ms)};
  tasks[0].max_shift = 10us;
  tasks[0].lane = tasks[1].lane = "bus";
  Bench bench{tasks};
  bench.queue.release(0ns);
  const detail::Ticket job = bench.queue.take();
  EXPECT_EQ(bench.queue.shift(job, 6us), 6us);
  EXPECT_EQ(bench.queue.shift(job, 6us), 4us);
  bench.queue.finish(job, 0ns, 0ns);
  for (const Duration release : {0us, 0us, 1010us, 2000us, 2010us, 2010us})
    EXPECT_EQ(bench.run(0ns).release, release);
}

TEST(TimeQueue, AgreesWithAPriorityQueue) {
  using Entry = detail::TimeQueue::Entry;
  std::mt19937_64 random{8};
  detail::TimeQueue queue{16};
  std::priority_queue<Entry, std::vector<Entry>, std::greater<>> oracle;
  for (std::size_t step = 0; step < 20'000; ++step) {
    if (oracle.size() < 16 && random() % 2 == 0) {
      const Entry entry{Duration{step / 8 + random() % 4}, step};
      oracle.push(entry);
      queue.push(entry);
    } else if (!oracle.empty()) {
      ASSERT_EQ(queue.pop().id, oracle.top().id);
      oracle.pop();
    }
    ASSERT_EQ(queue.top().time, oracle.empty() ? kNever : oracle.top().time);
  }
}

TEST(Histogram, PercentilesAreWithinOnePercentAndMaxIsExact) {
  const auto table = detail::Histogram::make_table(3);
  detail::Histogram histogram;
  histogram.attach(*table, 1);
  for (int i = 1; i <= 10'000; ++i) histogram.record(i * 1237ns);
  const Distribution read = histogram.read();
  EXPECT_NEAR(static_cast<double>(read.p50.count()), 5000 * 1237, 50 * 1237);
  EXPECT_NEAR(static_cast<double>(read.p99.count()), 9900 * 1237, 99 * 1237);
  EXPECT_EQ(read.max, 10'000 * 1237ns);
  histogram.record(24h);
  EXPECT_EQ(histogram.read().max, 24h);
}

TEST(FifoBudget, OvershootIsPaidBackButTimeAfterDemotionIsNot) {
  detail::FifoBudget budget{{1ms, 5ms, 5ms}, 300us};
  EXPECT_EQ(budget.grant(0ns, 0ms), 1ms);
  EXPECT_EQ(budget.grant(400us, 5ms), 1ms);
  EXPECT_EQ(budget.grant(1200us, 10ms), 800us);
  EXPECT_EQ(budget.grant(4ms, 15ms), 700us);
}

TEST(FifoBudget, DebtLargerThanTheBudgetIsPaidOffToo) {
  detail::FifoBudget budget{{1ms, 5ms, 5ms}, 2500us};
  budget.grant(0ns, 0ms);
  EXPECT_EQ(budget.grant(4ms, 5ms), -1500us);
  EXPECT_EQ(budget.grant(1ms, 10ms), -500us);
  EXPECT_EQ(budget.grant(1ms, 15ms), 500us);
}

}  // namespace
}  // namespace takt::test
