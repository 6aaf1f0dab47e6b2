#pragma once

#include "support/common.hpp"

/// For the one-CPU guest, whose virtual time is a nanosecond an instruction.
namespace takt::test {

/// Computes for `length` by counting. Unlike a stand-in, it is not shortened by the interrupts that it is
/// charged for, and it never makes the kernel look at its budget.
void compute(Duration length);

/// The same, but gives up when the run ends.
void compute(Duration length, Job& job);

/// Delays the calling thread's next timed wake-up, as a slow machine would.
void delay_next_wakeup(Duration delay);

/// Binds to each task a job that computes for exactly its wcet, or its `work` if it has one.
void bind_counted_jobs(Executor& executor);

Report run_counted(const TaskSet& set, Duration duration);

void expect_within_bounds(const Report& report, const Plan& plan);

}  // namespace takt::test
