// Response times after Guan and Yi, "General and efficient response time analysis for EDF scheduling"
// (DATE 2014). Take a busy period and a deadline δ after its start. The work due by δ is done at γ(δ), the
// first time at which all of it that has been released is served. A load's least slack is the least
// δ − γ(δ) over δ ≥ its own deadline, so one sweep serves all loads.

#include <map>

#include <takt/edf.hpp>

#include "envelope.hpp"

namespace takt {
namespace {

class ResponseSweep {
 public:
  ResponseSweep(const Workload& workload, Effort& effort)
      : workload_{workload}, effort_{effort}, due_(workload.loads.size()) {}

  /// γ(`deadline`), given a time that is not after it.
  Duration finish(Duration deadline, Duration not_before) {
    count_due(deadline);
    return settle(not_before);
  }

  /// Lowers `slack` to the least δ − γ(δ) over `bottom` < δ ≤ `top`, where γ is at least `not_before`.
  /// As in QPA, γ never falls as δ grows, so each δ clears those down to γ(δ) + slack.
  Duration least_slack(Duration bottom, Duration top, Duration not_before, Duration slack) {
    for (Duration deadline = top; deadline > bottom && !effort_.is_spent();) {
      deadline = count_due(deadline);
      // All the work due is a cheap bound on γ, and usually shows that this δ is not the worst.
      Duration done = blocked_ + total_due_ + interference(workload_, deadline - slack);
      if (done + slack > deadline) {
        done = settle(not_before);
        slack = std::min(slack, deadline - done);
      }
      deadline = done + slack - 1ns;
    }
    return slack;
  }

 private:
  /// Notes each load's work that is due by `deadline`, and returns the last deadline among it.
  Duration count_due(Duration deadline) {
    effort_.spend(pass_cost(workload_));
    Duration gap = deadline;
    total_due_ = 0ns;
    for (std::size_t i = 0; i < due_.size(); ++i) {
      const Load& load = workload_.loads[i];
      due_[i] = 0;
      if (deadline < load.deadline) continue;
      due_[i] = (deadline - load.deadline) / load.period + 1;
      gap = std::min(gap, (deadline - load.deadline) % load.period);
      total_due_ += load.work * due_[i];
    }
    blocked_ = blocking(workload_, deadline);
    return deadline - gap;
  }

  Duration settle(Duration time) {
    while (effort_.spend(pass_cost(workload_))) {
      Duration work = blocked_ + interference(workload_, time);
      for (std::size_t i = 0; i < due_.size(); ++i) {
        const Load& load = workload_.loads[i];
        const bool all_released = time > load.period * (due_[i] - 1);
        work += load.work * (all_released ? due_[i] : ceil_div(time, load.period));
      }
      if (work <= time) break;
      time = work;
    }
    return time;
  }

  const Workload& workload_;
  Effort& effort_;
  std::vector<std::int64_t> due_;
  Duration total_due_{};
  Duration blocked_{};
};

struct Level {
  Duration finish{};
  Duration slack{};
};

}  // namespace

std::vector<std::optional<Duration>> response_times(const Workload& workload, Effort& effort) {
  std::vector<std::optional<Duration>> responses(workload.loads.size());
  const Envelope envelope{workload};
  if (workload.loads.empty() || std::is_gt(envelope.fullness())) return responses;

  ResponseSweep sweep{workload, effort};
  std::map<Duration, Level> levels;
  for (const Load& load : workload.loads) levels.try_emplace(load.deadline);
  Duration finish = 1ns;
  for (auto& [deadline, level] : levels) level.finish = finish = sweep.finish(deadline, finish);

  // Beyond the last deadline, in doubling stretches, since each slack that is found brings the horizon
  // nearer.
  Duration slack = envelope.last_deadline() - finish;
  const auto crossing = [&] { return envelope.crossing(std::max(slack, 0ns)); };
  const Duration repetition = envelope.is_far(crossing()) ? envelope.repetition(effort) : kNever;
  Duration cleared = envelope.last_deadline();
  while (cleared < std::min(crossing(), repetition) && !effort.is_spent()) {
    const Duration top = std::min({2 * cleared, crossing(), repetition});
    slack = sweep.least_slack(cleared, top, finish, slack);
    finish = sweep.finish(top, finish);
    cleared = top;
  }

  Duration top = envelope.last_deadline();
  for (auto level = levels.rbegin(); level != levels.rend(); ++level) {
    const Duration deadline = level->first;
    slack = std::min(slack, deadline - level->second.finish);
    level->second.slack = slack = sweep.least_slack(deadline, top, level->second.finish, slack);
    top = deadline - 1ns;
  }
  if (effort.is_spent() || cleared >= kNever) return responses;

  for (std::size_t i = 0; i < responses.size(); ++i) {
    responses[i] = workload.loads[i].deadline - levels[workload.loads[i].deadline].slack;
  }
  return responses;
}

}  // namespace takt
