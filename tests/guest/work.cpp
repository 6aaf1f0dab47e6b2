#include "guest/work.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "linux/futex.hpp"

namespace {
thread_local takt::Duration next_wakeup_delay{};
}

// The linker sends the library's raw system calls here.
extern "C" long __real_syscall(long number, ...);
extern "C" long __wrap_syscall(long number, long a, long b, long c, const timespec* timeout, long e, long f) {
  using namespace std::chrono_literals;
  if (number != SYS_futex || static_cast<int>(b) != FUTEX_WAIT_BITSET_PRIVATE || timeout == nullptr ||
      next_wakeup_delay == 0ns) {
    return __real_syscall(number, a, b, c, timeout, e, f);
  }
  const takt::TimePoint planned{timeout->tv_sec * 1s + timeout->tv_nsec * 1ns};
  const timespec later = takt::to_timespec(planned + std::exchange(next_wakeup_delay, 0ns));
  return __real_syscall(number, a, b, c, &later, e, f);
}

namespace takt::test {

void compute(Duration length) {
  // 248 no-ops, a decrement and a jump.
  if (std::int64_t rounds = length / 250ns; rounds > 0) {
    asm volatile("1:\n.rept 248\nnop\n.endr\ndec %0\njnz 1b" : "+r"(rounds));
  }
}

void compute(Duration length, Job& job) {
  for (; length > 20ms && !job.cancelled(); length -= 20ms) compute(20ms);
  if (length <= 20ms) compute(length);
}

void delay_next_wakeup(Duration delay) { next_wakeup_delay = delay; }

void bind_counted_jobs(Executor& executor) {
  for (const Task& task : executor.tasks().tasks) {
    executor.on(task.name,
                [length = task.work ? task.work->most : task.wcet](Job& job) { compute(length, job); });
  }
}

Report run_counted(const TaskSet& set, Duration duration) {
  Executor executor{set};
  bind_counted_jobs(executor);
  return executor.run_for(duration);
}

void expect_within_bounds(const Report& report, const Plan& plan) {
  for (std::size_t i = 0; i < report.tasks.size(); ++i) {
    const TaskReport& task = report.tasks[i];
    EXPECT_EQ(task.completed, task.released) << task.name;
    EXPECT_EQ(task.missed + task.overruns + task.undeclared_sleeps, 0) << task.name;
    EXPECT_LE(task.response.max, plan.tasks[i].response) << task.name;
  }
  EXPECT_THAT(report.notes, IsEmpty());
}

}  // namespace takt::test
