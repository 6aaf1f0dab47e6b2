#include "simulator/simulated_gpu.hpp"

#include "arithmetic.hpp"

namespace takt {
namespace {

GpuPlatform gpu_platform_of(const TaskSet& set, const Plan& plan) {
  return plan.ideal ? GpuPlatform{set.platform.gpu.longest_request, 0ns, 0ns} : set.platform.gpu;
}

}  // namespace

SimulatedGpu::SimulatedGpu(const TaskSet& set, const Plan& plan, const SimulationOptions& options)
    : platform_{gpu_platform_of(set, plan)},
      device_{{.gap = 0ns, .context_switch = platform_.overhead * 7 / 10}},

      places_(set.tasks.size()) {
  for (const std::size_t index : gpu_tasks(set)) {
    const Task& task = set.tasks[index];
    places_[index] = users_.size();
    users_.push_back(
        {{GpuClaim::of(task), !task.is_event()}, plan.tasks[index].lane, device_.open_stream(0).value_or(0)});
    turns_.push_back(users_.back().account.turn());
  }
  for (const Duration length : options.gpu_background) {
    const std::int64_t context = std::ssize(background_) + 1;
    background_.push_back({length, device_.open_stream(context).value_or(0)});
    if (is_time_sliced()) device_.set_time_slice(context, get_time_slice());
  }
}

void SimulatedGpu::start_job(std::size_t task, Duration release) {
  users_[places_[task]].account.start_job(release);
  turns_[places_[task]] = users_[places_[task]].account.turn();
}

void SimulatedGpu::end_job(std::size_t task, Duration now) {
  users_[places_[task]].account.end_job();
  publish(places_[task], now);
}

std::optional<Duration> SimulatedGpu::request(std::size_t task, Duration length, Duration now) {
  const std::size_t place = places_[task];
  User& user = users_[place];
  advance(now);
  if (user.account.turn().is_in_flight == 0) {
    const auto halt = user.account.ask(now, turns_);
    user.awaits_turn = halt.value_or(detail::GpuHalt{}).turn;
    if (!halt) {
      user.account.launch(now, turns_, drain_, platform_);
      device_.submit(user.stream, length, now);
    }
    turns_[place] = user.account.turn();
    if (halt) return halt->until;
  }
  user.awaits_device = device_.get_completed_count(user.stream) < device_.get_submitted_count(user.stream);
  if (user.awaits_device) return kNever / 4;
  user.account.finish(now, length, length);
  publish(place, now);
  return std::nullopt;
}

void SimulatedGpu::publish(std::size_t place, Duration now) {
  turns_[place] = users_[place].account.turn();
  for (User& user : users_) {
    if (user.awaits_turn != place) continue;
    user.awaits_turn = detail::GpuHalt::kNobody;
    roused.push_back(user.lane);
  }
  for (Greedy& greedy : background_) greedy.next = std::min(greedy.next, now);
}

Duration SimulatedGpu::next_event() const {
  Duration next = device_.get_next_event_time();
  for (const Greedy& greedy : background_) next = std::min(next, greedy.next);
  return next;
}

void SimulatedGpu::advance(Duration now) {
  device_.advance(now);
  for (User& user : users_) {
    if (!user.awaits_device ||
        device_.get_completed_count(user.stream) < device_.get_submitted_count(user.stream))
      continue;
    user.awaits_device = false;
    roused.push_back(user.lane);
  }
  for (Greedy& greedy : background_) {
    if (greedy.next <= now) try_launch(greedy, now);
  }
}

/// The programs take turns by request. Each knows the length of its own, and how much work is left.
void SimulatedGpu::try_launch(Greedy& greedy, Duration now) {
  Duration drain = now;
  for (const Greedy& each : background_) drain += device_.get_remaining_time(each.stream);
  const Duration end = drain + greedy.length;
  auto halt = detail::find_job_conflict(turns_, now, drain, end, 2 * platform_.longest_request);
  if (!halt && !is_time_sliced())
    halt = detail::limit_unsliced_work(turns_, now, drain, greedy.length, platform_.longest_request);
  // The verdict provides for one time-sliced context at once.
  if (!halt && is_time_sliced() && drain > now) halt = {drain};
  greedy.next = std::max(halt ? halt->until : end - kGpuLead, now + 5us);
  if (!halt && device_.submit(greedy.stream, greedy.length, now) != 0) {
    drain = end;
    greedy.next = std::max(greedy.next, is_time_sliced() ? end + 5us : now);
  }
  drain_ = is_time_sliced() ? now : drain;
}

}  // namespace takt
