#include "run/stepper.hpp"

#include <poll.h>

#include <deque>
#include <numeric>

#include "run/server_dispatcher.hpp"
#include "run/simulated_clock.hpp"

namespace takt {
namespace {

/// All tasks, in the order in which the plan runs those that are released together.
Lane by_urgency(const TaskSet& set, const Plan& plan) {
  Lane all{.tasks = std::vector<std::size_t>(set.tasks.size())};
  std::iota(all.tasks.begin(), all.tasks.end(), std::size_t{0});
  const std::vector<detail::LaneOrderKey> keys = detail::get_lane_order_keys(set);
  const auto get_lane = [&](std::size_t task) -> const Lane& { return plan.lanes[plan.tasks[task].lane]; };
  std::ranges::sort(all.tasks, {}, [&](std::size_t task) {
    const Lane& lane = get_lane(task);
    return std::tuple{lane.kind == Lane::Kind::framed ? lane.reservation.deadline : kNever,
                      keys[task].deadline, keys[task].rank};
  });
  all.catches_up = std::ranges::all_of(
      all.tasks, [&](std::size_t task) { return !set.tasks[task].is_event() || get_lane(task).catches_up; });
  return all;
}

}  // namespace

class Stepper::Jobs final : public Dispatcher {
 public:
  Jobs(const TaskSet& set, const Plan& plan, Program& program, Failures& failures)
      : Dispatcher{set, by_urgency(set, plan), program, failures, detail::JobQueue::Order::release} {
    program.post->simulated = TimePoint{};
    for (std::size_t task = 0; task < set.tasks.size(); ++task) {
      // Events from before the first step were stamped by the real clock.
      detail::Mailbox& mailbox = program.post->mailboxes[task];
      if (mailbox.collect() > 0) mailbox.post(TimePoint{});
      for (const int descriptor : program.bindings[task].descriptors) watches_.emplace_back(task, descriptor);
    }
    for (std::size_t index = 0; index < set.servers.size(); ++index) {
      if (program.services[index])
        servers_.emplace_back(set, index, program, failures).service().begin(TimePoint{}, kNoTimeout);
    }
    has_news_ = queue_.listens() || !servers_.empty();
  }

  void add_servers(Report& report) const {
    for (const ServerSpec& server : set_.servers) report.servers.push_back({.name = server.name});
    for (const ServerDispatcher& server : servers_)
      report.servers[server.index()] = server.read(report.notes);
  }

  using Dispatcher::run_start_hooks;
  using Dispatcher::run_stop_hooks;

  /// Returns the time reached, which is short of `end` if a stop was requested.
  Duration run(Duration now, Duration end) {
    while (!is_ending()) {
      if (has_news_) attend(now);
      if (!queue_.has_job()) {
        const Duration next =
            has_news_ ? std::min(queue_.next_release(), queue_.next_timeout()) : queue_.next_release();
        if (next >= end && (now == end || !has_news_)) return end;
        now = std::clamp(next, now, end);
        program_.post->simulated.store(TimePoint{now}, std::memory_order_relaxed);
        if (now < end) queue_.release(now);
        continue;
      }
      ticket_ = queue_.take();
      questions_ = 0;
      if (!run_job()) {
        queue_.retire(ticket_, now);
      } else if (!cancelled_) {
        queue_.finish(ticket_, now, now);
      }
    }
    return now;
  }

 private:
  /// The servers' turn comes when no task has a job.
  void attend(Duration now) {
    const TimePoint time{now};
    if (!queue_.has_job()) {
      for (ServerDispatcher& server : servers_) serve(server, time);
    }
    for (const auto& [task, descriptor] : watches_) {
      pollfd polled{descriptor, POLLIN, 0};
      detail::Mailbox& mailbox = program_.post->mailboxes[task];
      // A job that is about to run would read it.
      if (queue_.has_job() || mailbox.has_mail()) continue;
      if (::poll(&polled, 1, 0) > 0 && (polled.revents & POLLNVAL) == 0) mailbox.post(time);
    }
    queue_.collect(now);
    while (const auto task = queue_.expire(now))
      report_timeout(program_, failures_, set_.tasks[*task],
                     TimePoint{program_.ledgers[*task].last_timeout.get()});
  }

  /// A queue's worth at most, since jobs that take no time could post more for ever.
  void serve(ServerDispatcher& server, TimePoint time) {
    server.attempt([&](Service& service) {
      for (int left = server.server().queue; left > 0 && !is_ending(); --left) {
        if (service.run_job(time)) {
          server.record({.posted = time}, time);
        } else if (!service.poll()) {
          return;
        }
      }
    });
  }

  Duration budget_left() noexcept override {
    constexpr int kParts = 100;
    return job_budget() * (kParts - std::min(questions_++, kParts)) / kParts;
  }
  [[nodiscard]] bool is_ending() const noexcept override { return program_.stop.is_requested(); }

  int questions_ = 0;
  bool has_news_ = false;
  std::vector<std::pair<std::size_t, int>> watches_;
  std::deque<ServerDispatcher> servers_;
};

Stepper::Stepper(const TaskSet& set, Program& program)
    : set_{set}, program_{program}, plan_{analyze(set)}, failures_{set} {}

Stepper::~Stepper() {
  if (jobs_) jobs_->run_stop_hooks();
  program_.post->simulated = kNoTimeout;
}

void Stepper::step(Duration duration) {
  if (stepping_) throw Error{Error::Kind::input, "step was called from a job"};
  stepping_ = true;
  use_simulated_clock({program_.post, &program_.post->simulated});
  if (!jobs_) {
    jobs_ = std::make_unique<Jobs>(set_, plan_, program_, failures_);
    jobs_->run_start_hooks();
  }
  if (!over_) now_ = jobs_->run(now_, std::min(now_ + duration, kNever));
  program_.post->simulated = TimePoint{now_};
  stepping_ = false;
  if (program_.stop.is_requested()) wait();
}

Report Stepper::wait() {
  if (stepping_) return report();
  if (!over_) {
    over_ = true;
    jobs_->run_stop_hooks();
    program_.stop.reset();
    failures_.rethrow();
  }
  return report();
}

Report Stepper::report() const {
  Report report{
      .scheduler = plan_.scheduler, .simulated = true, .duration = now_, .notes = failures_.notes()};
  for (std::size_t i = 0; i < set_.tasks.size(); ++i) {
    report.tasks.push_back(program_.ledgers[i].read(set_.tasks[i], now_, now_));
  }
  if (jobs_) jobs_->add_servers(report);
  return report;
}

}  // namespace takt
