#include "simulator/simulated_lane.hpp"

#include <utility>

#include "draw.hpp"

namespace takt {
namespace {

Lane under_policy(Lane lane, Policy policy) {
  if (policy != Policy::edf) lane.rest = 0ns;
  return lane;
}

}  // namespace

SimulatedLane::SimulatedLane(World& world, const Lane& lane)
    : world_{world},
      lead_{lane.lead},
      reclaimed_{lane.reclaimed},
      queue_{world.set, under_policy(lane, world.options.policy), world.ledgers, world.mailboxes},
      has_gate_{lane.gate != 0},
      is_tame_{lane.is_tame} {
  for (std::size_t slot = 0; slot < lane.tasks.size(); ++slot) {
    const std::size_t task = lane.tasks[slot];
    is_fed_ = is_fed_ || world.is_fed[task];
    if (const Task& declared = world.set.tasks[task]; !declared.locks.empty() || declared.gpu) {
      lock_steps_.resize(lane.tasks.size());
      lock_steps_[slot] =
          lock_steps(declared.locks, world.locks.names(), declared.is_measured() ? kNever : declared.wcet);
    }
    if (!world.set.tasks[task].is_event() || world.is_fed[task]) continue;
    sources_.push_back({slot, task});
    sources_.back().next = event_time(sources_.back());
  }
}

Duration SimulatedLane::event_time(const Source& source) const {
  if (world_.options.event_time) return world_.options.event_time(source.task, source.index);
  const Task& task = world_.set.tasks[source.task];
  return task.offset + task.get_exact_period().get_release_time(static_cast<std::int64_t>(source.index)) +
         draw(task.jitter, ~world_.options.seed, kMostTasks + source.task, source.index);
}

void SimulatedLane::listen(Duration now) {
  for (Source& source : sources_) {
    while (source.next <= now) {
      world_.mailboxes[source.task].post(TimePoint{source.next});
      ++source.index;
      source.next = event_time(source);
    }
  }
  queue_.collect(now);
  while (const auto task = queue_.expire(now)) {
    if (world_.set.tasks[*task].on_miss == OnMiss::stop) stop_at(world_.ledgers[*task].last_timeout.get());
  }
}

/// The next event that would wake it, or timeout.
Duration SimulatedLane::next_news() const {
  Duration next = queue_.next_timeout();
  for (const Source& source : sources_) {
    if (queue_.awaits_event(source.slot)) next = std::min(next, source.next);
  }
  return next;
}

void SimulatedLane::stop_at(Duration time) {
  world_.end = std::min(world_.end, time + 1ns);
  world_.stop = std::min(world_.stop, time + 1ns);
}

Step SimulatedLane::step(Duration now) {
  switch (phase_) {
    case Phase::before_sleep:
      phase_ = Phase::asleep;
      return {Step::Kind::nap, now + job_.sleep};
    case Phase::asleep:
      phase_ = Phase::last_part;
      return {Step::Kind::compute, std::exchange(overhead_, 0ns) + job_.after_sleep};
    case Phase::last_part:
      finish(now);
      break;
    case Phase::between:
      release(now);
      if (!queue_.has_job()) break;
      if (!has_gate_) return start(now);
      if (overhead_ > 0ns) return {Step::Kind::compute, std::exchange(overhead_, 0ns)};
      phase_ = Phase::at_gate;
      return {Step::Kind::gate};
    case Phase::at_gate:
      release(now);
      return start(now);
    case Phase::in_detail:
      return step_in_detail(now);
  }
  return wait(now);
}

Step SimulatedLane::wait(Duration now) {
  Duration next = queue_.next_release();
  Duration wake = next - lead_;
  if (queue_.listens()) [[unlikely]] {
    listen(std::min(now, world_.end - 1ns));
    next = std::min(queue_.next_release(), next_news());
    wake = std::min(queue_.next_release() - lead_, next);
    if (is_fed_ && next >= world_.end && now < world_.end) next = wake = world_.end;
    if (next > now && wake > now && overhead_ > 0ns)
      return {Step::Kind::compute, std::exchange(overhead_, 0ns)};
  }
  if (queue_.has_job() || (next <= now && next < world_.end)) return {Step::Kind::next_job};
  if (next >= world_.end && (!is_fed_ || now >= world_.end)) return {Step::Kind::exit};
  is_suspect_ = is_suspect_ && !(is_tame_ && wake > now);
  if (wake > now) return {Step::Kind::idle, wake};
  return {Step::Kind::spin, std::max(next, now + std::exchange(overhead_, 0ns))};
}

Step SimulatedLane::start(Duration now) {
  ticket_ = queue_.take();
  const Task& task = world_.set.tasks[ticket_.task];
  const Duration work = stand_in_work(task, world_.options.seed, ticket_.task, ticket_.index);
  job_ = {.task = ticket_.task,
          .index = ticket_.index,
          .before_sleep = work / 2,
          .sleep = task.waits,
          .after_sleep = work - work / 2};
  if (task.gpu) [[unlikely]] {
    job_.gpu_requests = stand_in_requests(*task.gpu);
    world_.gpu->start_job(ticket_.task, ticket_.release + ticket_.deferral);
  }
  if (world_.options.script) {
    world_.options.script(job_);
    queue_.shift(ticket_, job_.shift);
    if (job_.toggles) {
      auto& enabled = world_.ledgers[*job_.toggles].enabled;
      enabled.set(!enabled.get());
    }
  }
  const Duration overhead = std::exchange(overhead_, 0ns) + world_.rules.dispatch();
  started_ = now + overhead;
  if (!world_.chains.is_empty()) world_.chains.start(ticket_.task, ticket_.release, now);
  if (!task.locks.empty() || task.gpu) [[unlikely]] {
    const std::vector<LockStep>& steps = lock_steps_[ticket_.slot];
    const Duration length = length_of(steps);
    const Duration total = std::max(job_.before_sleep + job_.after_sleep, length);
    job_.before_locks = std::min(job_.before_locks, total - length);
    if (job_.before_sleep > job_.before_locks)
      job_.before_sleep = std::max(job_.before_sleep, job_.before_locks + length);
    job_.after_sleep = total - job_.before_sleep;
    sections_.begin(steps);
    done_ = 0ns;
    has_slept_ = job_.sleep == 0ns && !task.gpu;
    next_request_ = 0;
    phase_ = Phase::in_detail;
    return {Step::Kind::compute, overhead};
  }
  phase_ = job_.sleep > 0ns ? Phase::before_sleep : Phase::last_part;
  return {Step::Kind::compute, overhead + job_.before_sleep + (job_.sleep > 0ns ? 0ns : job_.after_sleep)};
}

Step SimulatedLane::step_in_detail(Duration now) {
  const Task& task = world_.set.tasks[ticket_.task];
  const Duration total = job_.before_sleep + job_.after_sleep;
  const bool locks_first = !sections_.is_done() && (has_slept_ || job_.before_locks < job_.before_sleep);
  const Duration next = locks_first ? job_.before_locks : has_slept_ ? total : job_.before_sleep;
  if (done_ < next || overhead_ > 0ns) {
    const Duration part = std::max(next - done_, 0ns);
    done_ += part;
    return {Step::Kind::compute, std::exchange(overhead_, 0ns) + part};
  }
  if (locks_first)
    return sections_.next(world_.rules, done_,
                          is_suspect_ ? -1ns : task.wcet + (task.reclaim ? reclaimed_ : 0ns));
  if (job_.sleep > 0ns) return {Step::Kind::nap, now + std::exchange(job_.sleep, 0ns)};
  if (task.gpu && next_request_ < job_.gpu_requests.size()) {
    if (const auto until = world_.gpu->request(ticket_.task, job_.gpu_requests[next_request_], now))
      return {Step::Kind::await, *until};
    ++next_request_;
    return {Step::Kind::compute, world_.rules.overhead};
  }
  if (!std::exchange(has_slept_, true)) return {Step::Kind::compute};
  if (task.gpu) world_.gpu->end_job(ticket_.task, now);
  finish(now);
  return wait(now);
}

void SimulatedLane::finish(Duration now) {
  const Task& task = world_.set.tasks[ticket_.task];
  const Duration work = job_.before_sleep + job_.after_sleep;
  detail::Ledger& ledger = world_.ledgers[ticket_.task];
  if (task.is_measured()) {
    ledger.longest_cpu.raise(work);
  } else if (work > task.wcet + (task.reclaim ? reclaimed_ : 0ns)) {
    ledger.overruns.add(1);
    is_suspect_ = true;
  }
  is_suspect_ = is_suspect_ || now > ticket_.deadline + ticket_.deferral;
  if (is_recorded()) {
    world_.options.timeline->jobs.push_back(
        {ticket_.task, ticket_.release, ticket_.deadline, now, ticket_.deferral});
  }
  phase_ = Phase::between;
  if (queue_.finish(ticket_, started_, now) && task.on_miss == OnMiss::stop) stop_at(ticket_.deadline);
  if (world_.chains.is_empty()) return;
  world_.chains.finish(ticket_.task, now);
  for (const std::size_t next : world_.releases[ticket_.task]) {
    if (world_.mailboxes[next].post(TimePoint{now})) world_.roused.push_back(world_.plan.tasks[next].lane);
  }
}

std::optional<detail::Ticket> SimulatedLane::front(Duration now) {
  if (is_in_job()) return ticket_;
  release(now);
  return queue_.has_job() ? std::optional{queue_.peek()} : std::nullopt;
}

bool SimulatedLane::is_recorded() const {
  const Timeline* timeline = world_.options.timeline;
  return timeline != nullptr && is_in_job() && started_ < timeline->until;
}

void SimulatedLane::ran(Duration from, Duration to) const {
  if (is_recorded()) world_.add_slice(ticket_.task, from, to);
}

void SimulatedLane::cut_off(Duration left) {
  if (!is_in_job()) return;
  const Task& task = world_.set.tasks[ticket_.task];
  const Duration planned = job_.before_sleep + (phase_ == Phase::last_part ? job_.after_sleep : 0ns);
  const Duration done = (phase_ == Phase::in_detail ? done_ : planned) - left;
  if (!task.is_measured() && done > task.wcet) world_.ledgers[ticket_.task].overruns.add(1);
  if (is_recorded())
    world_.options.timeline->jobs.push_back(
        {ticket_.task, ticket_.release, ticket_.deadline, {}, ticket_.deferral});
}

}  // namespace takt
