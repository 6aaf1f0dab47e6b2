// Real processes on the fake driver, in the guest's time.

#include <sstream>

#include "protocol/arbiter_connection.hpp"
#include "support/common.hpp"
#include "support/gpu_programs.hpp"

namespace takt::test {
namespace {

using testing::DoubleNear;

class GpuTiming : public testing::Test, protected GpuPrograms {
 protected:
  [[nodiscard]] std::unique_ptr<Process> greedy(const std::string& weight, const Words& more) const {
    return start(under({"--weight", weight}, Words{"greedy", "sleeps=1", "after=300000"} + more));
  }

  static double share_of(Process& program) { return result_of(program.stop(SIGINT))["share"]; }

  std::unique_ptr<Process> arbiter_ = serve();
};

TEST_F(GpuTiming, ThirtyAndSeventyGetThatWhateverTheirKernels) {
  const auto small = greedy("30", {"kernel=20", "batch=500"});
  const auto large = greedy("70", {"kernel=2000", "batch=10"});
  std::this_thread::sleep_for(2s);
  const auto clients = status("1s")["clients"];
  ::kill(large->id(), SIGINT);
  const std::array shares{share_of(*small), result_of(large->wait())["share"].get<double>()};
  EXPECT_THAT(shares[0] / (shares[0] + shares[1]), DoubleNear(0.3, 0.04));
  EXPECT_GT(shares[0] + shares[1], 0.85);
  EXPECT_THAT(clients[0]["use"].get<double>(), DoubleNear(0.3, 0.04));
}

TEST_F(GpuTiming, ProcessesOfOneCommandShareItsWeight) {
  for (const char* processes : {"1 2 3", "1 2 3 4 5 6"}) {
    const auto many =
        start(takt({"gpu", "run", "--", "sh", "-c",
                    "for i in $1; do $0 greedy sleeps=1 after=300000 for=1500000 batch=20 & done; wait",
                    TAKT_GPU_CLIENT, processes}));
    const double own = result_of(greedy("1", {"for=1500000", "batch=20"})->wait())["share"];
    double all = own;
    std::istringstream results{many->wait().out};
    for (std::string line; std::getline(results, line);)
      all += nlohmann::json::parse(line)["share"].get<double>();
    EXPECT_THAT(own / all, DoubleNear(0.5, 0.04)) << processes;
    EXPECT_GT(all, 0.9) << processes;
  }
}

TEST_F(GpuTiming, CopiesOverlapTheKernelsOfOthers) {
  // It copies for 10 ms, and then computes for 1 ms.
  const auto copier = greedy("1", {"copy=100000000", "batch=2"});
  EXPECT_GT(result_of(greedy("1", {"for=500000", "batch=20"})->wait())["share"], 0.8);
  EXPECT_GT(share_of(*copier), 0.07);
}

TEST_F(GpuTiming, FirstLongRequestCostsATaskNoDeadline) {
  const std::string file = scratch.write(
      "tasks.yaml", "tasks: [{name: detect, period: 10ms, deadline: 4ms, wcet: 100us, gpu: {budget: 1ms}}]");
  Process tasks{takt({"run", file, "--for", "1s", "--json", "--fail-on-miss"})};
  std::this_thread::sleep_for(300ms);
  EXPECT_GT(result_of(greedy("1", {"kernel=30000", "batch=1", "after=0", "for=400000"})->wait())["share"],
            0.8);
  const auto report = result_of(tasks.wait());
  EXPECT_EQ(report["tasks"][0]["gpu"]["postponed"], 0);
  EXPECT_THAT(report["notes"], IsEmpty());
}

TEST_F(GpuTiming, ProgramWithABudgetRunsAlmostAsIfAlone) {
  const Words job{"job", "sleeps=1"};
  const double alone = result_of(run(bare(job)))["p99_us"];
  const auto other = greedy("1", {"batch=20"});
  EXPECT_LT(result_of(run(under({"--budget", "1500us", "--period", "10ms"}, job)))["p99_us"], 1.2 * alone);
  EXPECT_GT(share_of(*other), 0.78);

  const auto outside = start(bare({"greedy", "sleeps=1"}));
  EXPECT_GT(result_of(run(bare(job)))["p99_us"], 2.5 * alone);
}

TEST_F(GpuTiming, TaskSleepsWhileItWaits) {
  const std::string file = scratch.write(
      "tasks.yaml",
      "tasks: [{name: detect, period: 20ms, wcet: 200us, gpu: {budget: 10ms, longest_request: 5ms}}]");
  const auto other = greedy("1", {});
  const auto report = result_of(run(takt({"run", file, "--for", "1s", "--json", "--fail-on-miss"})));
  EXPECT_EQ(report["tasks"][0]["overruns"], 0);
  EXPECT_GT(report["tasks"][0]["gpu"]["used_ns"], 490'000'000);
  EXPECT_LT(report["cpu_ns"], 30'000'000);
  EXPECT_THAT(report["notes"], IsEmpty());
  share_of(*other);
}

/// The one that is killed has the token, a queue, or a job in hand for most of the time.
TEST_F(GpuTiming, KilledClientFreesItsShareWithinAnInterval) {
  for (const std::string policy : {"fair", "timeslice", "disengaged-timeslice"}) {
    arbiter_->stop(SIGINT);
    arbiter_ = serve({"--policy", policy});
    const auto survivor = greedy("1", {"kernel=200", "batch=5"});
    for (int round = 0; round < 4; ++round) {
      const auto victim =
          start(round % 2 == 0 ? under({"--weight", "20"}, {"greedy", "sleeps=1"})
                               : under({"--budget", "8ms", "--period", "20ms"},
                                       {"job", "sleeps=1", "period=20000", "count=70", "for=9000000"}));
      const pid_t process = status()["clients"][1]["pid"];
      gpu::ArbiterConnection connection{address(), {.needs_slot = 0}};
      ASSERT_EQ(connection.join().answer, gpu::ConnectResponse::kAccepted);
      std::this_thread::sleep_for(50ms + 3300us * round);
      ::kill(process, SIGKILL);
      std::this_thread::sleep_for(10ms);
      const std::uint64_t before = connection.get_mapping().get_client_state(0).requests;
      std::this_thread::sleep_for(10ms);
      // Alone it makes 46.
      EXPECT_GT(connection.get_mapping().get_client_state(0).requests - before, 35) << policy << ' ' << round;
      victim->wait();
    }
    survivor->stop(SIGTERM);
  }
}

}  // namespace
}  // namespace takt::test
