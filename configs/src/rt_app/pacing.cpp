#include "rt_app/pacing.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "yaml_tree.hpp"

namespace takt::rt_app {
namespace {

/// The pacing that `thread` has if its waits return at once.
Pacing find_own_pacing(const Thread& thread) {
  if (has_steady_event(thread, Event::Kind::timer)) return {Pacing::Kind::timer};
  if (thread.reservation && thread.reservation->is_enforced && has_steady_event(thread, Event::Kind::yield))
    return {Pacing::Kind::yield, thread.reservation->period};
  return {has_steady_event(thread, Event::Kind::sleep) ? Pacing::Kind::sleep : Pacing::Kind::busy};
}

class PacingSolver {
 public:
  explicit PacingSolver(std::vector<Thread>& threads) : threads_{threads}, pacings_(threads.size()) {
    for (std::size_t index = 0; index < threads.size(); ++index) {
      if (threads[index].instance_count > 0) add_thread(index);
    }
  }

  std::vector<std::optional<Pacing>> solve() && {
    for (const auto& [ref, users] : timer_users_) share_timer(ref, users);
    // Each step is less exact than the one before, so it is tried only when that makes no progress.
    while (resolve_waiters(true) || resolve_waiters(false) || pace_one_waiter_by_itself()) {
    }
    return std::move(pacings_);
  }

 private:
  struct WaitQueue {
    std::set<std::size_t> wakers;
    std::set<std::size_t> waiters;
    bool wakes_one = false;
  };

  void add_thread(std::size_t index) {
    Thread& thread = threads_[index];
    for (const Phase& phase : thread.phases) {
      for (const Event& event : phase.events) {
        if (is_wake_event(event)) queues_[event.resource].wakers.insert(index);
        if (event.kind == Event::Kind::wake_one) queues_[event.resource].wakes_one = true;
        if (event.kind == Event::Kind::wait) queues_[event.resource].waiters.insert(index);
      }
    }
    std::set<std::string> refs;
    for (const Event* timer : list_steady_events(thread, Event::Kind::timer)) refs.insert(timer->resource);
    for (const std::string& ref : refs) {
      if (!ref.starts_with("unique")) timer_users_[ref].push_back(index);
    }
    if (refs.size() > 1)
      thread.differences.load_changes.emplace(
          "its timers have different refs and run side by side, but were taken as one");
    if (refs.empty() && has_steady_event(thread, Event::Kind::wait)) {
      unresolved_[index] = list_steady_events(thread, Event::Kind::wait);
    } else {
      pacings_[index] = find_own_pacing(thread);
    }
  }

  /// Each use of a timer advances it by the user's period, so its users take turns, and each has the sum of
  /// their periods. They keep their turns if their jobs differ by less than any one period.
  void share_timer(const std::string& ref, const std::vector<std::size_t>& users) {
    const Thread& first = threads_[users.front()];
    if (users.size() == 1 && first.instance_count == 1) return;
    Duration period_sum{};
    Duration min_period = kLongestDuration;
    std::set<Duration> job_lengths{};
    bool takes_turns = !ref.empty();
    for (const std::size_t user : users) {
      const Thread& thread = threads_[user];
      const std::vector<const Event*> timers = list_steady_events(thread, Event::Kind::timer);
      const Duration period = timers.front()->duration;
      takes_turns = takes_turns && thread.delay == first.delay && thread.loop_count == first.loop_count &&
                    std::ranges::all_of(timers, [&](const Event* timer) {
                      return timer->resource == ref && timer->duration == period;
                    });
      add_repeated(period_sum, period, thread.instance_count);
      min_period = std::min(min_period, period);
      for (const ThreadJob& job : list_computing_jobs(thread, {Pacing::Kind::timer}).jobs)
        job_lengths.insert(job.cpu_time + job.sleep_time);
    }
    if (users.size() > 1 && !job_lengths.empty() &&
        *job_lengths.rbegin() - *job_lengths.begin() >= min_period)
      takes_turns = false;
    const std::string timer =
        ref.empty() ? "the timer with no ref" : fmt::format("the timer \"{}\"", excerpt(ref));
    for (const std::size_t user : users) {
      Differences& differences = threads_[user].differences;
      if (takes_turns) {
        pacings_[user] = {Pacing::Kind::timer, period_sum};
        differences.notes.insert(
            fmt::format("threads take turns at {}, so each gets it every {}", timer, to_string(period_sum)));
      } else {
        differences.load_changes.insert(
            fmt::format("it kept its own period, but in rt-app threads take turns at {}, about every {}; a "
                        "ref that starts "
                        "with \"unique\" is not shared",
                        timer, to_string(period_sum)));
      }
    }
  }

  /// A thread's loop needs all of its waits to end, so the rate of any one of them bounds its load.
  bool resolve_waiters(bool needs_all_wakers) {
    const std::size_t unresolved_count = unresolved_.size();
    for (auto entry = unresolved_.begin(); entry != unresolved_.end();) {
      const bool is_resolved = std::ranges::any_of(entry->second, [&](const Event* wait) {
        return resolve_waiter(entry->first, wait->resource, needs_all_wakers);
      });
      entry = is_resolved ? unresolved_.erase(entry) : std::next(entry);
      if (is_resolved && !needs_all_wakers) break;
    }
    return unresolved_.size() < unresolved_count;
  }

  bool resolve_waiter(std::size_t waiter, const std::string& queue_name, bool needs_all_wakers) {
    const WaitQueue& queue = queues_[queue_name];
    const bool is_barrier = queue_name.starts_with("barrier");
    const bool has_all_wakers = std::ranges::all_of(
        queue.wakers, [&](std::size_t waker) { return waker == waiter || pacings_[waker]; });
    if (needs_all_wakers && !has_all_wakers) return false;
    double wakes_per_nanosecond = 0;
    double wakes_at_once = 0;
    std::vector<std::string> waker_names;
    for (const std::size_t waker : queue.wakers) {
      const std::optional<Pacing>& pacing = pacings_[waker];
      if (!pacing || (is_barrier && !waker_names.empty())) continue;
      const std::vector<ThreadJob> jobs = list_waking_jobs(threads_[waker], *pacing, queue_name).jobs;
      const Duration gap = jobs.empty() ? Duration{} : std::ranges::min(jobs, {}, &ThreadJob::period).period;
      if (gap == Duration{}) continue;
      const double wake_count =
          static_cast<double>(std::ranges::max(jobs, {}, &ThreadJob::wake_count).wake_count) *
          (is_barrier ? 1 : threads_[waker].instance_count);
      wakes_at_once += wake_count;
      wakes_per_nanosecond += wake_count / static_cast<double>(gap.count());
      waker_names.push_back(excerpt(threads_[waker].name));
    }
    if (waker_names.empty()) return false;

    const Duration interval{std::max(std::llround(1 / wakes_per_nanosecond), 1LL)};
    pacings_[waiter] = {Pacing::Kind::wait, interval, queue_name};
    Differences& differences = threads_[waiter].differences;
    const std::string name = excerpt(queue_name);
    differences.notes.insert(
        fmt::format("it became an event task, which {} must release", fmt::join(waker_names, " and ")));
    if (wakes_at_once > 1)
      differences.load_changes.insert(
          fmt::format("wake-ups of {} can come in bursts, and its period is their mean gap", name));
    if (!has_all_wakers && !is_barrier)
      differences.load_changes.insert(
          fmt::format("wake-ups of {} by threads with no known rate are left out", name));
    if (queue.wakes_one && (queue.waiters.size() > 1 || threads_[waiter].instance_count > 1))
      differences.load_changes.insert(
          fmt::format("a wake-up of {} reaches one of several waiters, but counts for each", name));
    return true;
  }

  bool pace_one_waiter_by_itself() {
    for (const auto& [index, waits] : unresolved_) {
      if (const Pacing pacing = find_own_pacing(threads_[index]); pacing.kind != Pacing::Kind::busy) {
        pacings_[index] = pacing;
        unresolved_.erase(std::size_t{index});
        return true;
      }
    }
    return false;
  }

  std::vector<Thread>& threads_;
  std::vector<std::optional<Pacing>> pacings_;
  std::map<std::string, std::vector<std::size_t>> timer_users_;
  std::map<std::string, WaitQueue> queues_;
  std::map<std::size_t, std::vector<const Event*>> unresolved_;  ///< Threads, with their waits.
};

}  // namespace

std::vector<std::optional<Pacing>> find_pacings(std::vector<Thread>& threads) {
  return PacingSolver{threads}.solve();
}

}  // namespace takt::rt_app
