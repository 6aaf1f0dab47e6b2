#include "simulator/simulated_kernel.hpp"

#include "draw.hpp"

namespace takt {
namespace {

/// Keys are ranks with the order of arrival in their low part. Ordinary threads come after all others.
constexpr Duration kRankStep{Duration::rep{1} << 44};
constexpr Duration kOrdinary = kNever / 2;

Duration earliest_wakeup(const World& world) {
  Duration lead{};
  for (const Lane& lane : world.plan.lanes) lead = std::max(lead, lane.lead);
  return -lead - 1ns;
}

/// Each beat is also charged to the lane that it preempts. That is spread evenly over a job.
Share beat_share(const Reservation& watchdog, const Rules& rules) {
  if (watchdog.period == 0ns) return 0;
  return share(rules.preemption(), rules.between_beats(watchdog));
}

Duration longest_deadline(const World& world, const Lane& lane) {
  Duration deadline{};
  for (const std::size_t task : lane.tasks)
    deadline = std::max(deadline, world.set.tasks[task].relative_deadline());
  return deadline;
}

Duration shortest_period(const World& world, const Lane& lane) {
  Duration period = lane.server ? world.set.servers[*lane.server].period : kNever;
  for (const std::size_t task : lane.tasks) period = std::min(period, world.set.tasks[task].period);
  return period;
}

}  // namespace

SimulatedKernel::SimulatedKernel(World& world, const std::vector<std::size_t>& lanes, std::size_t cores,
                                 const Reservation& watchdog)
    : world_{world},
      cores_{cores},
      now_{earliest_wakeup(world)},
      supply_{watchdog, now_ - draw(watchdog.period, world.options.seed, 0, lanes.front())},
      supplied_{supply_.until(now_)},
      interrupt_{world.rules.interrupt()},
      beat_share_{beat_share(watchdog, world.rules)},
      timers_{2 * lanes.size()},
      ready_{lanes.size()} {
  threads_.reserve(lanes.size());
  running_.reserve(cores);
  for (const std::size_t index : lanes) {
    const Lane& lane = world.plan.lanes[index];
    const Class policy = class_of(lane);
    threads_.push_back(
        {.lane = SimulatedLane{world, lane},
         .index = index,
         .policy = policy,
         .reservation = KernelReservation{lane.reservation},
         .budget = {lane.reservation, watchdog.period + lane.longest_hold},
         .rank = policy == Class::fifo ? kRankStep * (100 - lane.priority) : shortest_period(world, lane),
         .patience = longest_deadline(world, lane)});
    if (!lane.server) continue;
    Thread& thread = threads_.back();
    thread.server = std::make_unique<SimulatedServer>(world, lane, *lane.server);
    if (policy != Class::fifo) continue;
    thread.credit =
        thread.refills
            .emplace(lane.reservation.runtime, lane.reservation.period, watchdog.period + lane.longest_hold)
            .credit();
    await_refill(thread);
  }
  for (Thread& thread : threads_) take_step(thread);
}

SimulatedKernel::Class SimulatedKernel::class_of(const Lane& lane) const {
  const Policy policy = world_.options.policy;
  if (policy == Policy::rate_monotonic) return Class::rate_monotonic;
  if (policy == Policy::first_come) return Class::first_come;
  if (policy == Policy::round_robin || lane.kind == Lane::Kind::unreserved) return Class::sliced;
  if (world_.plan.ideal && !lane.server) return Class::job_deadline;
  return world_.plan.scheduler == Scheduler::fifo ? Class::fifo : Class::deadline;
}

bool SimulatedKernel::advance(Duration limit) {
  const Duration next = next_event();
  if (next == kNever) return false;
  if (next > world_.end) limit = std::min(limit, last_deadline());
  advance_to(std::max(std::min(next, limit), now_));
  if (next > limit) return false;
  std::erase_if(running_, [&](Thread* thread) { return thread->event <= now_ && !attend(*thread); });
  while (timers_.top().time <= now_) {
    const std::size_t id = timers_.pop().id;
    if (id < threads_.size()) {
      on_timer(threads_[id]);
    } else {
      on_refill(threads_[id - threads_.size()]);
    }
  }
  choose();
  for (Thread* thread : running_) foresee(*thread);
  return true;
}

void SimulatedKernel::rouse(std::size_t lane, Duration now, bool for_gpu) {
  const auto thread = std::ranges::lower_bound(threads_, lane, {}, &Thread::index);
  if (thread == threads_.end() || thread->index != lane) return;
  if (thread->spins && !for_gpu) thread->event = thread->spin_to = std::min(thread->spin_to, now);
  if (thread->is_blocked && !for_gpu) unblock(*thread, now);
  Duration& until = for_gpu ? thread->awaits_until : thread->idle_until;
  if (until <= now) return;
  timers_.erase(id_of(*thread));
  until = now;
  sleep(*thread, now);
}

void SimulatedKernel::cut_off() {
  for (Thread& thread : threads_) {
    thread.lane.cut_off(scale(thread.left, kWhole, kWhole + beat_share_));
    if (thread.server) thread.server->cut_off();
  }
}

/// After this, whatever still runs has missed.
Duration SimulatedKernel::last_deadline() const {
  Duration last = std::max(now_, world_.end);
  for (const Thread& thread : threads_) last = std::max(last, world_.end + thread.patience);
  return last;
}

void SimulatedKernel::advance_to(Duration time) {
  const Duration supplied = supply_.until(time);
  const Duration used = supplied - supplied_;
  for (Thread* thread : running_) {
    thread->left -= used;
    thread->credit -= used;
    thread->used += used;
    thread->reservation.charge(used);
    if (thread->server) thread->server->ran(now_, time, used);
    if (world_.options.timeline != nullptr) thread->lane.ran(now_, time);
  }
  now_ = time;
  supplied_ = supplied;
}

void SimulatedKernel::on_timer(Thread& thread) {
  if (running_.size() == cores_) running_.front()->left += interrupt_;
  if (std::exchange(thread.throttled, false)) {
    thread.reservation.replenish(now_);
  } else {
    if (thread.retry) {
      thread.left = world_.rules.overhead;
    } else {
      thread.lane.woke();
      if (thread.server) thread.server->woke(now_);
    }
    const bool was_idle = std::exchange(thread.idle_until, -kNever) != -kNever;
    if (thread.policy == Class::fifo && thread.lane.listens() && was_idle)
      grant(thread, thread.lane.first_due(now_));
    if (thread.server && !thread.retry) end_absence(thread);
    if (thread.policy == Class::deadline && !thread.demoted && !thread.reservation.wake(now_)) {
      thread.throttled = true;
      timers_.push({thread.reservation.next_period(), id_of(thread)});
      return;
    }
  }
  make_ready(thread);
}

void SimulatedKernel::grant(Thread& thread, Duration wake) {
  thread.credit = thread.budget.grant(std::exchange(thread.used, 0ns), wake);
  thread.demoted = thread.credit <= 0ns;
}

void SimulatedKernel::demote(Thread& thread) {
  thread.demoted = true;
  if (thread.refills) thread.refills->charge(thread.used);
}

void SimulatedKernel::await_refill(Thread& thread) {
  if (!thread.refills || thread.refills->next_refill() >= world_.end) return;
  timers_.push({supply_.next_multiple(supply_.period(), thread.refills->next_refill()),
                threads_.size() + id_of(thread)});
}

/// The watchdog gives a server under `fifo` its budget, and its priority back.
void SimulatedKernel::on_refill(Thread& thread) {
  if (!thread.refills) return;
  if (!thread.demoted) thread.refills->charge(thread.used);
  thread.used = 0ns;
  thread.refills->refill(now_);
  await_refill(thread);
  if (thread.demoted && thread.refills->credit() <= 0ns) return;
  thread.credit = thread.refills->credit();
  if (!std::exchange(thread.demoted, false)) return;
  if (ready_.erase(id_of(thread)) || std::erase(running_, &thread) > 0) make_ready(thread);
}

bool SimulatedKernel::has_job_under_way() const {
  return std::ranges::any_of(threads_, [&](const Thread& thread) {
    return !thread.server && thread.policy != Class::sliced && thread.patience > 0ns &&
           thread.idle_until <= now_;
  });
}

/// A running thread's step or budget has ended. Returns whether it goes on running.
bool SimulatedKernel::attend(Thread& thread) {
  const bool step_done = thread.spins ? thread.spin_to <= now_ : thread.left <= 0ns;
  if (step_done && !take_step(thread)) return false;
  if (thread.caught > now_ || (thread.held != 0 && thread.policy == Class::fifo)) return true;
  if (thread.policy == Class::fifo && !thread.demoted) demote(thread);
  if (put_back(thread)) make_ready(thread);
  return false;
}

/// Returns whether the thread keeps the CPU.
bool SimulatedKernel::take_step(Thread& thread) {
  const std::optional<Step> retry = std::exchange(thread.retry, std::nullopt);
  const Step step = retry           ? *retry
                    : thread.server ? thread.server->step(now_, has_job_under_way())
                                    : thread.lane.step(now_);
  const Step::Kind kind = step.kind;
  const Duration time = step.time;
  thread.spins = kind == Step::Kind::spin;
  thread.spin_to = time;
  thread.left = kind == Step::Kind::compute ? time + portion(beat_share_, time) : 0ns;
  switch (kind) {
    case Step::Kind::compute:
    case Step::Kind::spin:
      return true;
    case Step::Kind::next_job:
      if (thread.policy != Class::job_deadline && thread.policy != Class::first_come) return true;
      make_ready(thread);
      break;
    case Step::Kind::idle:
      if (thread.policy == Class::fifo && !thread.server)
        grant(thread, thread.lane.listens() ? std::max(thread.lane.earliest_release(), now_) : time);
      thread.idle_until = time;
      end_absence(thread);
      [[fallthrough]];
    case Step::Kind::nap:
      sleep(thread, time);
      break;
    case Step::Kind::await:
      sleep(thread, thread.awaits_until = time);
      break;
    case Step::Kind::exit:
      thread.patience = 0ns;
      break;
    case Step::Kind::gate:
    case Step::Kind::lock:
    case Step::Kind::unlock:
      return take_lock_step(thread, step);
  }
  return false;
}

void SimulatedKernel::sleep(Thread& thread, Duration until) {
  const SimulationOptions& options = world_.options;
  // Timers that expire together on a core share an interrupt, and so its delay.
  const Duration delay = options.wake_delay
                             ? options.wake_delay(thread.index, until)
                             : draw(world_.rules.latency, ~options.seed, threads_.front().index,
                                    static_cast<std::uint64_t>(until.count()));
  timers_.push({until + delay, id_of(thread)});
}

void SimulatedKernel::make_ready(Thread& thread) {
  set_key(thread);
  ready_.push({thread.key, id_of(thread)});
}

void SimulatedKernel::set_key(Thread& thread) {
  arrivals_ += 1ns;
  const bool keeps_priority = thread.policy == Class::fifo && thread.held != 0;
  switch (thread.demoted && !keeps_priority ? Class::sliced : thread.policy) {
    case Class::deadline:
      thread.key = thread.reservation.deadline();
      break;
    case Class::fifo:
      thread.key = thread.rank + arrivals_;
      break;
    case Class::sliced:
      thread.key = thread.held != 0 ? kOrdinary - 1ns : kOrdinary + arrivals_;
      thread.credit = world_.options.policy == Policy::round_robin ? world_.options.quantum : kTick;
      break;
    case Class::rate_monotonic:
      thread.key = thread.rank;
      break;
    case Class::job_deadline:
    case Class::first_come: {
      const detail::Ticket job = thread.lane.front(now_).value_or(detail::Ticket{.release = now_});
      thread.key = (thread.policy == Class::first_come ? job.release : job.deadline) + job.deferral;
      break;
    }
  }
  thread.key = std::min(thread.key, thread.inherited);
}

/// The kernel checks the budget of each thread that leaves the CPU. Returns whether it is still ready.
bool SimulatedKernel::put_back(Thread& thread) {
  if (thread.policy != Class::deadline || thread.demoted || thread.reservation.runtime() > 0ns) return true;
  const Lane& lane = lane_of(thread);
  if (lane.server && lane.absence > 0ns && world_.set.servers[*lane.server].reclaim) {
    make_absent(thread);
    make_ready(thread);
    return false;
  }
  thread.throttled = true;
  timers_.push({std::max(thread.reservation.next_period(), now_), id_of(thread)});
  return false;
}

void SimulatedKernel::choose() {
  while (!ready_.empty()) {
    if (running_.size() == cores_) {
      const auto last = std::ranges::max_element(running_, {}, &Thread::key);
      Thread& loser = **last;
      if (ready_.top().time >= loser.key || loser.policy == Class::first_come) return;
      running_.erase(last);
      loser.left += world_.rules.preemption() - interrupt_;
      if (put_back(loser)) ready_.push({loser.key, id_of(loser)});
    }
    Thread& thread = threads_[ready_.pop().id];
    if (thread.policy == Class::fifo && !thread.demoted && thread.credit <= 0ns && thread.caught <= now_ &&
        thread.held == 0) {
      demote(thread);  // The watchdog has looked at it while it was preempted.
      make_ready(thread);
    } else if (thread.spins || thread.left > 0ns || take_step(thread)) {
      running_.push_back(&thread);
    }
  }
}

void SimulatedKernel::foresee(Thread& thread) const {
  thread.caught = time_caught(thread);
  const Duration done = thread.spins ? thread.spin_to : supply_.time_of(supplied_ + thread.left);
  thread.event = std::max(std::min(done, thread.caught), now_);
}

Duration SimulatedKernel::time_caught(const Thread& thread) const {
  const bool sliced = thread.demoted || thread.policy == Class::sliced;
  if (thread.held != 0 && (sliced || thread.policy == Class::fifo)) return kNever;
  if (!sliced && thread.policy != Class::deadline && thread.policy != Class::fifo) return kNever;
  const Duration budget =
      thread.policy == Class::deadline && !sliced ? thread.reservation.runtime() : thread.credit;
  if (!thread.spins && budget > thread.left) return kNever;

  const Duration spent = std::max(supply_.time_of(supplied_ + std::max(budget, 0ns)), now_);
  if (sliced) return spent;
  const bool is_exact = thread.server && thread.policy == Class::deadline && world_.options.hrtick &&
                        !world_.options.servers_overshoot;
  if (supply_.has_watchdog() && !is_exact) {
    // A pinned metronome works by preempting, for which it needs the earlier deadline.
    const Duration beat = supply_.next_multiple(supply_.period(), spent);
    if (world_.plan.scheduler != Scheduler::deadline || beat + supply_.cost() < thread.key) return beat;
  }
  return world_.options.hrtick ? spent : supply_.next_multiple(kTick, spent);
}

}  // namespace takt
