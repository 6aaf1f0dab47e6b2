// On the simulated device, in simulated time.

#include "support/common.hpp"
#include "support/gpu_rig.hpp"

namespace takt::test {
namespace {

using testing::DoubleNear;

const RigProgram kGreedy{.kernels = {500us}};

double milliseconds(Duration time) { return static_cast<double>(time.count()) / 1e6; }

/// The figures are the p99 that was measured on an H100.
TEST(SimulatedGpu, ReproducesWhatTheRealOneDoes) {
  const auto expect_p99 = [](double measured, const std::vector<RigProgram>& programs) {
    EXPECT_THAT(milliseconds(run_rig(programs, std::nullopt, 2s)[0].p99),
                DoubleNear(measured, measured * 0.08));
  };
  RigProgram job = rig_job();
  expect_p99(1.04, {job});
  expect_p99(3.32, {job, kGreedy});
  expect_p99(8.06, {job, kGreedy, kGreedy, kGreedy});
  job.batch = 1;
  expect_p99(24.6, {job, kGreedy});
  job.batch = 0;
  job.context = 1;
  expect_p99(6.0, {job, {.kernels = {500us}, .context = 1}});
  expect_p99(1.25, {job, {.kernels = {20us}, .context = 1}});
  EXPECT_THAT(
      run_rig({{.kernels = {20us}, .context = 1}, {.kernels = {2ms}, .context = 1}}, std::nullopt, 1s)[0]
          .share,
      DoubleNear(0.01, 0.002));
}

class GpuPolicies : public testing::TestWithParam<GpuPolicy> {};

TEST_P(GpuPolicies, ShareByWeightWhateverTheKernelsLengths) {
  for (const std::size_t batch : {0U, 16U}) {
    for (const double weight : {50, 30, 70}) {
      const auto got = run_rig({{.kernels = {20us}, .batch = batch, .weight = weight},
                                {.kernels = {2ms}, .batch = batch, .weight = 100 - weight}},
                               GetParam(), 2s);
      // Each kernel also keeps the device for the 3us up to the next.
      const double small = got[0].share * 23 / 20;
      EXPECT_THAT(small / (small + got[1].share), DoubleNear(weight / 100, 0.03)) << batch;
      EXPECT_GT(got[0].share + got[1].share, 0.8);
    }
  }
}

TEST_P(GpuPolicies, KeepADeadlineJobAlmostAsIfAlone) {
  const Duration alone = run_rig({rig_job()}, std::nullopt, 1s)[0].p99;
  const auto got = run_rig({rig_job(), kGreedy, kGreedy, kGreedy}, GetParam(), 2s);
  EXPECT_LT(got[0].p99, alone * 116 / 100);
  EXPECT_GT(got[1].share + got[2].share + got[3].share, 0.75);
}

TEST_P(GpuPolicies, GiveACommandItsShareWhateverItsProcessCount) {
  for (const int process_count : {1, 3, 6}) {
    for (const double weight : {50, 30, 70}) {
      std::vector<RigProgram> programs{{.kernels = {500us}, .batch = 20, .weight = weight}};
      programs.resize(programs.size() + static_cast<std::size_t>(process_count),
                      {.kernels = {500us}, .batch = 20, .weight = 100 - weight, .command_id = 7});
      const auto results = run_rig(programs, GetParam(), 4s);
      double total = 0;
      for (const RigResult& result : results) total += result.share;
      EXPECT_THAT(results[0].share / total, DoubleNear(weight / 100, 0.02)) << process_count;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(Simulated, GpuPolicies,
                         testing::Values(GpuPolicy::fair, GpuPolicy::timeslice,
                                         GpuPolicy::disengaged_timeslice));

TEST(FairQueueing, LeavesTheDeviceIdleNoMoreThanNoArbiter) {
  const std::vector<RigProgram> pair{{.kernels = {100us}, .batch = 20, .idle = 8ms, .weight = 9}, kGreedy};
  const auto total = [&](std::optional<GpuPolicy> policy) {
    const auto got = run_rig(pair, policy, 2s);
    return got[0].share + got[1].share;
  };
  EXPECT_GT(total(GpuPolicy::fair), total(std::nullopt) - 0.02);
  EXPECT_LT(total(GpuPolicy::disengaged_timeslice), 0.8);
}

TEST(FairQueueing, LightClientDoesNotUpsetTheOthersShares) {
  const auto got = run_rig({{.kernels = {100us}, .batch = 5, .idle = 1500us, .weight = 100},
                            {.kernels = {100us}, .weight = 30},
                            {.kernels = {900us}, .weight = 70}},
                           GpuPolicy::fair);
  EXPECT_THAT(got[1].share / (got[1].share + got[2].share), DoubleNear(0.3, 0.03));
  EXPECT_GT(got[0].share + got[1].share + got[2].share, 0.8);
}

TEST(FairQueueing, IdlingEarnsNoCredit) {
  // The second is there for the last quarter of what is measured.
  const auto got = run_rig({kGreedy, {.kernels = {500us}, .from = 4s}}, GpuPolicy::fair);
  EXPECT_THAT(got[1].share, DoubleNear(0.12, 0.015));
}

TEST(FairQueueing, GraphsOfThirtyMillisecondsGetOnlyTheirShare) {
  for (const double weight : {30, 70}) {
    // The first has a gap for its host code after every 4 ms.
    const RigProgram eager{.kernels = {100us}, .batch = 40, .idle = 300us, .weight = weight};
    const auto results =
        run_rig({eager, {.kernels = {30ms}, .batch = 1, .weight = 100 - weight}}, GpuPolicy::fair);
    EXPECT_THAT(results[0].share / run_rig({eager}, std::nullopt, 1s)[0].share,
                DoubleNear(weight / 100, 0.02));
    EXPECT_THAT(results[1].share, DoubleNear(1 - weight / 100, 0.02));
  }
}

TEST(GpuIdleClients, LeaveLaunchesAsynchronous) {
  RigProgram idle_job = rig_job();
  idle_job.until = 1ms;
  const RigProgram deep_queue{.kernels = {2ms}, .batch = 200, .from = 500ms};
  const auto results =
      run_rig({deep_queue, {.kernels = {100us}, .until = 1ms}, idle_job}, GpuPolicy::fair, 3s);
  EXPECT_EQ(results[0].max_launch_delay, 0ns);
  EXPECT_GT(results[0].share, 0.99);
}

/// The job's response with its own length and the time slices that the analysis provides for.
Duration get_rig_job_bound() { return gpu_price(1050us, {}); }

TEST(GpuLongRequests, RunBesideAJobWithinItsBoundFromTheFirst) {
  for (const Duration length : {2ms, 6ms, 11ms, 30ms, 200ms}) {
    const auto results =
        run_rig({rig_job(), {.kernels = {length}, .batch = 1, .from = 105ms}}, GpuPolicy::fair, 5s);
    EXPECT_LE(results[0].max_response, get_rig_job_bound()) << to_string(length);
    EXPECT_GT(results[1].share, 0.75) << to_string(length);
  }
}

TEST(GpuLongRequests, OfManyProgramsCostAJobOnlyWhatItsPlanAllows) {
  RigProgram job = rig_job();
  job.allowed_wait = gpu_wait_alone({1250us, 1250us, 1, 10ms, 10ms}, {}).time;
  std::vector<RigProgram> programs{job};
  programs.resize(5, {.kernels = {80ms}, .batch = 1, .from = 105ms, .command_id = 7});
  const auto limited = run_rig(programs, GpuPolicy::fair);
  EXPECT_LE(limited[0].max_response, get_rig_job_bound());
  for (const RigResult& result : std::span{limited}.subspan(1)) EXPECT_GT(result.share, 0.15);

  programs[0].allowed_wait = kNever;
  EXPECT_GT(run_rig(programs, GpuPolicy::fair)[0].max_response, get_rig_job_bound());
}

TEST(GpuLongRequests, InAJobsOwnContextGoOnlyWhereTheyFitTwiceAndAreElseRefused) {
  const auto run_beside_job = [](Duration kernel) {
    RigProgram job = rig_job();
    job.context = 1;
    return run_rig({job, {.kernels = {kernel}, .context = 1}, kGreedy}, GpuPolicy::fair);
  };
  const auto fitting = run_beside_job(3ms);
  EXPECT_LT(fitting[0].p99, 1350us);
  EXPECT_GT(fitting[1].share, 0.1);
  EXPECT_EQ(fitting[1].refused_count, 0);
  const auto refused = run_beside_job(6ms);
  EXPECT_LT(refused[0].p99, 1250us);
  EXPECT_EQ(refused[1].share, 0);
  EXPECT_GT(refused[1].refused_count, 0);
  EXPECT_GT(refused[2].share, 0.75);
}

TEST(GpuJobs, ThatLeaveNoGapDoNotStarveOtherPrograms) {
  const RigProgram job{.kernels = {300us}, .period = 1500us};
  const auto results = run_rig({job, {.kernels = {900us}}, {.kernels = {1500us}}}, GpuPolicy::fair, 2s);
  EXPECT_GT(std::min(results[1].share, results[2].share), 0.1);
}

}  // namespace
}  // namespace takt::test
