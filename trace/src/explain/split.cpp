#include "explain/split.hpp"

#include <map>

namespace takt {
namespace {

using namespace std::chrono_literals;

Duration overlap(Duration from, Duration to, Duration other_from, Duration other_to) {
  return std::max(std::min(to, other_to) - std::max(from, other_from), 0ns);
}

/// Zero if it is unknown, or is itself too long.
Duration allowed_work(const Task& task) {
  return task.is_measured() || task.wcet >= task.relative_deadline() ? 0ns : task.wcet;
}

/// What the task's bound leaves for all who preempt it.
Duration allowed_to_others(const RecordedRun& run, std::size_t task) {
  const Task& declared = run.set.tasks[task];
  return std::max(run.plan.tasks[task].response.value_or(0ns) - allowed_work(declared) - declared.waits -
                      declared.gpu.value_or(GpuBudget{}).budget,
                  0ns);
}

class Splitter {
 public:
  Splitter(const RecordedRun& run, const RecordedJob& job, const CoreHistory& core)
      : run_{run},
        job_{job},
        core_{core},
        lane_{run.plan.tasks[job.task].lane},
        name_{run.name_of(job.task)} {}

  std::vector<Delay> split() && {
    split_wait_to_start();
    split_running();
    std::ranges::stable_sort(delays_, std::greater{}, &Delay::time);
    return std::move(delays_);
  }

 private:
  void split_wait_to_start() {
    const Duration ready = job_.release + job_.deferral;
    add(Cause::deferral, job_.deferral);
    Duration left = job_.start - ready;
    left -= add_blocking(ready, job_.start);
    left -= add_preemption(ready, job_.start, left);
    if (job_.debtor) return add(Cause::throttling, left, run_.name_of(run_.row_of(*job_.debtor)));
    add(Cause::late_wakeup, left);
  }

  /// CPU time is measured, and the rest is shared out among those who could have had the core.
  void split_running() {
    Duration left = job_.end - job_.start;
    left -= add_blocking(job_.start, job_.end);
    Duration own{};
    core_.since(job_.start, [&](const CoreHistory::Slice& slice) {
      if (slice.runner.lane == lane_) own += overlap(slice.from, slice.to, job_.start, job_.end);
    });
    own = std::clamp(job_.cpu.value_or(own), 0ns, std::max(left, 0ns));
    add(Cause::own_work, own, name_);
    left -= own;
    left -= add_gpu(std::max(left, 0ns));
    // Those who ran while it had no budget took nothing from it, so they get no more blame than the plan
    // allows.
    const Duration allowed = job_.was_throttled ? std::min(left, allowed_to_others(run_, job_.task)) : left;
    left -= add_preemption(job_.start, job_.end, allowed);
    // A job that wakes after its kernel deadline has to wait for the next period.
    const bool woke_too_late = run_.plan.scheduler != Scheduler::fifo &&
                               run_.plan.lanes[lane_].reservation.period > 0ns &&
                               job_.gpu.used > run_.plan.lanes[lane_].reservation.deadline;
    if (job_.was_throttled || woke_too_late) return add(Cause::throttling, left, name_);
    // Waiting for a lock is a sleep too.
    if (job_.slept && job_.waits.empty()) return add(Cause::sleep, left, name_);
    // A lane whose budget is refilled in the middle of a job comes back without an event.
    for (const CoreHistory::Runner& other : core_.under_way()) {
      if (other.lane == lane_ || other.due > job_.start || !outranks(other)) continue;
      const Duration taken = std::min(left, most_from(other.lane, job_.end - job_.start));
      add(Cause::preemption, taken, run_.name_of(other.row));
      left -= taken;
    }
    add(Cause::unaccounted, left);
  }

  Duration add_gpu(Duration most) {
    const Duration used = std::min(job_.gpu.used, most);
    const Duration postponed = std::min(job_.gpu.postponed, most - used);
    const Duration blocked = std::min(job_.gpu.blocked, most - used - postponed);
    add(Cause::gpu_work, used, name_);
    add(Cause::throttling, postponed, name_);
    add(Cause::blocking, blocked, "another client", "the GPU");
    return used + postponed + blocked;
  }

  Duration add_blocking(Duration from, Duration to) {
    Duration total{};
    for (const LockWait& wait : job_.waits) {
      add(Cause::blocking, overlap(wait.from, wait.to, from, to), wait.holder, wait.lock);
      total += overlap(wait.from, wait.to, from, to);
    }
    return total;
  }

  /// Returns how much of `most` that explains.
  Duration add_preemption(Duration from, Duration to, Duration most) {
    std::map<std::size_t, Duration> by_row;
    Duration total{};
    core_.since(from, [&](const CoreHistory::Slice& slice) {
      const CoreHistory::Runner& other = slice.runner;
      if (other.lane == lane_ ? slice.from >= job_.start : !outranks(other)) return;
      Duration time = overlap(slice.from, slice.to, from, to);
      for (const LockWait& wait : job_.waits)
        time -= overlap(wait.from, wait.to, std::max(slice.from, from), std::min(slice.to, to));
      Duration& sum = by_row[other.row];
      if (other.lane != lane_) time = std::min(time, most_from(other.lane, to - from) - sum);
      sum += time;
      total += time;
    });
    Duration added{};
    for (const auto& [row, time] : by_row) {
      const double share =
          total > most ? static_cast<double>(most.count()) / static_cast<double>(total.count()) : 1;
      const Duration part = std::chrono::duration_cast<Duration>(time * std::max(share, 0.0));
      add(row == job_.task ? Cause::own_work : Cause::preemption, part, run_.name_of(row));
      added += part;
    }
    return added;
  }

  [[nodiscard]] bool outranks(const CoreHistory::Runner& other) const {
    const Lane& own = run_.plan.lanes[lane_];
    const Lane& theirs = run_.plan.lanes[other.lane];
    if (own.reservation.period == 0ns) return true;
    if (theirs.reservation.period == 0ns) return false;
    if (run_.plan.scheduler == Scheduler::fifo) return theirs.priority >= own.priority;
    // A shared lane's kernel deadline is not that of its jobs.
    return own.tasks.size() > 1 || theirs.tasks.size() > 1 ||
           other.due <= job_.release + job_.deferral + run_.set.tasks[job_.task].relative_deadline();
  }

  /// What a lane's reservation lets it take within a time.
  [[nodiscard]] Duration most_from(std::size_t lane, Duration time) const {
    const auto& [runtime, deadline, period] = run_.plan.lanes[lane].reservation;
    return period > 0ns && runtime < period ? runtime * (time / period + 2) : kNever;
  }

  void add(Cause cause, Duration time, const std::string& culprit = "", const std::string& lock = "") {
    if (time <= 0ns) return;
    const auto same = std::ranges::find_if(delays_, [&](const Delay& delay) {
      return delay.cause == cause && delay.culprit == culprit && delay.lock == lock;
    });
    if (same == delays_.end()) {
      delays_.push_back({cause, culprit, lock, time});
    } else {
      same->time += time;
    }
  }

  const RecordedRun& run_;
  const RecordedJob& job_;
  const CoreHistory& core_;
  std::size_t lane_;
  std::string name_;
  std::vector<Delay> delays_;
};

}  // namespace

std::vector<Delay> split_response(const RecordedRun& run, const RecordedJob& job, const CoreHistory& core) {
  return Splitter{run, job, core}.split();
}

const Delay& chief_of(const RecordedRun& run, std::size_t task, const std::vector<Delay>& delays) {
  const Task& declared = run.set.tasks[task];
  const Duration wcet = allowed_work(declared);
  const Duration gpu_budget = declared.gpu.value_or(GpuBudget{}).budget;
  const Duration others = allowed_to_others(run, task);
  // All preemptors count together against what the bound allows, and the one that took most is named.
  Duration preempted{};
  for (const Delay& delay : delays) preempted += delay.cause == Cause::preemption ? delay.time : 0ns;
  return *std::ranges::max_element(delays, {}, [&](const Delay& delay) {
    if (delay.cause == Cause::own_work) return delay.time - wcet;
    if (delay.cause == Cause::gpu_work) return delay.time - gpu_budget;
    if (delay.cause == Cause::sleep) return delay.time - declared.waits;
    return delay.cause == Cause::preemption ? preempted - others : delay.time;
  });
}

}  // namespace takt
