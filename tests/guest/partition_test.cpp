#include "guest/partition.hpp"

#include <sys/mount.h>
#include <sys/stat.h>

#include <csignal>

namespace takt::test {
namespace {

TEST_P(Partition, EachLaneIsADeadlineThreadOnItsOneCore) {
  for (const std::vector<int>& cores : {std::vector{2, 3}, std::vector{0, 1, 2, 3}}) {
    Executor executor{parse(file_on(cores))};
    bind_stand_ins(executor);
    executor.start();
    EXPECT_EQ(executor.plan().scheduler, Scheduler::deadline) << executor.report();
    expect_kernel_agrees(executor);
    EXPECT_TRUE(eventually([&] { return executor.report().tasks.back().completed > 0; }));
    executor.stop();
    EXPECT_EQ(machine_state(), before_);
  }
}

TEST_P(Partition, KillLeavesTheTreeAsItWasAndTheNextRunStarts) {
  Process killed{run_command(file_on({2, 3}))};
  await_start(killed);
  EXPECT_NE(machine_state(), before_);
  killed.stop(SIGKILL);
  EXPECT_TRUE(eventually([&] { return machine_state() == before_; }));

  Process again{run_command(file_on({3}))};
  await_start(again);
  ::kill(again.id(), SIGKILL);
  EXPECT_THAT(run_briefly(file_on({3})).out, HasSubstr("under deadline"));
}

TEST_P(Partition, TwoProgramsShareTheMachineButNotACore) {
  Process first{run_command(file_on({3}))};
  await_start(first);
  Process second{run_command(file_on({2}))};
  await_start(second);
  const Outcome refused = run_briefly(file_on({3}));
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.err, HasSubstr(fmt::format("core 3 is taken by process {}", first.id())));
  EXPECT_EQ(first.stop(SIGINT).status, 0);
  EXPECT_THAT(machine_state(), AllOf(HasSubstr("takt.core2"), Not(HasSubstr("takt.core3"))));
  EXPECT_EQ(second.stop(SIGINT).status, 0);
}

TEST_P(Partition, ReservedCoresNeedOnlySysNice) {
  EXPECT_THAT(run_briefly(file_on({3}), as_nobody("+sys_nice")).out,
              AllOf(HasSubstr("under fifo"), HasSubstr("takt cores reserve 3")));
  EXPECT_EQ(run({TAKT_COMMAND, "cores", "reserve", "2,3", "--user", "65534"}).out, "reserved: 2, 3\n");
  EXPECT_THAT(run_briefly(file_on({2, 3}), as_nobody("+sys_nice")).out, HasSubstr("under deadline"));
  EXPECT_THAT(run_briefly(file_on({3}, "scheduler: fifo")).out, HasSubstr("under fifo"));
  EXPECT_EQ(run({TAKT_COMMAND, "cores", "list", "--json"}).out, "{\"reserved\": [2, 3]}\n");
  EXPECT_EQ(run({TAKT_COMMAND, "cores", "release"}).out, "no cores are reserved\n");
}

std::string setting_name(const testing::TestParamInfo<Setting>& info) {
  return std::array{"Root", "Service", "Version1"}.at(static_cast<std::size_t>(info.param));
}
INSTANTIATE_TEST_SUITE_P(V2, Partition, testing::Values(Setting::root, Setting::service), setting_name);

TEST_F(Machine, ChoiceOfCoreAvoidsCoreZero) {
  Executor executor{
      parse("platform: {cores: 2, overhead: 200us}\ntasks: [{name: a, period: 1s, wcet: 5ms}, {name: b, "
            "period: 1s, wcet: 5ms}]")};
  bind_stand_ins(executor);
  const Report report = executor.run_for(1ms);
  EXPECT_THAT((std::array{report.tasks[0].core, report.tasks[1].core}), ElementsAre(2, 3));
}

TEST_F(Machine, UserWithoutPermissionIsToldWhichAndHow) {
  const Outcome outcome = run_briefly(file_on({3}), as_nobody("-all"));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err,
              AllOf(HasSubstr("CAP_SYS_NICE"), HasSubstr("AmbientCapabilities"), HasSubstr("rtprio")));
}

TEST_F(Machine, RtprioLimitIsEnoughForFifo) {
  std::vector<std::string> prefix = as_nobody("-all");
  prefix.insert(prefix.begin() + 1, "--rtprio=20");
  EXPECT_THAT(run_briefly(file_on({3}), prefix).out, HasSubstr("under fifo"));
}

TEST_F(Machine, SmallMemoryLockLimitIsNamed) {
  const auto prefix = as_nobody("+sys_nice", "--memlock=2000000");
  const Outcome outcome = run_briefly(file_on({3}), prefix);
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("(RLIMIT_MEMLOCK) is 1953 KiB"));
  EXPECT_EQ(run_briefly(file_on({3}, "lock_memory: false"), prefix).status, 0);
}

TEST_F(Machine, AnotherProgramsReservationIsNamedBeforeAnyJobRuns) {
  const Process other{{"/usr/bin/chrt", "-d", "-T", "500000000", "-D", "1000000000", "0", "sleep", "1000"}};
  ASSERT_TRUE(eventually([&] { return policy_of(other.id()).policy == SCHED_DEADLINE; }));
  const Outcome outcome = run_briefly(file_on({0, 1, 2, 3}));
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr(fmt::format("process {}", other.id())));
}

TEST_F(Machine, GlobalRunsUnpinnedOnSeveralCores) {
  TaskSet set = set_of({periodic("a", 10ms, 100ms), periodic("b", 10ms, 100ms), periodic("c", 10ms, 100ms)},
                       Scheduler::global);
  set.platform.core_count = 2;
  set.platform.overhead = 200us;
  Executor executor{set};
  bind_stand_ins(executor);
  executor.start();
  expect_kernel_agrees(executor);
  EXPECT_TRUE(eventually([&] { return executor.report().tasks[2].completed > 0; }));
}

using Isolated = Machine;

TEST_F(Isolated, TasksRunOnThoseCoresUnderFifoAndDoctorSaysWhy) {
  ASSERT_EQ(read_text("/sys/devices/system/cpu/isolated"), "2-3");
  const Outcome outcome =
      run_briefly("platform: {overhead: 200us}\ntasks: [{name: a, period: 100ms, wcet: 5ms}]");
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("under fifo"), testing::ContainsRegex("\na +3 ")));
  EXPECT_THAT(run({TAKT_COMMAND, "doctor"}).out, HasSubstr("rules out deadline"));
}

INSTANTIATE_TEST_SUITE_P(V1, Partition, testing::Values(Setting::version1), setting_name);

}  // namespace
}  // namespace takt::test
