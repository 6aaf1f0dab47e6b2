#include "arbiter/fair_share_scheduler.hpp"

namespace takt::gpu {
namespace {

/// A command that pauses keeps this many intervals of what it is owed, and no more.
constexpr int kMaxCreditIntervals = 4;

/// A counter that went back, or ran faster than the clock, has been overwritten.
Duration get_increase(std::uint64_t after, std::uint64_t before, Duration elapsed) {
  return std::clamp(Duration{static_cast<std::int64_t>(after - before)}, 0ns, 2 * elapsed + 10ms);
}

double to_double(Duration time) { return static_cast<double>(time.count()); }

}  // namespace

std::vector<std::int64_t> FairShareScheduler::rank_commands(Duration now,
                                                            std::span<const ClientUsage> clients) {
  const Duration elapsed = std::min<Duration>(now - std::exchange(decided_at_, now), 1s);
  read_usage(elapsed, clients);
  charge_commands(elapsed);
  limit_credit(elapsed);
  std::vector<std::int64_t> order;
  order.reserve(commands_.size());
  for (const auto& [id, command] : commands_) order.push_back(id);
  // Under `fair` an idle command holds nobody up, so it can keep its rank for when it wakes.
  std::ranges::stable_sort(order, {}, [&](std::int64_t id) {
    const Command& command = commands_.at(id);
    return std::pair{policy_ != GpuPolicy::fair && !command.is_active, command.virtual_time};
  });
  const bool is_shared =
      std::ranges::count_if(commands_, [](const auto& entry) { return entry.second.is_active; }) > 1;
  first_command_ = order.empty() ? 0 : order.front();
  holds_token_ = policy_ != GpuPolicy::fair && is_shared;
  return order;
}

Duration FairShareScheduler::get_slice() const {
  if (policy_ == GpuPolicy::fair || commands_.empty()) return interval_;
  double max_weight = 0;
  for (const auto& [id, command] : commands_) max_weight = std::max(max_weight, command.weight);
  const double fraction = commands_.at(first_command_).weight / max_weight;
  return std::max(std::chrono::duration_cast<Duration>(interval_ * fraction), interval_ / 16);
}

void FairShareScheduler::read_usage(Duration elapsed, std::span<const ClientUsage> clients) {
  for (auto& [id, command] : commands_) command = {.virtual_time = command.virtual_time};
  std::map<std::size_t, ClientUsage> usage;
  for (const ClientUsage& client : clients) {
    Command& command = commands_[client.command_id];
    const auto last = last_usage_.find(client.client_index);
    if (last != last_usage_.end() && last->second.command_id == client.command_id) {
      command.busy_time += get_increase(client.busy_time, last->second.busy_time, elapsed);
      command.demand_time += get_increase(client.demand_time, last->second.demand_time, elapsed);
    }
    command.weight = client.weight;
    command.is_active = command.is_active || client.is_active;
    usage[client.client_index] = client;
  }
  last_usage_ = std::move(usage);
  std::erase_if(commands_, [](const auto& entry) { return entry.second.weight == 0; });
}

/// A stalled stream is charged in full to its own command, so the charges are scaled to add up to `elapsed`
/// at most.
void FairShareScheduler::charge_commands(Duration elapsed) {
  Duration total{};
  for (auto& [id, command] : commands_) total += command.busy_time = std::min(command.busy_time, elapsed);
  const double scale = total > elapsed ? to_double(elapsed) / to_double(total) : 1;
  for (auto& [id, command] : commands_) {
    const Duration idle_time = holds_token_ && id == first_command_
                                   ? std::max(elapsed - std::max(total, command.demand_time), 0ns)
                                   : 0ns;
    command.virtual_time += (scale * to_double(command.busy_time) + to_double(idle_time)) / command.weight;
  }
}

/// The system's virtual time is the least among the commands that wanted the device throughout.
void FairShareScheduler::limit_credit(Duration elapsed) {
  const auto is_new = [](const Command& command) { return command.virtual_time == Command{}.virtual_time; };
  const auto is_backlogged = [&](const Command& command) {
    return !is_new(command) && command.demand_time > elapsed * 7 / 8;
  };
  std::optional<double> min_backlogged;
  double max_time = 0;
  for (const auto& [id, command] : commands_) {
    max_time = std::max(max_time, command.virtual_time);
    if (is_backlogged(command))
      min_backlogged = std::min(min_backlogged.value_or(command.virtual_time), command.virtual_time);
  }
  const double system_time = min_backlogged.value_or(max_time);
  for (auto& [id, command] : commands_) {
    const double credit = is_new(command) ? 0 : to_double(kMaxCreditIntervals * interval_) / command.weight;
    command.virtual_time = std::max(command.virtual_time - system_time, -credit);
  }
}

}  // namespace takt::gpu
