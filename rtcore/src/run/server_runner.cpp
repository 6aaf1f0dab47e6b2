#include "run/server_runner.hpp"

#include <sched.h>

#include <cmath>

#include "linux/scheduling.hpp"
#include "observe/tracepoints.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// While both have work, posted jobs and I/O take turns of this length.
constexpr Duration kTurn = 100us;

/// After several jobs in a row more are likely, and waking the server would cost their poster longer than
/// this.
constexpr Duration kLinger = 1us;

/// Ordinary threads share a core by weights that are a factor of 1.25 apart, so with this servers share the
/// idle time in proportion to their budgets.
int nice_for(const ServerSpec& server) {
  const double share =
      static_cast<double>(server.budget.count()) / static_cast<double>(server.period.count());
  return std::min(kLeastNice - static_cast<int>(std::lround(std::log(share) / std::log(1.25))), 0);
}

}  // namespace

ServerRunner::ServerRunner(Stage& stage, const Lane& lane, std::size_t index)
    : LaneThread{stage, lane},
      dispatcher_{stage.set(), index, *stage.program, stage.failures},
      pacer_{lane.wake_gap},
      own_budget_{detail::own_budget(dispatcher_.server(), stage.plan())},
      priority_budget_{lane.reservation.runtime, lane.reservation.period, overshoot()} {}

void ServerRunner::run() noexcept {
  if (enter()) dispatcher_.attempt([&](Service& service) { serve(service); });
  close_account();
  finish();
  retire();
  become_ordinary();
  exit();
}

void ServerRunner::serve(Service& service) {
  const TimePoint end = stage_.epoch + stage_.end;
  service.begin(stage_.epoch, end);
  if (dispatcher_.server().reclaim && lane_.kind == Lane::Kind::server)
    set_nice(nice_for(dispatcher_.server()));
  TimePoint now = sleep_until(stage_.epoch);
  cpu_at_epoch_ = full_at_cpu_ = cpu_time();
  if (lane_.locks != 0 && lane_.absence > 0ns) next_sample_ = now;
  TimePoint io_turn = now + kTurn;
  for (int streak = 0; !stage_.is_ending();) {
    if (now >= end) close_account();
    if (now >= next_sample_) sample_cpu(now);
    if (own_budget_ && now >= own_check_) {
      now = keep_to_budget(*own_budget_, now);
    } else if (const auto job = service.run_job(now)) {
      const TimePoint start = std::exchange(now, laps_.lap());
      dispatcher_.record(*job, now);
      TAKT_TRACE(server_job, stage_.id, server(), job->posted - stage_.epoch, start - stage_.epoch,
                 now - stage_.epoch, now > job->deadline);
      streak = std::min(streak + 1, 2);
      if (now < io_turn) continue;
      now = give_io_a_turn(service, now);
      io_turn = now + kTurn;
    } else if (std::exchange(streak, 0) == 2) {
      for (const TimePoint until = now + kLinger; now < until;) now = laps_.lap();
    } else {
      now = idle(service, now);
    }
  }
}

TimePoint ServerRunner::give_io_a_turn(Service& service, TimePoint now) {
  for (const TimePoint until = now + kTurn; !stage_.is_ending() && service.poll() && laps_.lap() < until;) {
  }
  now = laps_.read();
  laps_.calibrate();
  return now;
}

TimePoint ServerRunner::idle(Service& service, TimePoint now) {
  end_absence(now, kNoTimeout);
  const TimePoint allowed = stage_.epoch + pacer_.allowed();
  const auto is_busy = [&](const LaneThread* other) {
    return !other->lane().server && other->was_busy(now, now);
  };
  if (now >= allowed || std::ranges::none_of(neighbours_, is_busy)) {
    TAKT_TRACE(sleep, stage_.id, index());
    service.wait(standing_.may_return());
    TAKT_TRACE(wake, stage_.id, index(), -1);
  } else if (service.poll()) {
    return laps_.lap();
  } else {
    sleep_until(allowed);
  }
  now = laps_.read();
  pacer_.woke(now - stage_.epoch);
  return now;
}

void ServerRunner::sample_cpu(TimePoint now) noexcept {
  full_at_cpu_ = std::max(full_at_cpu_, std::exchange(sampled_cpu_, cpu_time()));
  next_sample_ = now + lane_.absence;
}

/// The kernel does not tell what is left of a budget, but after a yield it is whole.
bool ServerRunner::secure_budget(Duration& cpu, TimePoint limit) noexcept {
  if (lane_.absence == 0ns || standing_.is_demoted()) return true;
  const auto& [budget, deadline, period] = lane_.reservation;
  const TimePoint now = Clock::now();
  if (now >= next_sample_) sample_cpu(now);
  if (lane_.longest_hold > budget) {
    standing_.make_absent();
  } else if (cpu - full_at_cpu_ + lane_.longest_hold > budget) {
    if (limit < now + period && limit != TimePoint{}) return false;
    ::sched_yield();
    full_at_cpu_ = cpu = cpu_time();
  }
  return true;
}

/// A section that is longer than the budget ran outside it, and is paid for now.
void ServerRunner::after_section() noexcept {
  if (standing_.may_return() == kNoTimeout || dispatcher_.server().reclaim) return;
  const auto& [budget, deadline, period] = lane_.reservation;
  end_absence(sleep_until(standing_.may_return() + period * (lane_.longest_hold / budget)), kNoTimeout);
}

void ServerRunner::lend_idle_time() noexcept {
  Thread::set_name("takt-reclaim");
  stage_.check_in(lane_.core ? stage_.admission.claim->enter(*lane_.core) : std::error_code{});
  const bool starts = stage_.await_start();
  stage_.check_in({});
  // No longer than a budget, so that this is ready to run by the time one is spent.
  const Duration interval = std::clamp<Duration>(lane_.reservation.runtime, 200us, 5ms);
  for (Duration cpu{}; starts && !stage_.is_ending(); halt_.wait(0, Clock::now() + interval)) {
    const Duration before = std::exchange(cpu, cpu_used());
    if (standing_.is_demoted() || standing_.is_in_section() || cpu == before) continue;
    // It must not have run, and so perhaps gone to sleep, since it was seen to be runnable.
    if (is_runnable() && cpu_used() == cpu) standing_.make_absent();
  }
}

TimePoint ServerRunner::keep_to_budget(detail::PeriodicBudget& budget, TimePoint now) noexcept {
  const Duration cpu = cpu_used();
  const Duration used = cpu - std::exchange(own_charged_, cpu);
  // What was used cannot have taken less time, and the rest is laid to the period before.
  const Duration before_refill =
      std::max(used - std::max(now - stage_.epoch - budget.next_refill(), 0ns), 0ns);
  budget.charge(before_refill);
  budget.refill(now - stage_.epoch);
  budget.charge(used - before_refill);
  if (budget.credit() <= 0ns) return sleep_until(stage_.epoch + budget.paid_off());
  own_check_ = std::min(now + budget.credit(), stage_.epoch + budget.next_refill());
  return now;
}

TimePoint ServerRunner::sleep_until(TimePoint time) noexcept {
  TAKT_TRACE(sleep, stage_.id, index());
  while (Clock::now() < time && !stage_.is_ending()) halt_.wait(0, time);
  TAKT_TRACE(wake, stage_.id, index(), -1);
  return laps_.read();
}

/// Under `global`, reading the clock is enough: it makes the kernel check the reservation.
void ServerRunner::enforce(TimePoint now) noexcept {
  const bool is_deferred = standing_.is_demoted() && standing_.is_in_section();
  if ((now < priority_check_ && !is_deferred) || state() != State::serving || cpu_at_epoch_.load() == kNever)
    return;
  const Duration cpu = cpu_time(clock_) - cpu_at_epoch_.load();
  if (!standing_.is_fifo()) return;
  const Duration used = cpu - std::exchange(priority_charged_, cpu);
  if (is_charged_) priority_budget_.charge(used);
  priority_budget_.refill(now - stage_.epoch);
  const Duration credit = priority_budget_.credit();
  priority_check_ =
      std::min(credit > 0ns ? now + credit : kNoTimeout, stage_.epoch + priority_budget_.next_refill());
  is_charged_ = credit > 0ns || (is_charged_ && standing_.is_in_section());
  if (is_charged_ && credit <= 0ns) priority_check_ = now;
  if (credit > 0ns) return standing_.promote();
  standing_.demote(cpu + cpu_at_epoch_.load());
}

void ServerRunner::wake_to_halt() noexcept {
  halt_.store(1);
  dispatcher_.service().ending = true;
  dispatcher_.service().wake();
}

std::optional<LaneThread::RunningJob> ServerRunner::running_job() const {
  return state() == State::serving ? std::optional{RunningJob{}} : std::nullopt;
}

Duration ServerRunner::cpu_used() const noexcept {
  const Duration start = cpu_at_epoch_;
  return start == kNever ? 0ns : std::max(cpu_time(clock_) - start, 0ns);
}

void ServerRunner::close_account() noexcept {
  Duration open = kNever;
  if (cpu_at_end_.load() == open) cpu_at_end_.compare_exchange_strong(open, cpu_used());
}

ServerReport ServerRunner::read(std::vector<std::string>& notes) const {
  ServerReport report = dispatcher_.read(notes);
  report.core = lane_.core;
  report.cpu = cpu_at_end_.load() == kNever ? cpu_used() : cpu_at_end_.load();
  return report;
}

}  // namespace takt
