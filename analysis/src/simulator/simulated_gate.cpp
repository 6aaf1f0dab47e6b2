// The simulated kernel's locks: the gate, inheritance, and what lanes that are out of budget do about them.

#include <bit>

#include "simulator/simulated_kernel.hpp"

namespace takt {

std::uint64_t SimulatedKernel::in_the_way(const Thread& thread) const {
  return held_ & ~thread.held & lane_of(thread).gate;
}

bool SimulatedKernel::take_lock_step(Thread& thread, const Step& step) {
  if (step.kind == Step::Kind::unlock) return unlock(thread, step.lock);
  const bool has_gate = world_.options.policy == Policy::edf;
  if (has_gate && thread.held == 0 && !pass_gate(thread, step)) return false;
  if (step.kind == Step::Kind::gate) return true;

  const bool closes_gate = has_gate && (lane_of(thread).locks & lock_bit(step.lock)) != 0;
  if (closes_gate && !close_gate(thread, step)) return false;
  if (world_.locks.request(step.lock, thread.index, now_)) {
    end_wait(thread);
    return true;
  }
  wait_for(thread, step, step.lock);
  thread.is_blocked = !closes_gate;
  thread.spins = closes_gate;
  thread.spin_to = kNever;
  return closes_gate;
}

bool SimulatedKernel::pass_gate(Thread& thread, const Step& step) {
  const std::uint64_t closed = in_the_way(thread);
  if (closed == 0) {
    if (step.kind == Step::Kind::gate) end_wait(thread);
    return true;
  }
  wait_for(thread, step, static_cast<std::size_t>(std::countr_zero(closed)));
  thread.is_blocked = true;
  // The kernel has no inheritance between reservations.
  if (world_.plan.scheduler != Scheduler::fifo && !world_.plan.ideal) return false;
  for (Thread& holder : threads_) {
    if ((holder.held & closed) == 0) continue;
    holder.inherited = std::min(holder.inherited, thread.key);
    rekey(holder);
  }
  return false;
}

bool SimulatedKernel::close_gate(Thread& thread, const Step& step) {
  const Lane& lane = lane_of(thread);
  if (thread.held == 0 && thread.policy == Class::deadline && !thread.demoted) {
    const Duration needed = lane.longest_hold;
    if (thread.server ? needed > lane.reservation.runtime : step.has_overrun) {
      make_absent(thread);
      wait_for(thread, step, step.lock);
      make_ready(thread);
      return false;
    }
    if (thread.server && thread.reservation.runtime() < needed) {
      thread.reservation.charge(std::max(thread.reservation.runtime(), 0ns));
      wait_for(thread, step, step.lock);
      thread.throttled = true;
      timers_.push({std::max(thread.reservation.next_period(), now_), id_of(thread)});
      return false;
    }
  }
  for (Thread& other : threads_) {
    if (thread.held != 0 || !other.throttled || !lane_of(other).is_tame || !other.lane.is_in_job()) continue;
    timers_.erase(id_of(other));
    other.throttled = false;
    make_absent(other);
    make_ready(other);
  }
  held_ |= lock_bit(step.lock);
  thread.held |= lock_bit(step.lock);
  if (thread.demoted || thread.policy == Class::sliced) set_key(thread);
  return true;
}

bool SimulatedKernel::unlock(Thread& thread, std::size_t lock) {
  if (const auto next = world_.locks.release(lock, now_)) world_.roused.push_back(*next);
  if ((thread.held & lock_bit(lock)) == 0) return true;
  held_ &= ~lock_bit(lock);
  thread.held &= ~lock_bit(lock);
  const Duration inherited = std::exchange(thread.inherited, kNever);
  for (Thread& other : threads_) {
    if (!other.is_blocked) continue;
    if ((in_the_way(other) & thread.held) == 0) {
      if ((lane_of(other).gate & lock_bit(lock)) != 0) unblock(other, now_);
    } else if (inherited != kNever) {
      thread.inherited = std::min(thread.inherited, other.key);
    }
  }
  if (thread.held == 0 && thread.policy == Class::fifo && !thread.demoted && thread.credit <= 0ns)
    demote(thread);
  if (inherited != kNever || thread.demoted || thread.policy == Class::sliced) set_key(thread);
  // It keeps its place among those of its priority.
  if (thread.policy == Class::fifo && !thread.demoted) thread.key = std::min(thread.rank, thread.inherited);

  const Lane& lane = lane_of(thread);
  const bool owes_time = lane.server && thread.policy == Class::deadline && thread.demoted &&
                         thread.held == 0 && !world_.set.servers[*lane.server].reclaim;
  if (owes_time) sleep(thread, std::max(thread.may_return, now_));
  return !owes_time;
}

void SimulatedKernel::wait_for(Thread& thread, const Step& step, std::size_t lock) {
  thread.retry = step;
  thread.waits_from = std::min(thread.waits_from, now_);
  thread.waits_for = lock;
}

void SimulatedKernel::end_wait(Thread& thread) {
  if (thread.waits_from != kNever)
    world_.locks.note_wait(thread.waits_for, now_ - std::exchange(thread.waits_from, kNever));
}

void SimulatedKernel::unblock(Thread& thread, Duration now) {
  thread.is_blocked = false;
  timers_.push({now, id_of(thread)});
}

void SimulatedKernel::make_absent(Thread& thread) {
  thread.demoted = true;
  thread.may_return = now_ + lane_of(thread).absence;
}

void SimulatedKernel::end_absence(Thread& thread) const {
  if (thread.policy != Class::deadline || !thread.demoted || now_ < thread.may_return) return;
  thread.demoted = false;
  thread.reservation = KernelReservation{lane_of(thread).reservation};
  thread.lane.trust();
}

void SimulatedKernel::rekey(Thread& thread) {
  thread.key = std::min(thread.key, thread.inherited);
  if (ready_.erase(id_of(thread))) ready_.push({thread.key, id_of(thread)});
}

}  // namespace takt
