#include "arbiter/iteration_scheduler.hpp"

#include <set>

#include "layer/iteration_detector.hpp"
#include "support/common.hpp"

namespace takt::test {
namespace {

using gpu::ExecutionState;

/// Jobs that do ten iterations a second alone, on a simulated clock.
struct Trainers {
  /// Returns each one's iterations a second.
  std::vector<double> run(Duration length) {
    std::vector<double> rates(jobs.size());
    for (const Duration end = now + length; now < end; now += 10ms) {
      const gpu::IterationScheduler::Decision decision = scheduler.decide(now, jobs);
      const auto running = std::ranges::count(jobs, ExecutionState::running,
                                              [](const auto& entry) { return entry.second.execution_state; });
      for (auto& [client_index, job] : jobs) {
        if (job.execution_state == ExecutionState::running && !hung.contains(client_index))
          parts[client_index] += running > 1 ? packed / 100 : 0.1;
        if (job.execution_state == ExecutionState::running && parts[client_index] < 0.999) continue;
        if (job.execution_state == ExecutionState::running) {
          job = {job.iterations + 1, job.busy + (now - job.since)};
          rates[client_index] += 1 / std::chrono::duration<double>(length).count();
        }
        parts[client_index] = 0;
        job.since = now;
        job.execution_state = (decision.suspend_mask & gpu::get_client_bit(client_index)) != 0
                                  ? ExecutionState::suspended
                                  : ExecutionState::running;
      }
    }
    return rates;
  }

  void add() { jobs[jobs.size()] = {.since = now}; }

  double packed = 4;  ///< Iterations a second for each, in company.
  Duration now = 1h;
  gpu::IterationScheduler scheduler{1s};
  std::map<std::size_t, gpu::Progress> jobs{};
  std::map<std::size_t, double> parts{};
  std::set<std::size_t> hung{};
};

auto about(double rate) { return testing::DoubleNear(rate, 0.06 * rate); }

TEST(IterationScheduler, PackingIsUndoneWhenTenAndTenBecomeFourAndFourAndKeptWhenItHelps) {
  Trainers trainers;
  trainers.add();
  trainers.add();
  EXPECT_THAT(trainers.run(120s), ElementsAre(about(5), about(5)));
  trainers.packed = 8;
  trainers.run(80s);
  EXPECT_THAT(trainers.run(120s), ElementsAre(about(7.7), about(7.7)));
}

TEST(IterationScheduler, NewcomerGoesNextAndAHungJobHoldsNobodyUp) {
  Trainers trainers;
  for (int i = 0; i < 6; ++i) trainers.add();
  trainers.run(60s);
  trainers.add();
  EXPECT_GE(trainers.run(2500ms).back(), 4);
  trainers.hung = {0, 1, 2, 3, 4, 5};
  trainers.run(30s);
  EXPECT_THAT(trainers.run(10s).back(), about(4));
}

TEST(IterationDetector, FindsOneBoundaryInEachIterationAndAnyWhereNothingRecurs) {
  const std::array<char, 4096> kernels{};
  const auto stretch = [&](gpu::layer::IterationDetector& rhythm, std::size_t first, std::size_t count) {
    for (std::size_t i = 0; i < count; ++i) rhythm.note_launch(&kernels.at(first + i));
    return rhythm.is_boundary();
  };
  gpu::layer::IterationDetector steady;
  stretch(steady, 500, 90);
  for (int iteration = 0; iteration < 50; ++iteration) {
    const std::array found{stretch(steady, 0, 2), stretch(steady, 10, 40), stretch(steady, 0, 0),
                           stretch(steady, 60, 7)};
    if (iteration > 1) {
      EXPECT_THAT(found, ElementsAre(false, true, false, false));
    }
  }
  gpu::layer::IterationDetector wild;
  for (std::size_t i = 0; i < 40; ++i) EXPECT_EQ(stretch(wild, i, 3), i >= 31);
}

}  // namespace
}  // namespace takt::test
