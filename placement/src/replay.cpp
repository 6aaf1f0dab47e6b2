#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include <takt/error.hpp>
#include <takt/place.hpp>
#include <takt/replay.hpp>

#include "pairings.hpp"
#include "speed.hpp"
#include "validate.hpp"

namespace takt::placement {
namespace {

constexpr double kForever = 1e18;

/// After these, jobs go by arrival. With no end to the turns, the longest would all finish last.
constexpr int kMostTurns = 4;

class Player {
 public:
  Player(const Cluster& cluster, const Pairings& pairings, const ReplayOptions& options, Policy policy)
      : jobs_{cluster.jobs},
        pairings_{pairings},
        options_{options},
        now_cluster_{cluster.hosts},
        states_(jobs_.size()),
        arrivals_(jobs_.size()),
        run_{policy} {
    std::iota(arrivals_.begin(), arrivals_.end(), std::size_t{0});
    std::ranges::stable_sort(arrivals_, {}, [&](std::size_t job) { return jobs_[job].arrives; });
    for (const Host& host : cluster.hosts) cores_ += host.cores;
    left_ = std::ranges::count_if(jobs_, [](const Job& job) { return job.work.has_value(); });
  }

  Replay::Run play() && {
    const double start = now_ = in_seconds(jobs_[arrivals_[0]].arrives);
    for (std::size_t next = 0; left_ > 0;) {
      for (; next < arrivals_.size() && in_seconds(jobs_[arrivals_[next]].arrives) <= now_; ++next) {
        present_.push_back(arrivals_[next]);
        is_pairing_stale_ = true;
      }
      run_.backlog.emplace_back(now_ - start, present_.size());
      schedule();
      const double until = std::min(
          next_event(), next < arrivals_.size() ? in_seconds(jobs_[arrivals_[next]].arrives) : kForever);
      if (until >= kForever)
        throw Error{Error::Kind::input, "jobs that never end leave no room for the others"};
      advance(until);
    }
    run_.backlog.emplace_back(now_ - start, present_.size());
    std::vector<double>& times = run_.completions;
    std::ranges::sort(times);
    const auto count = static_cast<double>(times.size());
    run_.mean = std::accumulate(times.begin(), times.end(), 0.0) / count;
    run_.p99 = times[static_cast<std::size_t>(std::ceil(0.99 * count)) - 1];
    run_.feedback /= count;
    run_.makespan = now_ - start;
    run_.throughput /= busy_;
    return std::move(run_);
  }

 private:
  struct State {
    double done = 0;
    double served = 0;
    double turn_end = 0;  ///< In time served. Each turn is four times the last.
    int turns = 0;
    double speed = 0;
    double ready_at = 0;
    std::optional<std::string> host{};  ///< Its last.
    std::string gpu_type{};
    std::optional<std::size_t> partner{};
  };

  [[nodiscard]] double work_of(std::size_t job) const {
    return jobs_[job].work ? in_seconds(jobs_[job].work.value_or(Duration{})) : kForever;
  }

  [[nodiscard]] Job joined(std::size_t a, std::size_t b) const {
    Job both = jobs_[a];
    both.cores += jobs_[b].cores;
    both.memory += jobs_[b].memory;
    both.pressure += jobs_[b].pressure;
    both.priority = std::max(both.priority, jobs_[b].priority);
    both.sensitivity = std::max(both.sensitivity, jobs_[b].sensitivity);
    both.prefer.insert(both.prefer.end(), jobs_[b].prefer.begin(), jobs_[b].prefer.end());
    if (both.speed.empty()) both.speed = jobs_[b].speed;
    for (auto& [type, speed] : both.speed) {
      const std::array speeds = pairings_.speeds(type, a, b);
      const std::array alone{relative_speed(jobs_[a], type), relative_speed(jobs_[b], type)};
      speed = alone[0] > 0 && alone[1] > 0 ? alone[0] * speeds[0] + alone[1] * speeds[1] : 0;
    }
    return both;
  }

  void choose_partners() {
    constexpr std::size_t kMostCandidates = 256;
    int wanted = -pairings_.gpus;
    for (const std::size_t job : present_) {
      wanted += jobs_[job].gpus;
      states_[job].partner.reset();
    }
    const std::size_t count = std::min(present_.size(), kMostCandidates);
    std::vector<double> gains(wanted > 0 ? count * count : 0);
    for (std::size_t i = 0; i < gains.size(); ++i)
      gains[i] = i / count < i % count ? pairings_.gain(present_[i / count], present_[i % count]) : 0;
    const auto gain = [&](std::size_t a, std::size_t b) { return gains[a * count + b]; };
    for (const auto& [first, second] :
         detail::choose_pairs(count, static_cast<std::size_t>(std::max(wanted, 0)), gain)) {
      const std::size_t a = present_[first];
      const std::size_t b = present_[second];
      now_cluster_.jobs = {joined(a, b)};
      if (jobs_[a].hosts != jobs_[b].hosts || !place(now_cluster_, {.effort = 0}).jobs[0].host) continue;
      states_[a].partner = b;
      states_[b].partner = a;
    }
  }

  /// The order decides who runs, and `place` where. Returns the first job of each that it is given.
  std::vector<std::size_t> admit() {
    const bool slices = run_.policy >= Policy::slicing;
    std::vector<std::size_t> order = present_;
    std::ranges::stable_sort(order, {}, [&](std::size_t job) {
      return !jobs_[job].work ? -1 : slices ? states_[job].turns : 0;
    });
    std::vector<std::size_t> admitted;
    now_cluster_.jobs.clear();
    double gpus = 0;
    double cores = 0;
    for (const std::size_t job : order) {
      const std::optional<std::size_t> partner = states_[job].partner;
      if (partner && std::ranges::count(admitted, *partner) > 0) continue;
      double& used = jobs_[job].gpus > 0 ? gpus : cores;
      used += jobs_[job].gpus > 0 ? jobs_[job].gpus / static_cast<double>(pairings_.gpus)
                                  : jobs_[job].cores / cores_;
      // With slicing, those that come next may fill gaps.
      if (used > (slices ? 1.5 : 1) + 1e-9) continue;
      Job& unit = now_cluster_.jobs.emplace_back(
          partner ? joined(std::min(job, *partner), std::max(job, *partner)) : jobs_[job]);
      unit.name = std::to_string(std::min(job, partner.value_or(job)));
      unit.priority = used > 1 + 1e-9 ? 0.01 : unit.priority;
      unit.move_cost = run_.policy == Policy::exclusive || !unit.work ? 100 : 0.02;
      admitted.push_back(job);
    }
    return admitted;
  }

  void schedule() {
    if (run_.policy == Policy::packing && std::exchange(is_pairing_stale_, false)) choose_partners();
    const std::vector<std::size_t> admitted = admit();
    last_ = place(now_cluster_, {&last_, 20'000, run_.policy == Policy::exclusive});
    std::map<std::size_t, std::pair<double, const Assignment*>> running;
    in_use_ = 0;
    for (std::size_t i = 0; const Assignment& assignment : last_.jobs) {
      const std::size_t job = admitted[i++];
      if (!assignment.host) continue;
      in_use_ += jobs_[job].work ? std::max(jobs_[job].gpus, 1) : 0;
      running[job] = {assignment.speed, &assignment};
      const std::optional<std::size_t> partner = states_[job].partner;
      if (!partner) continue;
      const std::array speeds = pairings_.speeds(assignment.gpu_type, job, *partner);
      running[job].first = speeds[0] * relative_speed(jobs_[job], assignment.gpu_type);
      running[*partner] = {speeds[1] * relative_speed(jobs_[*partner], assignment.gpu_type), &assignment};
    }
    is_contended_ = running.size() < present_.size();
    for (const std::size_t job : present_) {
      const auto found = running.find(job);
      found == running.end() ? void(states_[job].speed = 0)
                             : start(states_[job], found->second.first, *found->second.second);
    }
  }

  void start(State& state, double speed, const Assignment& assignment) {
    const bool moves = state.host && (state.host != assignment.host || state.gpu_type != assignment.gpu_type);
    if (moves || (state.host && state.speed == 0))
      state.ready_at = now_ + in_seconds(moves ? options_.move : options_.resume);
    if (!state.host) state.turn_end = 2 * in_seconds(options_.feedback);
    run_.moves += moves ? 1 : 0;
    state.speed = speed;
    state.host = assignment.host;
    state.gpu_type = assignment.gpu_type;
  }

  [[nodiscard]] double next_event() const {
    double next = kForever;
    for (const std::size_t job : present_) {
      const State& state = states_[job];
      if (state.speed == 0 || !jobs_[job].work) continue;
      const bool turn_matters = is_contended_ && run_.policy >= Policy::slicing;
      const double span = std::min((work_of(job) - state.done) / state.speed,
                                   turn_matters ? state.turn_end - state.served : kForever);
      next = std::min(next, std::max(now_, state.ready_at) + std::max(span, 1e-3));
    }
    return next;
  }

  void advance(double until) {
    busy_ += in_use_ * (until - now_);
    std::erase_if(present_, [&](std::size_t job) {
      State& state = states_[job];
      const double from = std::max(now_, state.ready_at);
      if (state.speed == 0 || from >= until || !jobs_[job].work) return false;
      const double arrived = in_seconds(jobs_[job].arrives);
      const double telling = std::min(in_seconds(options_.feedback), work_of(job)) - 1e-6;
      const double before = std::exchange(state.done, state.done + state.speed * (until - from));
      if (before <= std::max(telling, 0.0) && state.done > telling)
        run_.feedback += from + (telling - before) / state.speed - arrived;
      for (state.served += until - from; state.served >= state.turn_end - 1e-6;
           state.turn_end *= ++state.turns < kMostTurns ? 4 : kForever) {
      }
      if (state.done < work_of(job) - 1e-6) return false;
      run_.completions.push_back(until - arrived);
      run_.throughput += work_of(job) * std::max(jobs_[job].gpus, 1);
      is_pairing_stale_ = true;
      --left_;
      return true;
    });
    now_ = until;
  }

  const std::vector<Job>& jobs_;
  const Pairings& pairings_;
  const ReplayOptions& options_;
  Cluster now_cluster_;
  Placement last_;
  std::vector<State> states_;
  std::vector<std::size_t> arrivals_;
  std::vector<std::size_t> present_;  ///< By arrival.
  std::ptrdiff_t left_ = 0;
  double cores_ = 0;
  double now_ = 0;
  double in_use_ = 0;
  double busy_ = 0;
  bool is_contended_ = false;
  bool is_pairing_stale_ = false;
  Replay::Run run_;
};

}  // namespace

Replay replay(const Cluster& cluster, const ReplayOptions& options) {
  check_cluster(cluster);
  if (std::ranges::none_of(cluster.jobs, [](const Job& job) { return job.work.has_value(); }))
    throw Error{Error::Kind::input,
                R"(no job has "work", so there is nothing to replay; give each its length, like "work: 2h")"};
  if (options.feedback < std::chrono::milliseconds{1})
    throw Error{Error::Kind::input, "the work before feedback must be at least 1ms"};
  Cluster alone{cluster.hosts};
  for (const Job& job : cluster.jobs) {
    alone.jobs = {job};
    if (const Assignment only = place(alone, {.effort = 0}).jobs[0]; !only.host)
      throw Error{Error::Kind::input, fmt::format("job \"{}\" could never run: {}", job.name, only.why)};
  }
  const Pairings pairings{cluster};
  Replay result;
  for (const Policy policy : options.policies)
    result.runs.push_back(Player{cluster, pairings, options, policy}.play());
  return result;
}

}  // namespace takt::placement
