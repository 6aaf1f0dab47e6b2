#include "run/lock_watch.hpp"

#include "locks/warnings.hpp"

namespace takt {

using namespace std::chrono_literals;

LockWatch::LockWatch(const Stage& stage)
    : stage_{stage}, warnings_before_{warnings::count()}, warned_at_(stage.plan().locks.size()) {
  for (NamedLock& lock : stage.program->locks) lock.reset();
}

std::string LockWatch::name_of(std::size_t holder) const {
  const TaskSet& set = stage_.set();
  if (holder == NamedLock::kOutsider) return "A thread outside the plan";
  return holder < set.tasks.size() ? set.tasks[holder].name : set.servers[holder - set.tasks.size()].name;
}

TimePoint LockWatch::look() {
  warnings::publish();
  const TimePoint now = Clock::now();
  for (const NamedLock& lock : stage_.program->locks) {
    const TimePoint taken = lock.taken_at.get();
    TimePoint& warned = warned_at_[lock.index];
    // Once for each section, and for one lock no more than once a second.
    if (now - taken <= patience_with(stage_.plan().locks[lock.index]) || warned > taken || now < warned + 1s)
      continue;
    warned = now;
    warnings::add("{} has held lock {} for {}, far longer than the plan allows, and still does.",
                  name_of(lock.holder.get()), lock.name, to_short_string(now - taken));
  }
  return warned_at_.empty() ? kNoTimeout : now + 10ms;
}

void LockWatch::add_to(Report& report) const {
  for (const NamedLock& lock : stage_.program->locks) {
    const LockReport& counts = report.locks.emplace_back(lock.read());
    if (counts.overlong > 0) {
      report.notes.push_back(
          fmt::format("Lock {} was held for longer than declared in {} of {} sections; {} used up to {} of "
                      "CPU time in one.",
                      lock.name, counts.overlong, counts.taken, name_of(lock.worst_holder.get()),
                      to_short_string(lock.worst_cpu.get())));
    }
    if (counts.undeclared == 0) continue;
    const std::size_t holder = lock.last_undeclared.get();
    report.notes.push_back(
        fmt::format("{} took lock {}, which the plan does not allow for. {}", name_of(holder), lock.name,
                    holder == NamedLock::kOutsider
                        ? "Post that work to a server that declares it."
                        : "Declare it under locks, with times if a job takes it more than once."));
  }
  for (const LockWarning& warning : warnings::since(warnings_before_)) {
    report.notes.push_back(warning.text);
    if (!warning.graph.empty()) report.deadlocks.push_back(warning.graph);
  }
}

}  // namespace takt
