// A server as an M/G/1 queue whose service stops when its budget does, and gives way to more urgent tasks.
// That has no closed form, so Lindley's recursion is carried through a fixed sample of arrivals.

#include "advice/forecast.hpp"

#include <cmath>

#include <takt/detail/ledger.hpp>
#include <takt/detail/server_rules.hpp>

#include "advice/foreground.hpp"
#include "planner/rules.hpp"
#include "simulator/kernel_reservation.hpp"

namespace takt {
namespace {

double ratio(Duration a, Duration b) {
  return static_cast<double>(a.count()) / static_cast<double>(b.count());
}

class QueueModel {
 public:
  QueueModel(const TaskSet& set, const Plan& plan, std::size_t index)
      : server_{set.servers[index]},
        load_{server_.load.value_or(ServerLoad{})},
        work_{load_.work.value_or(Work{})},
        lane_{plan.lanes[plan.servers[index].lane]},
        rules_{rules_for(set, plan.scheduler, plan.ideal)},
        foreground_{set, plan, index},
        has_reservation_{plan.scheduler != Scheduler::fifo && plan.scheduler != Scheduler::none},
        reservation_{lane_.reservation},
        own_{detail::own_budget(server_, plan)},
        priority_{server_.budget, server_.period, 0ns},
        pacer_{lane_.wake_gap} {
    const auto watchdog = std::ranges::find(plan.watchdogs, lane_.core, &Watchdog::core);
    if (watchdog != plan.watchdogs.end()) beat_ = watchdog->reservation;
  }

  [[nodiscard]] double get_load() const {
    return ratio(charged((work_.least + work_.most) / 2 + rules_.dispatch()), load_.gap) / capacity();
  }

  Forecast solve(std::int64_t step_count) && {
    // Beyond this the queue's free slots, about 1 / (load - 1), are under 5% of its length.
    constexpr double kMinSaturation = 20;
    if ((get_load() - 1) * server_.queue >= kMinSaturation) return solve_saturated();

    constexpr std::uint64_t kSample = 0x5eed;
    constexpr std::uint64_t kMinJobCount = 200;
    constexpr std::uint64_t kMaxJobCount = 200'000;  // At 80% load this holds the mean to about 2%.
    constexpr std::uint64_t kArrivalCost = 12;
    effort_ = Effort{step_count};
    detail::Arrivals arrivals{server_, kSample, 0};
    detail::ServerLedger ledger;
    std::uint64_t done = 0;
    for (Duration now{}; done < kMaxJobCount && now < kNever / 8; ++done) {
      if (done >= kMinJobCount && effort_.is_spent()) break;
      const std::uint64_t refused_before = arrivals.refused();
      if (arrivals.size() == 0) {
        now = wake(now, arrivals.next());
        arrivals.admit(now);
      }
      now = serve(now, rules_.dispatch() + arrivals.front().work);
      arrivals.admit(now);
      ledger.record(now - arrivals.front().posted, false);
      arrivals.pop();
      effort_.spend(kArrivalCost * (1 + arrivals.refused() - refused_before));
    }
    const Distribution response = ledger.response.read();
    return {get_load(), response.mean, response.p99,
            static_cast<double>(arrivals.refused()) / static_cast<double>(arrivals.refused() + done)};
  }

 private:
  /// The server never idles, so it ends a job every `load` × `gap`, and Little's law gives the mean from the
  /// length of the queue. A response is a sum of `queue` uniform job lengths, taken to be normal, and ends
  /// within a period of its mean time.
  [[nodiscard]] Forecast solve_saturated() const {
    constexpr double kNormalP99 = 2.33;
    const double load = get_load();
    const double queue_length = server_.queue;
    const double job_deviation =
        ratio(work_.most - work_.least, work_.least + work_.most) / std::sqrt(3.0);  // Relative to the mean.
    const auto get_service_time = [&](double job_count) {
      return Duration{std::llround(std::min(job_count * load * static_cast<double>(load_.gap.count()),
                                            static_cast<double>(kNever.count()) / 8))};
    };
    return {load, get_service_time(queue_length - 1 / (load - 1)),
            get_service_time(queue_length + kNormalP99 * job_deviation * std::sqrt(queue_length)) +
                server_.period,
            1 - 1 / load};
  }

  [[nodiscard]] double capacity() const {
    const double share = has_reservation_ ? ratio(lane_.reservation.runtime, lane_.reservation.period)
                                          : ratio(server_.budget, server_.period);
    const bool uses_idle_time = has_reservation_ ? lane_.absence > 0ns && server_.reclaim : !own_;
    return uses_idle_time ? std::max(1 - foreground_.utilization(), share) : share;
  }

  /// With what the watchdog and the tasks' wake-ups add to it.
  [[nodiscard]] Duration charged(Duration work) const {
    work += scale(work, rules_.preemption().count(), foreground_.mean_gap().count());
    if (beat_.period == 0ns) return work;
    return work + scale(work, rules_.preemption().count(), rules_.between_beats(beat_).count());
  }

  Duration run(Duration time, Duration work, Duration deadline) {
    if (beat_.period > 0ns) work = scale(work, beat_.period.count(), (beat_.period - beat_.runtime).count());
    // The tasks that it overtakes end as if it had come last.
    if (time >= all_done_) {
      busy_from_ = time;
      busy_work_ = 0ns;
    }
    busy_work_ += work;
    const Duration end = foreground_.finish(time, work, deadline, effort_);
    all_done_ = end - busy_from_ < 4 * server_.period
                    ? foreground_.finish(busy_from_, busy_work_, kNever, effort_)
                    : end;
    return end;
  }

  Duration serve(Duration time, Duration work) {
    return has_reservation_ ? serve_reserved(time, charged(work)) : serve_periodic(time, charged(work));
  }

  /// From going idle to being awake for the job that comes at `arrival`.
  Duration wake(Duration time, Duration arrival) {
    while (time < arrival) {
      const bool is_paced = time < pacer_.allowed() && time < all_done_;
      time = (is_paced ? pacer_.allowed() : arrival) + rules_.latency / 2;
      pacer_.woke(time);
      if (time >= may_return_ && std::exchange(absent_, false))
        reservation_ = KernelReservation{lane_.reservation};
      if (has_reservation_ && !absent_) reservation_.wake(time);
      time = serve(time, rules_.overhead);
    }
    return time;
  }

  Duration serve_reserved(Duration time, Duration work) {
    constexpr std::int64_t kManyPeriods = 8;
    const auto& [budget, deadline, period] = lane_.reservation;
    while (work > 0ns) {
      if (!absent_ && reservation_.runtime() <= 0ns && lane_.absence > 0ns && server_.reclaim) {
        absent_ = true;
        may_return_ = time + lane_.absence;
      }
      if (absent_) return run(time, work, kNever);
      if (reservation_.runtime() <= 0ns) {
        // The middle of a long job takes a period for each budget.
        const std::int64_t middle = work / budget > kManyPeriods ? work / budget - 1 : 0;
        work -= budget * middle;
        time = std::max(time, reservation_.next_period()) + scale(period, middle, 1);
        if (time >= kNever / 8) return kNever / 8;
        reservation_.charge(budget * middle);
        reservation_.replenish(time);
      }
      const Duration part = std::min(work, reservation_.runtime());
      time = run(time, part, reservation_.deadline());
      reservation_.charge(part);
      work -= part;
    }
    return time;
  }

  /// A job starts only while there is credit, and past the budget it goes on behind every task.
  Duration serve_periodic(Duration time, Duration work) {
    if (own_) {
      own_->refill(time);
      if (own_->credit() <= 0ns) time = std::min(own_->paid_off() + beat_.period / 2, kNever / 8);
      own_->refill(time);
      own_->charge(work);
    }
    priority_.refill(time);
    const Duration first =
        priority_.credit() > 0ns ? std::min(work, priority_.credit() + beat_.period / 2) : 0ns;
    priority_.charge(first);
    if (first > 0ns) time = run(time, first, 0ns);
    if (first == work) return time;
    const Duration behind = foreground_.finish(time, work - first, kNever, effort_);
    const Duration refilled = std::max(priority_.next_refill(), time) + beat_.period / 2;
    if (behind <= refilled || work - first > server_.budget) return run(time, work - first, kNever);
    priority_.refill(refilled);
    priority_.charge(work - first);
    return std::min(behind, run(refilled, work - first, 0ns));
  }

  const ServerSpec& server_;
  ServerLoad load_;
  Work work_;
  const Lane& lane_;
  Rules rules_;
  Foreground foreground_;
  bool has_reservation_;
  KernelReservation reservation_;
  std::optional<detail::PeriodicBudget> own_;
  detail::PeriodicBudget priority_;
  detail::WakePacer pacer_;
  Reservation beat_{};
  Effort effort_;
  bool absent_ = false;
  Duration may_return_{};

  // The core has been busy from the first of these to the last.
  Duration busy_from_{};
  Duration busy_work_{};
  Duration all_done_{};
};

}  // namespace

double forecast_load(const TaskSet& set, const Plan& plan, std::size_t server) {
  return QueueModel{set, plan, server}.get_load();
}

Forecast forecast_within(const TaskSet& set, const Plan& plan, std::size_t server, std::int64_t step_count) {
  return QueueModel{set, plan, server}.solve(step_count);
}

std::optional<Forecast> forecast(const TaskSet& set, const Plan& plan, std::size_t server) {
  if (!set.servers.at(server).load) return std::nullopt;
  return forecast_within(set, plan, server, kForecastEffort / std::ssize(set.servers));
}

}  // namespace takt
