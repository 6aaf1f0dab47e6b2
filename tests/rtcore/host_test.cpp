// These claim this machine's cores for a moment. It may have no real-time kernel, so they assert no time.

#include <sys/resource.h>
#include <sys/wait.h>

#include <csignal>

#include <takt/recorder.hpp>
#include <takt/server.hpp>
#include <takt/trace.hpp>
#include <takt/trace_session.hpp>

#include "support/kernel_view.hpp"
#include "support/process.hpp"
#include "support/warnings.hpp"

#ifndef TAKT_SANITIZED
namespace {
thread_local std::uint64_t allocations = 0;
}

// operator new ends up here too. The sanitizers have a malloc of their own.
extern "C" void* __libc_malloc(std::size_t size);
extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}
#endif

namespace takt::test {
namespace {

class OnThisMachine : public testing::TestWithParam<Scheduler> {
 protected:
  void SetUp() override {
    for (const Check& check : diagnose().checks) {
      const bool needed = check.name == word(GetParam()) || check.name == "memory lock";
      if (needed && check.status != Check::Status::ok) GTEST_SKIP() << check.name << ": " << check.fix;
    }
  }
};

std::vector<std::string> cpuset_state() {
  std::vector<std::string> state{contents("/sys/fs/cgroup/cpuset/cpuset.sched_load_balance")};
  for (const char* root : {"/sys/fs/cgroup", "/sys/fs/cgroup/cpuset"}) {
    std::error_code absent;
    for (const auto& entry : std::filesystem::directory_iterator{root, absent}) {
      if (entry.path().filename().string().starts_with("takt")) state.push_back(entry.path());
    }
  }
  return state;
}

TEST_P(OnThisMachine, KernelSeesThePlanAndIsLeftAsItWas) {
  const auto before = cpuset_state();
  TaskSet set = sample("robot");
  set.platform.scheduler = GetParam();
  Executor executor{set};
  bind_stand_ins(executor);
  executor.start();
  expect_kernel_agrees(executor);
  EXPECT_TRUE(eventually([&] { return executor.report().tasks[2].completed > 1; }));
  expect_all_accounted_for(executor.stop());
  EXPECT_EQ(cpuset_state(), before);
}

#ifndef TAKT_SANITIZED
enum class Tracing { off, on, midway };

/// Takes a lane down every path, and expects it to allocate nothing. Returns how often it faulted.
long exercise_lane(Scheduler scheduler, Tracing tracing) {
  TaskSet set =
      set_of({periodic("probe", 200us, 2ms), periodic("unruly", 200us, 2ms), periodic("other", 100us, 5ms)},
             scheduler);
  set.tasks[0].lane = set.tasks[1].lane = "shared";
  set.tasks[0].lead = 50us;
  set.tasks[1].max_shift = 10us;
  set.tasks.push_back(on_events("event", 100us, 4ms));
  set.servers.push_back({.name = "soft", .budget = 100us, .period = 10ms, .queue = 4});
  set.tasks[0].locks = {{"state", 20us}};
  if (scheduler != Scheduler::global) set.tasks[2].locks = {{"state", 50us}};
  Executor executor{set, {.force = true}};
  const Warnings warnings;
  Mutex unnamed;
  Resources pool{{"units", 1}};
  Server server{executor, "soft"};
  Recorder recorder{server, "/dev/null", {.buffer = 4096}};
  Latest<int> channel;
  executor.release_on("event", channel);
  executor.on("event", [] {});
  std::optional<std::pair<std::uint64_t, long>> first;
  std::pair<std::uint64_t, long> last;
  std::unique_ptr<int> allocated;
  std::uint64_t seen_by_counter = 0;
  executor.on_start("probe", [&] {
    const std::uint64_t before = allocations;
    allocated = std::make_unique<int>();
    seen_by_counter = allocations - before;
  });
  executor.on("probe", [&] {
    const Span span{"probing"};
    // Some of these find the queue or the buffer full.
    server.post([] {});
    for (int line = 0; line < 30; ++line) recorder.log("line {} of {}", line, "probe");
    channel.write(1);
    {
      // In one order and then in the other, which is worth a warning.
      const bool reversed = first.has_value();
      const std::scoped_lock outer{reversed ? unnamed : executor.mutex("state")};
      const std::scoped_lock inner{reversed ? executor.mutex("state") : unnamed};
      Resources::Lease{pool}.acquire({{"units", 1}});
    }
    executor.release("event");
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    last = {allocations, usage.ru_minflt + usage.ru_majflt};
    if (!first) first = last;
  });
  // It takes the lane down every path: overruns, misses, rests, sleeps, shifts and switches.
  executor.on("unruly", [&](Job& job) {
    std::array<volatile char, 512 << 10> deep;
    deep[job.index * 4096 % deep.size()] = 1;
    job.shift_next(job.budget_left());
    executor.enable("other", job.index % 2 == 0);
    if (job.index % 7 == 3) std::this_thread::sleep_for(100us);
    while (job.index % 20 == 10 && Clock::now() < job.deadline + 3ms) {
    }
  });
  executor.on("other", [&] {
    const std::scoped_lock guard{executor.mutex("state")};
    std::this_thread::sleep_for(3ms);
  });
  executor.on_miss([](const Miss& /*miss*/) {});
  const Scratch scratch;
  std::optional<TraceSession> session;
  if (tracing == Tracing::on) session.emplace(executor, scratch.path("trace"));
  executor.start();
  const auto run_on = [&] {
    const std::uint64_t so_far = executor.report().tasks[1].completed;
    EXPECT_TRUE(eventually([&] { return executor.report().tasks[1].completed > so_far + 60; }));
  };
  run_on();
  if (tracing == Tracing::midway) {
    session.emplace(executor, scratch.path("trace"));
    run_on();
    session.reset();
    run_on();
  }
  const TaskReport unruly = executor.stop().tasks[1];
  session.reset();
  if (tracing != Tracing::off) {
    EXPECT_GT(read_trace(scratch.path("trace")).report.tasks[1].missed, 0);
  }
  EXPECT_GT(std::min({unruly.missed, unruly.skipped, unruly.overruns, unruly.undeclared_sleeps}), 0);
  EXPECT_GT(recorder.close().dropped, 0);
  EXPECT_THAT(warnings.texts(), Contains(HasSubstr("they can deadlock")));
  EXPECT_EQ(seen_by_counter, 1);
  EXPECT_EQ(last.first, first.value_or(decltype(last){}).first);
  return last.second - first.value_or(decltype(last){}).second;
}

std::string pages_moved() {
  const std::string counts = contents("/proc/vmstat");
  const std::size_t from = counts.find("pgmigrate_success");
  return from == std::string::npos
             ? ""
             : counts.substr(from, counts.find('\n', counts.find("pgmigrate_fail")) - from);
}

/// Without PREEMPT_RT, compaction moves locked pages too, and a thread that meets one faults. A fault is
/// takt's if the kernel moved none, or if it comes every time.
void expect_lane_neither_allocates_nor_faults(Scheduler scheduler, Tracing tracing) {
  long faults = 0;
  for (int tries = 0; tries < 5; ++tries) {
    const std::string before = pages_moved();
    faults = exercise_lane(scheduler, tracing);
    if (faults == 0 || pages_moved() == before) break;
  }
  EXPECT_EQ(faults, 0);
}

TEST_P(OnThisMachine, RunningLaneNeitherAllocatesNorFaults) {
  expect_lane_neither_allocates_nor_faults(GetParam(), Tracing::off);
}

TEST_P(OnThisMachine, TracedLaneNeitherAllocatesNorFaults) {
  if (!is_installed("lttng-sessiond")) GTEST_SKIP() << "lttng-tools is not installed";
  expect_lane_neither_allocates_nor_faults(GetParam(), Tracing::on);
}

TEST_P(OnThisMachine, LaneTracedFromMidwayNeitherAllocatesNorFaults) {
  if (!is_installed("lttng-sessiond")) GTEST_SKIP() << "lttng-tools is not installed";
  expect_lane_neither_allocates_nor_faults(GetParam(), Tracing::midway);
}
#endif

TEST_P(OnThisMachine, NextRunStartsWhileTheKernelStillRemembersTheLast) {
  TaskSet slow = set_of({periodic("slow", 800ms, 1s)}, GetParam());
  slow.tasks[0].work = Work{200ms, 200ms};
  Executor last{slow};
  bind_stand_ins(last);
  last.run_for(1ms);
  Executor next{set_of({periodic("a", 100us, 1ms), periodic("b", 100us, 1ms)}, GetParam())};
  bind_stand_ins(next);
  next.on_start("a", [] { std::this_thread::sleep_for(400ms); });
  EXPECT_EQ(next.run_for(1ms).tasks[0].released, 1);
}

TEST_P(OnThisMachine, ForkedChildDoesNotKeepTheCore) {
  TaskSet set = set_of({periodic("a", 100us, 10ms)}, GetParam());
  if (GetParam() != Scheduler::global) set.platform.cores = diagnose().cores;
  Executor executor{set};
  executor.on("a", [] {});
  executor.start();
  const pid_t child = ::fork();
  if (child == 0) {
    ::sleep(60);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
    ::_exit(0);
  }
  executor.stop();

  EXPECT_NO_THROW(executor.run_for(1ms));
  ::kill(child, SIGKILL);
  ::waitpid(child, nullptr, 0);
}

TEST_P(OnThisMachine, ReportSaysWhetherTheKernelLacksPreemptRt) {
  Executor executor{set_of({periodic("a", 100us, 10ms)}, GetParam())};
  executor.on("a", [] {});
  const bool has_preempt_rt = contents("/proc/sys/kernel/version").find("PREEMPT_RT") != std::string::npos;
  EXPECT_THAT(executor.run_for(1ms).notes,
              Contains(HasSubstr("not PREEMPT_RT")).Times(has_preempt_rt ? 0 : 1));
}

TEST_P(OnThisMachine, MemoryIsLockedOnlyWhileItRunsAndOnlyIfAsked) {
  const auto is_locked = [] {
    return contents("/proc/self/status").find("VmLck:\t       0 kB") == std::string::npos;
  };
  for (const bool lock : {true, false}) {
    TaskSet set = set_of({periodic("a", 100us, 10ms)}, GetParam());
    set.platform.lock_memory = lock;
    Executor executor{set};
    executor.on("a", [] {});
    executor.start();
#ifndef TAKT_SANITIZED  // They turn mlockall into nothing.
    EXPECT_EQ(is_locked(), lock);
#endif
    executor.stop();
    EXPECT_FALSE(is_locked());
  }
}

INSTANTIATE_TEST_SUITE_P(Host, OnThisMachine,
                         testing::Values(Scheduler::deadline, Scheduler::fifo, Scheduler::global),
                         scheduler_name);

class UnderLoad : public OnThisMachine {};

TEST_P(UnderLoad, ArduCopterRunsBesideStressNg) {
  if (!is_installed("stress-ng")) GTEST_SKIP() << "stress-ng is not installed";
  Process stress{{"stress-ng", "--cpu", "2", "--switch", "1", "--timeout", "30", "--quiet"}};
  for (const Lanes lanes : {Lanes::per_task, Lanes::per_core}) {
    TaskSet set = sample("arducopter");
    set.platform.lanes = lanes;
    Executor executor{set};
    bind_stand_ins(executor);
    const Report report = executor.run_for(1s);
    EXPECT_EQ(report.scheduler, GetParam());
    expect_all_accounted_for(report);
    for (std::size_t i = 0; i < set.tasks.size(); ++i) {
      EXPECT_EQ(report.tasks[i].released, set.tasks[i].get_exact_period().count_releases_before(1s))
          << set.tasks[i].name;
    }
    EXPECT_GT(report.tasks[0].completed, 0);
  }
  stress.stop(SIGINT);
}

INSTANTIATE_TEST_SUITE_P(Host, UnderLoad, testing::Values(Scheduler::deadline), scheduler_name);

}  // namespace
}  // namespace takt::test
