// Limits that the machine puts on a run, for the one-CPU guest.

#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/resource.h>

#include <csignal>

#include "guest/scoped_setting.hpp"
#include "support/kernel_view.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

using testing::ContainsRegex;

/// One task whose jobs only count themselves.
class MachineLimit : public testing::Test {
 protected:
  Executor& make_executor(Duration wcet, Duration period, Scheduler scheduler = Scheduler::automatic) {
    executor_ = std::make_unique<Executor>(set_of({periodic("a", wcet, period)}, scheduler));
    executor_->on("a", [this] { ++job_count_; });
    return *executor_;
  }

  std::string capture_refusal(Executor& executor) {
    const int jobs_before = job_count_;
    std::string message = error_from([&] { executor.run_for(1ms); }, Error::Kind::machine);
    EXPECT_EQ(job_count_, jobs_before);
    return message;
  }

  static Check find_check(const std::string& name) {
    const std::vector<Check> checks = diagnose().checks;
    const auto found = std::ranges::find(checks, name, &Check::name);
    return found == checks.end() ? Check{.finding = "there is no such check"} : *found;
  }

  Scratch scratch_;
  std::atomic<int> job_count_{0};
  std::unique_ptr<Executor> executor_;
};

TEST_F(MachineLimit, ThrottlingBelowThePlanIsRefusedByName) {
  const ScopedSetting runtime{kRtRuntimeSetting, "500000"};
  for (const Scheduler scheduler : {Scheduler::automatic, Scheduler::fifo}) {
    EXPECT_THAT(capture_refusal(make_executor(7ms, 10ms, scheduler)),
                HasSubstr("kernel.sched_rt_runtime_us limits real-time threads to 500000us"));
  }
  EXPECT_EQ(find_check("throttling").status, Check::Status::problem);
  for (const Scheduler scheduler : {Scheduler::deadline, Scheduler::fifo}) {
    EXPECT_EQ(make_executor(4ms, 10ms, scheduler).run_for(20ms).tasks[0].completed, 2);
    EXPECT_LT(executor_->plan().cores[0].reserved, 0.45);
  }
}

TEST_F(MachineLimit, ThrottlingDuringARunStopsOnlyAPlanThatExceedsIt) {
  for (const Duration wcet : {1ms, 7ms}) {
    make_executor(wcet, 10ms, Scheduler::fifo).start(300ms);
    const ScopedSetting runtime{kRtRuntimeSetting, "500000"};
    EXPECT_THAT(error_from([&] { executor_->wait(); }, Error::Kind::machine),
                HasSubstr(wcet == 1ms ? "nothing was thrown" : "kernel.sched_rt_runtime_us"));
  }
}

TEST_F(MachineLimit, KernelThatAdmitsLessCostsHeadroomFirst) {
  // Like one whose own servers take more, this kernel admits 85% while the sysctl shows its default.
  const ScopedSetting runtime{kRtRuntimeSetting, "850000"};
  ASSERT_EQ(
      ::mount(scratch_.write("runtime", "950000\n").c_str(), kRtRuntimeSetting, nullptr, MS_BIND, nullptr),
      0);
  EXPECT_EQ(make_executor(7ms, 10ms).run_for(20ms).scheduler, Scheduler::deadline);
  EXPECT_THAT(executor_->plan().cores[0].reserved, AllOf(testing::Gt(0.75), testing::Le(0.85)));
  EXPECT_THAT(capture_refusal(make_executor(8700us, 10ms, Scheduler::deadline)),
              ContainsRegex("has 8[45].[09]% of a core left for SCHED_DEADLINE"));
  ASSERT_EQ(::umount(kRtRuntimeSetting), 0);
}

TEST_F(MachineLimit, RttimeBelowABudgetIsRefusedUnderFifo) {
  rlimit limit{200'000, RLIM_INFINITY};
  ASSERT_EQ(::setrlimit(RLIMIT_RTTIME, &limit), 0);
  EXPECT_THAT(capture_refusal(make_executor(300ms, 1s, Scheduler::fifo)),
              HasSubstr("RLIMIT_RTTIME of 200ms"));
  EXPECT_EQ(make_executor(1ms, 10ms, Scheduler::fifo).run_for(1ms).tasks[0].completed, 1);
  EXPECT_THAT(find_check("RTTIME").finding, HasSubstr("200ms"));

  // The limit does not apply to SCHED_DEADLINE.
  const std::string file = scratch_.write("long.yaml", "tasks: [{name: a, period: 100ms, wcet: 20ms}]");
  const Outcome outcome =
      run({"/usr/bin/prlimit", "--rttime=5000", TAKT_COMMAND, "run", file, "--for", "1ms"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
  limit.rlim_cur = RLIM_INFINITY;
  ASSERT_EQ(::setrlimit(RLIMIT_RTTIME, &limit), 0);
}

TEST_F(MachineLimit, ProgramInAnotherContainerIsRefusedTheCore) {
  const std::string file =
      scratch_.write("tasks.yaml", "tasks: [{name: a, period: 100ms, wcet: 60ms, work: 0}]");
  const auto run_in_container = [&] {
    return run({"unshare", "-nmpf", "sh", "-c",
                R"(mount -t proc proc /proc && mount -t sysfs sys /sys && exec "$0" "$@")", TAKT_COMMAND,
                "run", file, "--scheduler", "fifo", "--for", "1ms"});
  };
  make_executor(60ms, 100ms, Scheduler::fifo).start();
  const Outcome refused = run_in_container();
  EXPECT_EQ(refused.status, 3);
  EXPECT_THAT(refused.err, HasSubstr("core 0 is taken by another takt program in a different container"));
  executor_->stop();
  const Outcome admitted = run_in_container();
  EXPECT_EQ(admitted.status, 0) << admitted.err;
}

TEST_F(MachineLimit, DeepIdleStatesAreOffOrReported) {
  const char* device = "/dev/cpu_dma_latency";
  make_executor(1ms, 10ms).start();
  EXPECT_EQ(read_text(device), std::string(sizeof(std::int32_t), '\0'));
  EXPECT_THAT(executor_->stop().notes, IsEmpty());
  EXPECT_EQ(find_check("idle states").status, Check::Status::ok);

  // Even root cannot write a file on a read-only mount.
  ASSERT_EQ(::mount(scratch_.write("device", "").c_str(), device, nullptr, MS_BIND, nullptr), 0);
  ASSERT_EQ(::mount(nullptr, device, nullptr, MS_REMOUNT | MS_BIND | MS_RDONLY, nullptr), 0);
  EXPECT_THAT(executor_->run_for(1ms).notes, ElementsAre(HasSubstr("Deep idle states stayed on")));
  EXPECT_EQ(find_check("idle states").status, Check::Status::warning);
  ASSERT_EQ(::umount(device), 0);
}

TEST_F(MachineLimit, MappingThatDoesNotFitIsRefusedWithItsSize) {
  constexpr std::size_t kSize = std::size_t{2} << 30;
  void* mapping =
      ::mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  ASSERT_NE(mapping, MAP_FAILED);
  EXPECT_THAT(capture_refusal(make_executor(1ms, 10ms)),
              ContainsRegex("need 2[01][0-9][0-9] MiB more, and [0-9]+ MiB is available on this machine"));
  EXPECT_THAT(read_text("/proc/self/status"), ContainsRegex("VmLck:\\s+0 kB"));

  // Address space that is only reserved takes no memory.
  ASSERT_EQ(::mprotect(mapping, kSize, PROT_NONE), 0);
  EXPECT_EQ(executor_->run_for(1ms).tasks[0].completed, 1);
  ::munmap(mapping, kSize);
}

TEST_F(MachineLimit, StacksAboveTheCgroupsMemoryLimitAreRefused) {
  const fs::path group = "/sys/fs/cgroup/limited";
  fs::create_directory(group);
  ASSERT_FALSE(write_text("/sys/fs/cgroup/cgroup.subtree_control", "+memory"));
  ASSERT_FALSE(write_text(group / "memory.max", "64M"));
  const std::string file =
      scratch_.write("tasks.yaml", "tasks: [{name: a, period: 10ms, wcet: 1ms, stack: 128MiB}]");
  const Outcome outcome = run({"sh", "-c", R"(echo 0 >"$0" && exec "$@")", group / "cgroup.procs",
                               TAKT_COMMAND, "run", file, "--for", "1ms"});
  EXPECT_EQ(outcome.status, 3);
  EXPECT_THAT(outcome.err, HasSubstr("available under /sys/fs/cgroup/limited/memory.max"));
  EXPECT_EQ(::rmdir(group.c_str()), 0);
  EXPECT_FALSE(write_text("/sys/fs/cgroup/cgroup.subtree_control", "-memory"));
}

TEST_F(MachineLimit, StopOfTheProcessIsNamedAndNoTaskIsBlamed) {
  Executor executor{set_of({periodic("a", 1ms, 10ms)})};
  executor.on("a", [](Job& job) {
    if (job.index == 3) std::ignore = ::raise(SIGSTOP);
  });
  const Process resumer{
      {"sh", "-c", "until grep -q '^State:.T' /proc/$PPID/status; do sleep 0.05; done; kill -CONT $PPID"}};
  const Report report = executor.run_for(300ms);
  EXPECT_GT(report.tasks[0].missed, 0);
  EXPECT_EQ(report.tasks[0].undeclared_sleeps, 0);
  EXPECT_THAT(report.notes,
              AllOf(Contains(HasSubstr("stopped and continued once (SIGSTOP")),
                    Not(Contains(HasSubstr("waits"))), Not(Contains(HasSubstr("The machine")))));
}

}  // namespace
}  // namespace takt::test
