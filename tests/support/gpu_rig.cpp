#include "support/gpu_rig.hpp"

#include <deque>
#include <numeric>

#include "arbiter/client_table.hpp"
#include "client/best_effort_throttle.hpp"
#include "client/budget_throttle.hpp"
#include "device/simulated.hpp"

namespace takt::test {
namespace {

using namespace std::chrono_literals;

// A launch and an event as they cost on an H100's host, and an ordinary thread's timer slack.
constexpr Duration kLaunchCost = 3300ns;
constexpr Duration kEventCost = 1500ns;
constexpr Duration kWakeUpDelay = 55us;
constexpr Duration kRigStart = 10s;

/// A program with the layer in it: its launching thread, and the layer's polling thread.
class SimulatedClient {
 public:
  SimulatedClient(RigProgram program, std::int64_t process, gpu::SharedModel& model, const Duration& clock,
                  gpu::ClientTable* clients)
      : program_{std::move(program)},
        model_{model},
        stream_{model, program_.context.value_or(process), &clock},
        next_step_{kRigStart + program_.from} {
    if (clients == nullptr) return;
    const Duration work = std::accumulate(program_.kernels.begin(), program_.kernels.end(), 0ns) * 5 / 4;
    const GpuClaim claim{work, work, 1, program_.period, program_.period};
    gpu::ConnectRequest request{.command_id = program_.command_id,
                                .weight = program_.weight,
                                .time_slice = program_.context ? 0ns : gpu::kShortTimeSlice,
                                .count = is_job() ? 1U : 0U};
    request.terms[0] = {{}, claim, {program_.allowed_wait, INT64_MAX}};
    const gpu::ConnectResponse response = clients->admit(request, process);
    if (response.answer != gpu::ConnectResponse::kAccepted) throw std::runtime_error{response.reason.get()};
    mapping_.attach(clients->get_memory(), response.client_index);
    throttle_ = is_job()
                    ? static_cast<gpu::LaunchThrottle*>(&budget_.emplace(mapping_, 0, claim, true, stream_))
                    : &best_effort_.emplace(mapping_, stream_);
    next_poll_ = is_job() ? kNever : next_step_;
  }

  /// Also wakes it if the word that it sleeps on has changed.
  Duration get_next_time(Duration now) {
    if (wait_.word != nullptr && wait_.word->load() != wait_.seen)
      next_step_ = std::min(next_step_, now + kWakeUpDelay);
    return std::min(next_step_, next_poll_);
  }

  void step(Duration now) {
    if (best_effort_ && next_poll_ <= now) {
      if (mapping_.get_arbiter_state().has_budgets && !program_.context)
        model_.at(now, [&](detail::GpuModel& device) {
          device.set_time_slice(device.get_context(stream_.get_index()), gpu::kShortTimeSlice);
        });
      next_poll_ = best_effort_->poll(now) + kWakeUpDelay;
    }
    if (next_step_ > now) return;
    wait_ = {};
    if (awaited_count_ > 0) {
      synchronize(now);
    } else if (now >= kRigStart + program_.until && !is_in_job_) {
      next_step_ = kNever;
    } else if (const std::uint64_t before = count_submitted(now);
               count_queued(now) + 3 >= detail::GpuModel::kQueueDepth) {
      next_step_ = now + 100us;
    } else if (launch(now)) {
      next_step_ =
          now + kLaunchCost + kEventCost * std::max(static_cast<int>(count_submitted(now) - before) - 1, 0);
      if ((program_.batch > 0 && launch_count_ % program_.batch == 0) || (is_job() && is_round_complete()))
        awaited_count_ = count_submitted(now);
    }
  }

  [[nodiscard]] Duration get_served_time(Duration now) const {
    return model_.at(
        now, [&](const detail::GpuModel& device) { return device.get_served_time(stream_.get_index()); });
  }

  std::vector<Duration> responses;
  RigResult result;

 private:
  [[nodiscard]] bool is_job() const { return program_.period > 0ns; }
  [[nodiscard]] bool is_round_complete() const { return launch_count_ % program_.kernels.size() == 0; }
  [[nodiscard]] std::uint64_t count_submitted(Duration now) const {
    return model_.at(
        now, [&](const detail::GpuModel& device) { return device.get_submitted_count(stream_.get_index()); });
  }
  [[nodiscard]] std::uint64_t count_queued(Duration now) const {
    return count_submitted(now) - model_.at(now, [&](const detail::GpuModel& device) {
      return device.get_completed_count(stream_.get_index());
    });
  }

  bool launch(Duration now) {
    if (is_job() && !std::exchange(is_in_job_, true)) {
      release_ = now;
      if (budget_) budget_->start_job(now);
    }
    const std::size_t index = launch_count_ % program_.kernels.size();
    const gpu::Request request{.key = index + 1, .stream_id = 1};
    gpu::LaunchRecord record;
    const bool is_throttled =
        throttle_ != nullptr && !(best_effort_ && best_effort_->try_launch_uncontended(request));
    if (const auto wait = is_throttled ? throttle_->begin_launch(request, now, record) : std::nullopt) {
      wait_ = *wait;
      next_step_ = wait->until + kWakeUpDelay;
      waiting_since_ = std::min(waiting_since_, now);
      result.max_launch_delay = std::max(result.max_launch_delay, now - waiting_since_);
      return false;
    }
    result.max_launch_delay = std::max(result.max_launch_delay, now - std::exchange(waiting_since_, kNever));
    result.refused_count += record.is_refused ? 1 : 0;
    if (!record.is_refused) stream_.occupy(program_.kernels[index]);
    if (record.needs_fence) throttle_->end_launch(request, now, record);
    ++launch_count_;
    return true;
  }

  void synchronize(Duration now) {
    if (const auto until = stream_.find_earliest_end({this, awaited_count_})) {
      next_step_ = std::max(*until, now + 1us);
      return;
    }
    awaited_count_ = 0;
    next_step_ = now + 5us + program_.idle;
    if (best_effort_ && best_effort_->is_contended()) best_effort_->mark_synchronized(1, now);
    if (!is_job() || !is_round_complete()) return;
    responses.push_back(now + 10us - release_);
    result.max_response = std::max(result.max_response, responses.back());
    is_in_job_ = false;
    if (budget_) budget_->end_job(now);
    next_step_ = release_ + program_.period * ((now - release_) / program_.period + 1);
  }

  RigProgram program_;
  gpu::SharedModel& model_;
  gpu::SimulatedStream stream_;
  gpu::SharedStateMapping mapping_;
  std::optional<gpu::BestEffortThrottle> best_effort_;
  std::optional<gpu::BudgetThrottle> budget_;
  gpu::LaunchThrottle* throttle_ = nullptr;
  Duration next_step_;
  Duration next_poll_ = kNever;
  gpu::WaitCondition wait_;
  Duration waiting_since_ = kNever;
  std::uint64_t awaited_count_ = 0;
  std::size_t launch_count_ = 0;
  bool is_in_job_ = false;
  Duration release_{};
};

}  // namespace

std::vector<RigResult> run_rig(const std::vector<RigProgram>& programs, std::optional<GpuPolicy> policy,
                               Duration length) {
  Duration now = kRigStart;
  const auto model = std::make_unique<gpu::SharedModel>();
  const auto table =
      policy ? std::make_unique<gpu::ClientTable>(ArbiterOptions{.policy = *policy}, -1, false) : nullptr;
  std::deque<SimulatedClient> clients;
  for (const RigProgram& program : programs)
    clients.emplace_back(program, 100 + std::ssize(clients), *model, now, table.get());

  Duration next_decision = table ? now : kNever;
  const auto run_until = [&](Duration end) {
    while (now < end) {
      if (next_decision <= now) next_decision = table->decide(now) + kWakeUpDelay;
      Duration next = std::min(next_decision, end);
      for (SimulatedClient& client : clients) {
        if (client.get_next_time(now) <= now) client.step(now);
      }
      for (SimulatedClient& client : clients) next = std::min(next, client.get_next_time(now));
      now = next;
    }
  };
  run_until(kRigStart + length / 5);
  std::vector<Duration> served_before;
  for (SimulatedClient& client : clients) {
    served_before.push_back(client.get_served_time(now));
    client.responses.clear();
  }
  run_until(kRigStart + length);
  std::vector<RigResult> results;
  for (SimulatedClient& client : clients) {
    std::ranges::sort(client.responses);
    client.result.share =
        static_cast<double>((client.get_served_time(now) - served_before[results.size()]).count()) /
        static_cast<double>((length * 4 / 5).count());
    client.result.p99 =
        client.responses.empty() ? 0ns : client.responses[(client.responses.size() - 1) * 99 / 100];
    results.push_back(client.result);
  }
  return results;
}

RigProgram rig_job() { return {.kernels = std::vector<Duration>(10, 100us), .period = 10ms}; }

}  // namespace takt::test
