#pragma once

#include <algorithm>
#include <span>
#include <utility>

#include <takt/gpu_analysis.hpp>
#include <takt/report.hpp>

/// Who may use the GPU when. Each task says what it is doing, and all decide for themselves by these rules,
/// so that no third thread has to run in time. They are all in this header, for the CUDA layer links nothing
/// of takt's.
namespace takt::detail {

/// What a task with a budget tells the others.
struct GpuTurn {
  Duration deadline{};        ///< Of its present budget.
  Duration floor{};           ///< Half its relative deadline.
  Duration queued{};          ///< When its last request came to the gate with budget left,
  Duration launched{};        ///< reached the device,
  Duration until{};           ///< and will be done, with all that was there before it.
  Duration holds_until{};     ///< Programs without a budget stay off the device up to this,
  Duration expected_from{};   ///< and should be off it from here
  Duration expected_until{};  ///< to here.
  Duration quiet_until{};     ///< Its next release is no sooner.
  Duration booked{};          ///< The price of all its requests so far.
  std::int64_t is_in_flight = 0;

  /// EDF, except that a job which is running late can't put its whole budget before one with a much shorter
  /// deadline.
  [[nodiscard]] std::pair<Duration, Duration> urgency(Duration now) const {
    return {std::max(deadline, now + floor), floor};
  }
};

using GpuTurns = std::span<const GpuTurn>;

/// Ask again at `until`, or sooner if the task `turn` has news.
struct GpuHalt {
  static constexpr std::size_t kNobody = SIZE_MAX;

  Duration until{};
  std::size_t turn = kNobody;
  bool is_misfit = false;  ///< The request would not be done before the next job is expected.
};

/// When a request in flight is surely done. Its lane may be slow to say so, and nobody waits for that.
inline Duration done_by(const GpuTurn& turn, GpuTurns turns, Duration now) {
  Duration end = turn.until;
  for (const GpuTurn& other : turns) {
    const bool came_between = other.urgency(now) <= turn.urgency(now) || other.queued <= turn.launched;
    if (other.launched >= turn.launched && came_between) end = std::max(end, other.until);
  }
  return end;
}

inline Duration drained_by(GpuTurns turns, Duration now) {
  Duration end = now;
  for (const GpuTurn& turn : turns) {
    if (turn.is_in_flight != 0) end = std::max(end, done_by(turn, turns, now));
  }
  return end;
}

/// The look-ahead gate, for a request without a budget that can start at `start`. It waits while a job has
/// the device. It also waits for a job that is expected before `end`, unless that would leave the device idle
/// for more than `max_idle_time`.
inline std::optional<GpuHalt> find_job_conflict(GpuTurns turns, Duration now, Duration start, Duration end,
                                                Duration max_idle_time) {
  for (std::size_t index = 0; index < turns.size(); ++index) {
    const GpuTurn& turn = turns[index];
    const Duration busy = std::max(turn.holds_until, turn.is_in_flight != 0 ? turn.until : Duration{});
    if (busy > now) return GpuHalt{busy, index};
    if (end > turn.expected_from && now < turn.expected_until && turn.expected_from - start <= max_idle_time)
      return GpuHalt{turn.expected_until, index, true};
  }
  return std::nullopt;
}

/// For work without a budget that no time slice preempts: keeps at most `longest_request` of it in flight, as
/// the verdict assumes. `drain` is when all such work so far will be done. A longer request goes only where
/// it fits twice before the next release.
inline std::optional<GpuHalt> limit_unsliced_work(GpuTurns turns, Duration now, Duration drain,
                                                  Duration length, Duration longest_request) {
  const Duration end = std::max(drain, now) + length;
  for (std::size_t index = 0; index < turns.size() && length > longest_request; ++index) {
    if (end + length > turns[index].quiet_until)
      return GpuHalt{now + std::chrono::milliseconds{50}, index, true};
  }
  const Duration room_at = end - std::max(length, longest_request) - kGpuLead;
  return !turns.empty() && room_at > now ? std::optional{GpuHalt{room_at}} : std::nullopt;
}

/// One task's budget. Its calls come in this order: `start_job`; for each request `ask` until it may go,
/// `launch` and `finish`; and `end_job`. The turns that it is shown include its own.
class GpuAccount {
 public:
  /// The releases of a periodic task can be foreseen.
  GpuAccount(const GpuClaim& claim, bool is_periodic) : claim_{claim}, is_periodic_{is_periodic} {
    turn_.floor = claim.deadline / 2;
  }

  [[nodiscard]] const GpuTurn& turn() const { return turn_; }
  [[nodiscard]] const GpuReport& report() const { return report_; }
  [[nodiscard]] const GpuClaim& claim() const { return claim_; }
  [[nodiscard]] bool is_in_job() const { return release_.has_value(); }
  [[nodiscard]] bool was_postponed() const { return is_postponed_; }
  [[nodiscard]] Duration asked() const { return asked_.value_or(passed_); }
  [[nodiscard]] Duration passed() const { return passed_; }

  void start_job(Duration release) {
    release_ = release;
    job_ = {};
    if (release >= refilled_ + claim_.period) refill(release);
    expect(release);
  }

  std::optional<GpuHalt> ask(Duration now, GpuTurns turns) {
    if (!asked_) begin_request(now);
    // Alone it harms nobody by making more requests, or by making them late.
    const auto may_go = [&] {
      const bool is_in_time = now <= turn_.deadline - std::min(claim_.piece, claim_.deadline * 3 / 4);
      return left_ > Duration{} && (turns.size() <= 1 || (pieces_left_ > 0 && is_in_time));
    };
    if (!may_go() && now >= refilled_ + claim_.period)
      refill(refilled_ == -kNever ? now : now - (now - refilled_) % claim_.period);
    if (!may_go()) {
      report_.postponed += std::exchange(is_postponed_, true) ? 0U : 1U;
      turn_.holds_until = {};
      queued_.reset();
      return GpuHalt{refilled_ + claim_.period};
    }
    if (is_in_job()) turn_.holds_until = turn_.deadline;
    const Duration queued = queued_.value_or(now);
    queued_ = queued;
    GpuHalt halt{now};
    for (std::size_t index = 0; index < turns.size(); ++index) {
      // Were it to wait for later requests too, a less urgent task could get in before each of them.
      const bool is_ahead = turns[index].is_in_flight != 0 && turns[index].launched <= queued;
      if (!is_ahead || turns[index].urgency(now) >= turn_.urgency(now)) continue;
      if (const Duration end = done_by(turns[index], turns, now); end > halt.until) halt = {end, index};
    }
    if (halt.until > now) return halt;
    passed_ = now;
    return std::nullopt;
  }

  /// `drain` is when the work without a budget will be done.
  void launch(Duration now, GpuTurns turns, Duration drain, const GpuPlatform& platform) {
    const Duration price = gpu_price(claim_.piece, platform);
    const Duration background =
        drain > now ? std::min(drain - now, platform.longest_request + kGpuLead) + platform.overhead
                    : Duration{};
    turn_.until = std::max(drained_by(turns, now), now + background) + price;
    turn_.queued = queued_.value_or(now);
    turn_.launched = now;
    turn_.booked += price;
    turn_.is_in_flight = 1;
    --pieces_left_;
  }

  /// `used` is the request's device time, of which `certain` can't be anything else's.
  void finish(Duration now, Duration used, Duration certain) {
    using namespace std::chrono_literals;
    // Timing a request adds a little to it.
    const Duration charge = std::max(certain - certain / 64 - 20us, 0ns);
    left_ -= charge;
    report_.overlong += charge > claim_.piece ? 1U : 0U;
    report_.overruns +=
        job_.charged <= claim_.budget && job_.charged + charge > claim_.budget && is_in_job() ? 1U : 0U;
    job_ = {job_.used + used, job_.charged + charge, job_.waited + now - asked_.value_or(now),
            job_.requests + 1};
    ++report_.requests;
    report_.used += used;
    report_.longest_request = std::max(report_.longest_request, used);
    if (is_in_job()) {
      report_.longest_job = std::max(report_.longest_job, job_.used);
      report_.longest_wait = std::max(report_.longest_wait, job_.waited);
      report_.most_requests = std::max(report_.most_requests, job_.requests);
    }
    asked_.reset();
    turn_.is_in_flight = 0;
    if (pieces_left_ == 0) turn_.holds_until = {};
  }

  void end_job() {
    foresee();
    release_.reset();
    asked_.reset();
    turn_.holds_until = {};
  }

 private:
  struct JobUse {
    Duration used{};
    Duration charged{};
    Duration waited{};
    std::uint64_t requests = 0;
  };

  /// A debt is paid off first.
  void refill(Duration time) {
    const std::int64_t periods = std::min((time - refilled_) / claim_.period, -left_ / claim_.budget + 2);
    left_ = std::min(claim_.budget,
                     std::min(left_, Duration{}) + claim_.budget * std::max<std::int64_t>(periods, 1));
    pieces_left_ = claim_.pieces;
    refilled_ = time;
    turn_.deadline = time + claim_.deadline;
  }

  void begin_request(Duration now) {
    asked_ = now;
    queued_.reset();
    is_postponed_ = false;
    if (!release_ || job_.requests > 0) return;
    // The others may have the device while a job prepares, so it learns how long that takes.
    const Duration lead_in = std::min(now - *release_, claim_.deadline);
    soonest_ = report_.requests == 0 ? lead_in : std::min(lead_in, soonest_ + (lead_in - soonest_) / 16);
    latest_ = std::max(lead_in, latest_ - (latest_ - lead_in) / 16);
    foresee();
  }

  void foresee() {
    if (!release_) return;
    turn_.quiet_until = *release_ + claim_.period;
    expect(is_periodic_ ? turn_.quiet_until : -claim_.deadline);
  }

  void expect(Duration release) {
    turn_.expected_from = release + soonest_;
    turn_.expected_until = release + latest_ + std::chrono::microseconds{500};
  }

  GpuClaim claim_;
  bool is_periodic_;
  GpuTurn turn_;
  GpuReport report_;
  Duration refilled_ = -kNever;
  Duration left_{};
  std::int64_t pieces_left_ = 0;
  std::optional<Duration> release_;
  JobUse job_;
  std::optional<Duration> asked_;
  std::optional<Duration> queued_;
  Duration passed_{};
  bool is_postponed_ = false;
  Duration soonest_{};  ///< From a release to the first request, lately.
  Duration latest_{};
};

}  // namespace takt::detail
