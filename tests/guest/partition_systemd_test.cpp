// For a guest whose PID 1 is systemd, and whose kernel is locked down.

#include <fstream>

#include "guest/partition.hpp"
#include "guest/scoped_setting.hpp"

namespace takt::test {
namespace {

/// It comes first, and only on Linux 6.1: once the scheduling domains have been rebuilt, the kernel's
/// bandwidth sum can underflow, and then it refuses every write to this sysctl. Linux 6.12 rebuilds them at
/// each write.
TEST(NoAdmissionControl, LanesArePinnedWithoutAPartition) {
  const ScopedSetting runtime{kRtRuntimeSetting, "-1"};
  Executor executor{parse(file_on({3}, "scheduler: deadline"))};
  bind_stand_ins(executor);
  executor.start();
  expect_kernel_agrees(executor);
  EXPECT_THAT(machine_state(), Not(HasSubstr("takt.core")));
}

class Systemd : public testing::Test {
 protected:
  static void SetUpTestSuite() {
    std::ofstream{"/etc/passwd", std::ios::app} << "robot:x:1000:1000::/:/bin/sh\n";
    std::ofstream{"/etc/group", std::ios::app} << "robot:x:1000:\n";
    fs::create_directories("/etc/takt");
    fs::create_symlink(TAKT_COMMAND, "/usr/bin/takt");
    // The guest has no journal.
    fs::create_directories(fs::path{kUnitDirectory} / "service.d");
    std::ofstream{fs::path{kUnitDirectory} / "service.d/output.conf"}
        << "[Service]\nStandardOutput=append:" << kOutputFile << '\n';
  }

  static std::string run_systemctl(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), "systemctl");
    const Outcome outcome = run(arguments);
    EXPECT_EQ(outcome.status, 0) << outcome.err << contents(kOutputFile);
    return outcome.out;
  }

  /// The cores of each SCHED_DEADLINE thread on the machine.
  static std::set<std::vector<int>> list_deadline_affinities() {
    std::set<std::vector<int>> affinities;
    for (const ThreadId id : all_threads()) {
      if (policy_of(id.thread).reservation.period > 0ns) affinities.insert(affinity(id.thread));
    }
    return affinities;
  }

  static void expect_unit_survives_reload(const std::string& unit, const std::set<std::vector<int>>& cores) {
    fs::remove(kOutputFile);
    run_systemctl({"start", unit});
    ASSERT_TRUE(eventually([] { return contents(kOutputFile).find("running under") != std::string::npos; }))
        << contents(kOutputFile);
    run_systemctl({"daemon-reload"});
    EXPECT_EQ(list_deadline_affinities(), cores);
    EXPECT_EQ(read_text("/dev/cpu_dma_latency"), std::string(sizeof(std::int32_t), '\0'));
    run_systemctl({"stop", unit});
    EXPECT_THAT(contents(kOutputFile), AllOf(HasSubstr("running under deadline"), HasSubstr("released"),
                                             Not(HasSubstr("was changed"))));
    EXPECT_TRUE(eventually([] { return machine_state().find("takt.core") == std::string::npos; }))
        << machine_state();
  }

  static constexpr const char* kUnitDirectory = "/etc/systemd/system";
  static constexpr const char* kOutputFile = "/run/unit-output";
};

TEST_F(Systemd, SampleUnitSurvivesAReload) {
  fs::copy(source_path("configs/robot.service"), kUnitDirectory);
  std::ofstream{"/etc/takt/tasks.yaml"} << file_on({2, 3});
  expect_unit_survives_reload("robot.service", {{2}, {3}});
}

TEST_F(Systemd, PlacedUnitSurvivesAReload) {
  const Scratch scratch;
  std::ignore =
      scratch.write("arm.yaml", "platform: {overhead: 200us}\ntasks: [{name: a, period: 100ms, wcet: 5ms}]");
  const std::string cluster =
      scratch.write("cluster.yaml", "hosts: [{name: host, cores: 4}]\njobs: [{name: arm, tasks: arm.yaml}]");
  ASSERT_EQ(run({TAKT_COMMAND, "place", cluster, "--out", scratch.path("out")}).status, 0);
  fs::copy(scratch.path("out/host/takt.service"), kUnitDirectory);
  fs::copy(scratch.path("out/host/tasks.yaml"), "/etc/takt", fs::copy_options::overwrite_existing);
  expect_unit_survives_reload("takt.service", {load("/etc/takt/tasks.yaml").platform.cores});
}

/// This program's own unit has no Delegate=.
TEST_F(Systemd, RunAndReservationOutsideADelegatedUnitSurviveAReload) {
  Executor executor{parse(file_on({3}))};
  bind_stand_ins(executor);
  executor.start();
  run_systemctl({"daemon-reload"});
  expect_kernel_agrees(executor);
  EXPECT_THAT(executor.stop().notes, Not(Contains(HasSubstr("was changed"))));

  reserve_cores({2});
  run_systemctl({"daemon-reload"});
  EXPECT_EQ(read_text(fs::path{kRoot} / "takt.core2.kept/cpuset.cpus.partition"), "root");
  release_cores();
}

TEST(Lockdown, DoctorFindsThatHrtickCannotBeTurnedOn) {
  ASSERT_THAT(read_text("/proc/cmdline"), HasSubstr("lockdown=integrity"));
  EXPECT_THAT(diagnose().checks, Contains(testing::FieldsAre("HRTICK_DL", Check::Status::warning, testing::_,
                                                             HasSubstr("lockdown"))));
}

}  // namespace
}  // namespace takt::test
