// What happens when the machine changes under a run, and after a run that could not clean up.

#include <sys/mount.h>

#include <csignal>
#include <fstream>

#include "guest/partition.hpp"
#include "guest/scoped_setting.hpp"
#include "host/cpusets.hpp"
#include "host/topology.hpp"

namespace takt::test {
namespace {

/// A run with empty jobs, which has started.
class RunningTasks {
 public:
  explicit RunningTasks(const std::string& task_file) : executor{parse(task_file)} {
    for (const Task& task : executor.tasks().tasks) executor.on(task.name, [] {});
    executor.on_stop(executor.tasks().tasks[0].name, [this] { has_run_stop_hook_ = true; });
    executor.start();
  }

  void expect_restoration(const std::string& note) const {
    const auto has_note = Contains(AllOf(HasSubstr(note), HasSubstr("takt restored it")));
    EXPECT_TRUE(eventually([&] { return testing::Value(executor.report().notes, has_note); }))
        << executor.report();
    expect_kernel_agrees(executor);
    const std::uint64_t completed = executor.report().tasks[0].completed;
    EXPECT_TRUE(eventually([&] { return executor.report().tasks[0].completed > completed; }));
  }

  void expect_orderly_stop(const std::string& cause) {
    EXPECT_TRUE(eventually([&] { return has_run_stop_hook_.load(); }));
    EXPECT_THAT(error_from([&] { executor.stop(); }, Error::Kind::machine), HasSubstr(cause));
    EXPECT_THAT(executor.report().notes, Contains(HasSubstr(cause)));
  }

 private:
  std::atomic<bool> has_run_stop_hook_{false};

 public:
  Executor executor;
};

/// A cgroup that this process can enter, with the cpuset controller on.
class ScopedCpuset {
 public:
  ScopedCpuset() {
    EXPECT_FALSE(write_text(fs::path{kRoot} / "cgroup.subtree_control", "+cpuset"));
    fs::create_directory(directory_);
  }
  ScopedCpuset(const ScopedCpuset&) = delete;
  ScopedCpuset& operator=(const ScopedCpuset&) = delete;
  ~ScopedCpuset() {
    EXPECT_FALSE(write_text(fs::path{kRoot} / "cgroup.procs", "0"));
    EXPECT_EQ(::rmdir(directory_.c_str()), 0);
    EXPECT_FALSE(write_text(fs::path{kRoot} / "cgroup.subtree_control", "-cpuset"));
  }

  void move_process_in() const { EXPECT_FALSE(write_text(directory_ / "cgroup.procs", "0")); }
  void set_cores(const std::string& cores) const {
    EXPECT_FALSE(write_text(directory_ / "cpuset.cpus", cores));
  }

 private:
  fs::path directory_ = fs::path{kRoot} / "other";
};

pid_t find_janitor() {
  for (const ThreadId id : all_threads()) {
    if (read_text(fmt::format("/proc/{}/cmdline", id.process)).find("core-janitor") != std::string::npos)
      return id.process;
  }
  throw std::runtime_error{"no process is named core-janitor"};
}

TEST_P(Partition, RewrittenPartitionIsRestoredAndReported) {
  RunningTasks tasks{file_on({3})};
  const bool is_v1 = GetParam() == Setting::version1;
  const fs::path partition = Hierarchy{"cpuset", 2, kRoot}.cgroup_of() / "takt.core3";
  const fs::path setting =
      is_v1 ? fs::path{kRoot} / "cpuset.sched_load_balance" : partition / "cpuset.cpus.partition";
  const std::string intact_state = machine_state();
  ASSERT_FALSE(write_text(setting, is_v1 ? "1" : "member"));
  tasks.expect_restoration(setting.string());
  if (!is_v1) {
    ASSERT_FALSE(write_text(partition / "cpuset.cpus", "2"));
    tasks.expect_restoration("cpuset.cpus is \"2\"");
  }
  EXPECT_EQ(machine_state(), intact_state);
  EXPECT_NO_THROW(tasks.executor.stop());
}

TEST_P(Partition, NextRunCleansUpAfterARunThatWasKilledWithItsJanitor) {
  Process killed{run_command(file_on({3}))};
  await_start(killed);
  ::kill(find_janitor(), SIGKILL);
  killed.stop(SIGKILL);
  ASSERT_THAT(machine_state(), HasSubstr("takt.core3"));

  RunningTasks tasks{"platform: {overhead: 200us}\ntasks: [{name: a, period: 100ms, wcet: 5ms}]"};
  EXPECT_EQ(tasks.executor.stop().tasks[0].core, 3);
  EXPECT_EQ(machine_state(), before_);
}

TEST_F(Machine, LowDescriptorLimitLeavesNothingBehind) {
  const Outcome outcome =
      run_briefly(file_on({3}, "scheduler: deadline"), {"/usr/bin/prlimit", "--nofile=12"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("RLIMIT_NOFILE"));
}

TEST_F(Machine, ChangedAffinityIsRestoredAndReported) {
  RunningTasks tasks{file_on({3}, "scheduler: fifo")};
  ASSERT_FALSE(set_affinity(std::array{1, 2}, named_threads().at("b3")));
  tasks.expect_restoration("thread on core 3 was changed to 1,2");
}

TEST_F(Machine, ProcessThatIsMovedOutOfItsPartitionReturns) {
  const ScopedCpuset cpuset;
  RunningTasks tasks{file_on({3})};
  cpuset.move_process_in();
  tasks.expect_restoration("process was changed to /sys/fs/cgroup/other");
}

TEST_F(Machine, CpusetWithoutTheCoresStopsTheRun) {
  const ScopedCpuset cpuset;
  cpuset.move_process_in();
  RunningTasks pinned{file_on({3}, "scheduler: fifo")};
  cpuset.set_cores("0-2");
  pinned.expect_orderly_stop("core 3 was changed to 0,1,2, and it cannot be restored");

  cpuset.set_cores("0-3");
  RunningTasks global{
      "platform: {overhead: 200us, scheduler: global, cores: 2}\n"
      "tasks: [{name: a, period: 100ms, wcet: 5ms}, {name: b, period: 100ms, wcet: 5ms}]"};
  cpuset.set_cores("1");
  global.expect_orderly_stop("the plan needs 2 cores");
}

TEST_F(Machine, OfflineCoreStopsTheRun) {
  RunningTasks tasks{file_on({3}, "scheduler: fifo")};
  const ScopedSetting online{core_folder(3) / "online", "0"};
  tasks.expect_orderly_stop("core 3");
}

TEST_F(Machine, DestroyedReservationIsSeenAndRepaired) {
  const auto destroy_partition = [] {
    ASSERT_FALSE(write_text(fs::path{kRoot} / "takt.core3.kept/cgroup.subtree_control", "-cpuset"));
    ASSERT_FALSE(write_text(fs::path{kRoot} / "cgroup.subtree_control", "-cpuset"));
    EXPECT_THAT(reserved_cores(), IsEmpty());
  };
  reserve_cores({3});
  destroy_partition();
  reserve_cores({3});
  EXPECT_THAT(reserved_cores(), ElementsAre(3));

  destroy_partition();
  EXPECT_EQ(RunningTasks{file_on({3})}.executor.stop().scheduler, Scheduler::deadline);
  EXPECT_THAT(reserved_cores(), ElementsAre(3));

  destroy_partition();
  EXPECT_THAT(diagnose({3}).checks,
              Contains(testing::Field(&Check::finding, HasSubstr("partition of core 3 is not in effect"))));
  release_cores();
}

TEST_F(Machine, SmallCoreIsChosenLastAndRunsOnlyUnderFifo) {
  // x86 has no cpu_capacity in sysfs before Linux 6.16, so a directory with arm64's file covers core 3's.
  ASSERT_EQ(::mount("none", core_folder(3).c_str(), "tmpfs", 0, nullptr), 0);
  std::ofstream{core_folder(3) / "cpu_capacity"} << "446\n";
  EXPECT_THAT(usable_cores(), ElementsAre(2, 1, 3, 0));
  const Report report = RunningTasks{file_on({3})}.executor.stop();
  EXPECT_EQ(report.scheduler, Scheduler::fifo);
  EXPECT_THAT(report.notes, Contains(HasSubstr("cpu_capacity of 446")));
  ASSERT_EQ(::umount(core_folder(3).c_str()), 0);
}

}  // namespace
}  // namespace takt::test
