#include "run/section_keeper.hpp"

#include "linux/scheduling.hpp"
#include "observe/tracepoints.hpp"
#include "run/lane_thread.hpp"

namespace takt {

SectionKeeper::SectionKeeper(Stage& stage, LaneThread& thread, const Lane& planned)
    : LockUser{stage.id, static_cast<std::size_t>(&planned - stage.plan().lanes.data())},
      stage_{stage},
      thread_{thread},
      lane_{planned},
      gate_{stage.gates.at(planned.core)},
      visits_(stage.plan().locks.size()) {
  const TaskSet& set = stage.set();
  std::vector<std::string> names;
  for (const LockPlan& lock : stage.plan().locks) names.push_back(lock.name);
  for (const std::size_t index : planned.tasks) {
    const Task& task = set.tasks[index];
    owners_.push_back({index, task.name, task.relative_deadline(), lock_uses(task.locks, names)});
  }
  if (!planned.server) return;
  const ServerSpec& server = set.servers[*planned.server];
  owners_.push_back(
      {set.tasks.size() + *planned.server, server.name, kNever / 2, lock_uses(server.locks, names)});
}

bool SectionKeeper::knows(const NamedLock& lock) const noexcept {
  return lock.index < visits_.size() && &stage_.program->locks[lock.index] == &lock;
}

const LockUse* SectionKeeper::declared(const NamedLock& lock) const noexcept {
  const std::vector<LockUse>& uses = owners_[slot_].uses;
  const auto use = std::ranges::find(uses, lock.index, &LockUse::lock);
  return use == uses.end() ? nullptr : &*use;
}

bool SectionKeeper::pass_gate(TimePoint limit) noexcept {
  const TimePoint began = Clock::now();
  for (TimePoint now = began; const auto lock = gate_.find_closed(lane_.gate & ~closed_, now);) {
    if (now >= limit) return false;
    const TracedWait traced{stage_.program->locks[*lock].mutex, true};
    gate_.wait(*lock, limit);
    thread_.note_sleep();
    now = Clock::now();
    stage_.program->locks[*lock].note_wait(now - began);
  }
  return true;
}

bool SectionKeeper::approach(NamedLock& lock, TimePoint limit) noexcept {
  cpu_ = kNever;
  if ((lane_.locks & lock_bit(lock.index)) == 0) return true;
  if (closed_ != 0) {
    closed_ |= gate_.close(lock.index) ? lock_bit(lock.index) : 0;
  } else if (!close_outermost(lock.index, limit)) {
    return false;
  }
  if (stage_.plan().locks[lock.index].spans_cores) await_turn(lock, limit);
  if (!lock.is_free()) cpu_ = kNever;
  return true;
}

/// A neighbour that has overrun is past the gate, and would preempt the section each time that its budget is
/// refilled. It is cleared away before the gate closes, and again if one got there meanwhile.
bool SectionKeeper::close_outermost(std::size_t lock, TimePoint limit) noexcept {
  Duration cpu = cpu_time();
  if (!thread_.secure_budget(cpu, limit)) return false;
  for (bool waited = false;; waited = true) {
    if (is_gate_closed()) {
      if (!pass_gate(limit)) return false;
      waited = true;
    }
    if (thread_.clear_the_way()) continue;
    if (waited) cpu = cpu_time();
    thread_.standing().enter_section(cpu + lane_.longest_hold);
    if (!gate_.close(lock)) {
      thread_.standing().leave_section();
      return true;
    }
    if (!thread_.is_way_blocked()) break;
    gate_.open(lock);
    thread_.standing().leave_section();
  }
  closed_ = lock_bit(lock);
  cpu_ = cpu;
  return true;
}

/// Once a holder has overstayed, it sleeps for the mutex instead.
void SectionKeeper::await_turn(NamedLock& lock, TimePoint limit) noexcept {
  Turns& turns = stage_.turns[lock.index];
  const int core = lane_.core.value_or(0);
  turns.ask(core);
  visits_[lock.index].has_asked = true;
  limit = std::min(limit, Clock::now() + lane_.longest_hold);
  if (turns.is_first(core) && lock.is_free()) return;
  const TracedWait traced{lock.mutex, false};
  cpu_ = kNever;
  while (!turns.is_first(core) || !lock.is_free()) {
    if (Clock::now() >= limit) return withdraw(lock);
    relax();
  }
}

void SectionKeeper::withdraw(const NamedLock& lock) noexcept {
  if (std::exchange(visits_[lock.index].has_asked, false))
    stage_.turns[lock.index].withdraw(lane_.core.value_or(0));
}

void SectionKeeper::begin(NamedLock& lock) noexcept {
  withdraw(lock);
  Visit& visit = visits_[lock.index];
  visit.cpu = cpu_ != kNever ? cpu_ : cpu_time();
  visit.times = std::exchange(visit.job, job_) == job_ ? visit.times + 1 : 1;
  lock.holder.set(owners_[slot_].index);
  // How often it is taken matters only where each time may mean a wait.
  const LockUse* use = declared(lock);
  const bool counts = !lane_.server && stage_.plan().locks[lock.index].spans_cores;
  if (use == nullptr || (counts && visit.times > use->times)) lock.note_undeclared();
}

void SectionKeeper::end(NamedLock& lock) noexcept {
  const LockUse* use = declared(lock);
  const Duration held = lock.section_cpu;
  const Duration allowed = use != nullptr ? use->longest + lane_.section_allowance : kNever;
  if (held <= allowed && (held <= kShortJob || !TAKT_IS_TRACED(lock_release))) return;
  const Duration used = lock.section_cpu = cpu_time() - visits_[lock.index].cpu;
  // A holder that sleeps uses no CPU time, and keeps the others waiting all the same.
  if (held <= allowed || (used <= allowed && held <= patience_with(stage_.plan().locks[lock.index]))) return;
  lock.overlong.add(1);
  if (used >= lock.worst_cpu.get()) lock.worst_holder.set(owners_[slot_].index);
  lock.worst_cpu.raise(used);
}

void SectionKeeper::leave(NamedLock& lock) noexcept {
  withdraw(lock);
  if ((closed_ & lock_bit(lock.index)) == 0) return;
  closed_ &= ~lock_bit(lock.index);
  gate_.open(lock.index);
  if (closed_ != 0) return;
  thread_.standing().leave_section();
  thread_.after_section();
}

}  // namespace takt
