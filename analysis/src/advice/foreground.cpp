#include "advice/foreground.hpp"

#include <map>

#include "planner/rules.hpp"

namespace takt {
namespace {

/// Jobs that are released together and due together are one.
using Streams = std::map<std::tuple<Duration, Duration, Duration>, Duration>;

Duration mean_work(const Work& work) { return (work.least + work.most) / 2; }

Duration work_per_period(const ServerLoad& load, const Reservation& reservation) {
  return std::min(scale(mean_work(load.work.value_or(Work{})), reservation.period.count(), load.gap.count()),
                  reservation.runtime);
}

/// A priority is a deadline that always or never comes first.
Duration deadline_beside(const Lane& own, const Lane& lane, Duration period, Scheduler scheduler) {
  if (scheduler == Scheduler::fifo) return lane.priority >= own.priority ? -kNever / 2 : kNever / 2;
  return lane.reservation.deadline > 0ns ? lane.reservation.deadline : period;
}

Streams streams_beside(const TaskSet& set, const Plan& plan, const Lane& own) {
  const Rules rules = rules_for(set, plan.scheduler, plan.ideal);
  // Lanes that are not pinned are taken to spread evenly.
  const std::int64_t cores = own.core ? 1 : std::ssize(plan.cores);
  const auto watchdog = std::ranges::find(plan.watchdogs, own.core, &Watchdog::core);
  const auto with_beats = [&](Duration work) {
    if (watchdog == plan.watchdogs.end()) return work;
    return scale(work, watchdog->reservation.period.count(),
                 rules.between_beats(watchdog->reservation).count());
  };
  Streams streams;
  for (const Lane& lane : plan.lanes) {
    if (lane.core != own.core || &lane == &own || lane.kind == Lane::Kind::unreserved) continue;
    const auto add = [&](Duration period, Duration offset, Duration work) {
      const Duration deadline = deadline_beside(own, lane, period, plan.scheduler);
      streams[{period, offset % period, deadline}] += std::min(with_beats(work), period) / cores;
    };
    for (const std::size_t index : lane.tasks) {
      const Task& task = set.tasks[index];
      const Duration work = task.work ? mean_work(*task.work) : task.wcet;
      const Duration wakeup =
          index == lane.tasks.front() ? rules.overhead + rules.interrupt() + lane.lead : 0ns;
      if (task.enabled) add(task.period, task.offset, work + wakeup + rules.dispatch());
    }
    if (lane.server) {
      if (const auto& load = set.servers[*lane.server].load)
        add(lane.reservation.period, 0ns, work_per_period(*load, lane.reservation));
    }
  }
  return streams;
}

}  // namespace

Foreground::Foreground(const TaskSet& set, const Plan& plan, std::size_t server) {
  constexpr Wide kMostJobs = 20'000;
  const Streams streams = streams_beside(set, plan, plan.lanes[plan.servers[server].lane]);
  Share rate = 1;  // Jobs a nanosecond.
  for (const auto& [key, work] : streams) {
    cycle_ = common_multiple(cycle_, std::get<0>(key));
    rate += share(1ns, std::get<0>(key));
    utilization_ += to_double(share(work, std::get<0>(key)));
  }
  cycle_ = std::min(cycle_, saturate(kMostJobs * kWhole / rate));
  for (const auto& [key, work] : streams) {
    const auto& [period, offset, deadline] = key;
    for (Duration release = offset; release < cycle_; release += period)
      jobs_.push_back({release, work, deadline});
  }
  std::ranges::sort(jobs_, {}, &Job::release);
  Duration free = -kNever;
  for (std::size_t i = 0; i < jobs_.size(); ++i) {
    jobs_[i].busy_from = jobs_[i].release >= free ? i : jobs_[i - 1].busy_from;
    free = std::max(free, jobs_[i].release) + jobs_[i].work;
  }
}

Duration Foreground::finish(Duration time, Duration work, Duration deadline, Effort& effort) const {
  constexpr int kMostSteps = 2000;
  constexpr std::size_t kLookupCost = 8;
  effort.spend(kLookupCost);
  if (jobs_.empty()) return time + work;
  Duration base = time - time % cycle_;
  const auto later = std::ranges::upper_bound(jobs_, time - base, {}, &Job::release);
  Duration free = time - cycle_;
  std::size_t next = later == jobs_.begin() ? 0 : later[-1].busy_from;
  for (int step = 0; step < kMostSteps; ++step) {
    effort.spend(1);
    const Job& job = jobs_[next];
    const Duration release = base + job.release;
    if (release > time) {
      const Duration begin = std::max(free, time);
      if (begin + work <= release) return begin + work;
      work -= std::max(release - begin, 0ns);
      time = release;
    }
    if (release + job.deadline < deadline) free = std::max(free, release) + job.work;
    if (++next < jobs_.size()) continue;
    next = 0;
    base += cycle_;
  }
  // Over so long a stretch, only the mean counts.
  return std::max(free, time) + Duration{static_cast<Duration::rep>(static_cast<double>(work.count()) /
                                                                    std::max(1 - utilization_, 0.1))};
}

}  // namespace takt
