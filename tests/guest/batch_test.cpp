

#include "support/batch.hpp"

#include "guest/partition.hpp"

namespace takt::test {
namespace {

TEST_P(Partition, BatchWorkJoinsAReservedCoreAndOutlivesItsExecutor) {
  Process executor{run_command(
      "platform: {overhead: 200us}\ntasks: [{name: a, period: 200ms, wcet: 100ms, work: 0, core: 3}]")};
  await_start(executor);
  const Spinners spinners{2};
  Process governor{spinners.command({TAKT_COMMAND, "colocate", "--cores", "2,3", "--"})};
  const std::vector<pid_t> processes = spinners.processes();
  EXPECT_TRUE(eventually([&] {
    return std::ranges::count(processes, 3,
                              [](pid_t process) { return status_of({process, process}).core; }) == 1;
  })) << machine_state()
      << governor.errors_so_far();

  if (GetParam() != Setting::version1) {
    EXPECT_THAT(cgroups_of(processes[0]) + cgroups_of(processes[1]), HasSubstr("takt.core3/takt.batch"));
    EXPECT_THAT(machine_state(), AllOf(HasSubstr("[root]"), Not(HasSubstr("root invalid"))));
  }

  EXPECT_EQ(executor.stop(SIGINT).status, 0);
  for (const pid_t process : processes) {
    EXPECT_TRUE(Spinners::advances(process));
    EXPECT_THAT(cgroups_of(process), HasSubstr("takt.batch"));
  }
  EXPECT_EQ(governor.stop(SIGTERM).status, 128 + SIGTERM);
}

TEST_P(Partition, KilledGovernorLeavesItsCommandThawedAndNoCgroup) {
  const Spinners spinners{1};
  Process governor{spinners.command({TAKT_COMMAND, "colocate", "--"})};
  const pid_t process = spinners.processes().at(0);
  // Tasks that always miss keep it frozen.
  std::vector<std::string> command = run_command(
      "platform: {overhead: 200us}\ntasks: [{name: a, period: 20ms, deadline: 2ms, wcet: 1ms, work: 3ms, "
      "core: 3}]");
  command.emplace_back("--force");
  Process executor{command};
  ASSERT_TRUE(eventually([&] {
    const Duration before = Spinners::cpu_of(process);
    std::this_thread::sleep_for(500ms);
    return Spinners::cpu_of(process) == before;
  })) << executor.errors_so_far();
  ::kill(governor.id(), SIGKILL);
  EXPECT_TRUE(Spinners::advances(process));
  EXPECT_TRUE(eventually([&] { return cgroups_of(process) == cgroups_of(::getpid()); }))
      << cgroups_of(process);
  executor.stop(SIGINT);
}

TEST_F(Machine, ProfiledCommandOfAnotherUserMayUseFifoAndLockMemory) {
  const Outcome outcome = run({TAKT_COMMAND, "profile", "--user", "1000", "--", "sh", "-c",
                               "echo $(id -u) $(ulimit -r) $(ulimit -l) >&2; exit 7"});
  EXPECT_THAT(outcome.err, HasSubstr("status 7:\n1000 99 unlimited"));
}

TEST_F(Machine, BatchWorkKeepsToItsMemoryLimit) {
  const auto fill = [](const char* limit) {
    return run({TAKT_COMMAND, "colocate", "--memory", limit, "--", "dd", "if=/dev/zero", "of=/dev/null",
                "bs=24M", "count=1"})
        .status;
  };
  EXPECT_EQ(fill("64MiB"), 0);
  EXPECT_EQ(fill("12MiB"), 128 + SIGKILL);
}

}  // namespace
}  // namespace takt::test
