#include <fstream>

#include "support/common.hpp"
#include "support/gpu_programs.hpp"

namespace takt::test {
namespace {

class Iterative : public testing::Test {
 protected:
  struct Iteration {
    long number = 0;
    std::int64_t start = 0;
    std::int64_t end = 0;
  };

  [[nodiscard]] Words trainer(const std::string& name, const Words& options, const Words& role,
                              const Words& variables = {}) const {
    const std::string devices = programs_.scratch.path("device") + ':' + programs_.scratch.path("second");
    return programs_.with_driver(Words{"LOG=" + programs_.scratch.path(name), "TAKT_FAKE_GPU=" + devices} +
                                 variables + Words{TAKT_COMMAND, "gpu", "run", "--slice", "100ms"} + options +
                                 Words{"--", TAKT_GPU_CLIENT, "train", "sleeps=1"} + role);
  }

  [[nodiscard]] std::vector<Iteration> log_of(const std::string& name) const {
    std::vector<Iteration> all;
    std::ifstream file{programs_.scratch.path(name)};
    for (Iteration one; file >> one.number >> one.start >> one.end;) all.push_back(one);
    return all;
  }

  /// Of a's last hundred iterations, how many ran while one of b's did. Empty unless b has had as many in
  /// that time.
  [[nodiscard]] std::optional<std::ptrdiff_t> recent_overlaps() const {
    const std::vector<Iteration> a = log_of("a");
    const std::vector<Iteration> b = log_of("b");
    if (a.size() < 100) return std::nullopt;
    const auto recent = std::span{a}.last(100);
    if (std::ranges::count_if(b, [&](const Iteration& other) { return other.start > recent[0].start; }) < 50)
      return std::nullopt;
    return std::ranges::count_if(recent, [&](const Iteration& own) {
      return std::ranges::any_of(b, [&](const Iteration& other) {
        return other.start < own.end && own.start < other.end && other.end - other.start < longest_.count();
      });
    });
  }

  bool comes_to_overlap(std::ptrdiff_t least, std::ptrdiff_t most) {
    return eventually([&] {
      std::this_thread::sleep_for(50ms);
      const std::ptrdiff_t overlaps = recent_overlaps().value_or(-1);
      return overlaps >= least && overlaps <= most;
    });
  }

  void expect_none_lost(const std::string& name, long count) const {
    const std::vector<Iteration> log = log_of(name);
    EXPECT_EQ(log.size(), count);
    for (long number = 0; const Iteration& one : log) ASSERT_EQ(one.number, number++);
  }

  GpuPrograms programs_;
  Duration longest_ = kNever;  ///< Of the iterations that count as running.
};

TEST_F(Iterative, JobsThatThrashTakeTurnsAtTheirBoundaries) {
  // Together each would do four iterations for every ten alone.
  const auto a = GpuPrograms::start(trainer("a", {}, {"thrash=125"}));
  const auto b = GpuPrograms::start(trainer("b", {}, {"thrash=125"}));
  EXPECT_TRUE(comes_to_overlap(10, 100)) << "packing was never tried";
  EXPECT_TRUE(comes_to_overlap(0, 0));
  EXPECT_THAT(programs_.status().dump(), HasSubstr(R"("turn":"waits")"));
  EXPECT_EQ(run(trainer("short", {}, {"iterations=20"})).status, 0);
  for (Process* job : {a.get(), b.get()}) EXPECT_EQ(job->stop(SIGINT).status, 0);
}

TEST_F(Iterative, IterationsAreFoundWithoutMarks) {
  const auto a = GpuPrograms::start(trainer("a", {"--iterative"}, {"thrash=150", "marks=0"}));
  const auto b = GpuPrograms::start(trainer("b", {"--iterative"}, {"thrash=150", "marks=0"}));
  longest_ = 50ms;  // The log of such a job has each wait within an iteration.
  EXPECT_TRUE(comes_to_overlap(0, 15));
  const nlohmann::json clients = programs_.status()["clients"];
  const auto logged = static_cast<double>(log_of("a").size());
  EXPECT_THAT(clients[0]["iterations"].get<double>() / logged, AllOf(testing::Gt(0.5), testing::Le(1.02)));
  for (Process* job : {a.get(), b.get()}) EXPECT_EQ(job->stop(SIGINT).status, 0);
}

TEST_F(Iterative, JobsThatGainStayPacked) {
  const auto a = GpuPrograms::start(trainer("a", {}, {"host=4000", "kernel=200"}));
  const auto b = GpuPrograms::start(trainer("b", {}, {"host=4000", "kernel=200"}));
  EXPECT_TRUE(comes_to_overlap(95, 100));
  for (Process* job : {a.get(), b.get()}) EXPECT_EQ(job->stop(SIGINT).status, 0);
}

TEST_F(Iterative, WaitingJobsMemoryGoesToTheHost) {
  const auto a = GpuPrograms::start(trainer("a", {"--iterative"}, {"gibibytes=6"}));
  ASSERT_TRUE(eventually([&] { return log_of("a").size() > 3; }));
  EXPECT_THAT(run(trainer("plain", {}, {"gibibytes=6"})).err, HasSubstr("cuMemAlloc"));
  const auto b = GpuPrograms::start(trainer("b", {"--iterative"}, {"gibibytes=6"}));
  EXPECT_TRUE(comes_to_overlap(0, 0));
  EXPECT_TRUE(
      eventually([&] { return programs_.status().dump().find("waits on the host") != std::string::npos; }));
  // The first has the arbiter.
  EXPECT_EQ(a->stop(SIGINT).status, 0);
  const std::size_t before = log_of("b").size();
  EXPECT_TRUE(eventually([&] { return log_of("b").size() > before + 20; }));
  EXPECT_EQ(b->stop(SIGINT).status, 0);
}

TEST_F(Iterative, WithoutCheckpointsTheDriversErrorStands) {
  const auto a = GpuPrograms::start(trainer("a", {}, {"gibibytes=6"}, {"TAKT_FAKE_QUIRK=no-checkpoint"}));
  ASSERT_TRUE(eventually([&] { return log_of("a").size() > 3; }));
  EXPECT_THAT(run(trainer("b", {"--iterative"}, {"gibibytes=6"})).err, HasSubstr("cuMemAlloc"));
  EXPECT_THAT(a->errors_so_far(), HasSubstr("cuCheckpointProcessCheckpoint failed with CUDA error 801"));
  EXPECT_EQ(a->stop(SIGINT).status, 0);
}

TEST_F(Iterative, CheckpointCallThatHangsOrRestoreThatFailsEndsOnlyItsOwnJob) {
  for (const auto& [quirk, message] :
       {std::pair{"hung-checkpoint", "cuCheckpointProcessCheckpoint has not returned"},
        {"failing-restore", "cuCheckpointProcessRestore failed"}}) {
    const auto arbiter = programs_.serve({"--slice", "100ms"});
    const auto a = GpuPrograms::start(trainer(
        quirk, {}, {"gibibytes=2"}, {"TAKT_FAKE_GIBIBYTES=2", std::string{"TAKT_FAKE_QUIRK="} + quirk}));
    ASSERT_TRUE(eventually([&] { return log_of(quirk).size() > 3; }));
    EXPECT_EQ(run(trainer("b", {"--iterative"}, {"gibibytes=7", "iterations=3"})).status, 0);
    const Outcome outcome = a->wait();
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
}

TEST_F(Iterative, OutOfMemoryThatTheProgramRecoversFromEvictsNobody) {
  // An eviction would show as this job's complaint.
  const auto a = GpuPrograms::start(trainer("a", {}, {"gibibytes=2"}, {"TAKT_FAKE_QUIRK=no-checkpoint"}));
  ASSERT_TRUE(eventually([&] { return log_of("a").size() > 3; }));
  EXPECT_EQ(run(trainer("too large", {"--iterative"}, {"gibibytes=4", "grow_to=5", "iterations=1"})).status,
            0);
  const std::string pytorch = programs_.scratch.path("libc10_cuda.so");
  ASSERT_EQ(run({"cc", "-shared", "-Wl,-soname,libc10_cuda.so", "-xc", "/dev/null", "-o", pytorch}).status,
            0);
  EXPECT_EQ(run(programs_.takt({"gpu", "run", "--iterative", "--", "env",
                                "LOG=" + programs_.scratch.path("caching"), "LD_PRELOAD=" + pytorch,
                                TAKT_GPU_CLIENT, "train", "gibibytes=3", "grow_to=4", "iterations=1"}))
                .status,
            0);
  EXPECT_EQ(a->stop(SIGINT).err, "ready\n");
}

TEST_F(Iterative, MoveLosesNoIterationAndAFailedCheckpointLeavesTheJobRunning) {
  const auto other = GpuPrograms::start(trainer("other", {"--device", "1"}, {}));
  const Words anywhere{"--devices", "0,1", "--speeds", "1,1.5"};
  const auto stuck = GpuPrograms::start(trainer("stuck", anywhere, {"cannot_save=1"}));
  EXPECT_EQ(other->stop(SIGINT).status, 0);
  EXPECT_TRUE(
      eventually([&] { return stuck->errors_so_far().find("stays where it is") != std::string::npos; }));

  expect_none_lost("stuck", GpuPrograms::result_of(stuck->stop(SIGINT))["done"]);

  // The next starts alone on the slower one, and the faster then comes free.
  const auto blocker = GpuPrograms::start(trainer("blocker", {"--device", "1"}, {}));
  const auto migration = GpuPrograms::start(trainer("mover", anywhere, {}));
  EXPECT_EQ(blocker->stop(SIGINT).status, 0);
  ASSERT_TRUE(eventually([&] { return migration->errors_so_far().ends_with("\nready\n"); }))
      << migration->errors_so_far();
  const long saved = std::stol(contents(programs_.scratch.path("mover.saved")));
  EXPECT_TRUE(eventually([&] { return std::ssize(log_of("mover")) > saved + 20; }));
  EXPECT_THAT(programs_.status()["clients"], IsEmpty());
  EXPECT_THAT(migration->stop(SIGINT).err, HasSubstr("starts again on GPU-"));
  expect_none_lost("mover", std::ssize(log_of("mover")));
}

TEST_F(Iterative, PythonSavesAndExitsOrGoesOn) {
  const std::string script = programs_.scratch.write("train.py", R"(
import os, takt_gpu
def ask(): open(os.environ["TAKT_GPU_FOLDER"] + "/move", "w").close()
takt_gpu.iteration()
ask()
takt_gpu.iteration(lambda: 1 / 0)
print("went on")
ask()
takt_gpu.iteration(lambda: print("saved"))
print("not reached")
)");
  const Outcome outcome =
      run(programs_.with_driver({"PYTHONDONTWRITEBYTECODE=1", "PYTHONPATH=" + source_path("gpu/python"),
                                 TAKT_COMMAND, "gpu", "run", "--", "python3", script}));
  EXPECT_EQ(outcome.out, "went on\nsaved\n") << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("ZeroDivisionError"));
}

}  // namespace
}  // namespace takt::test
