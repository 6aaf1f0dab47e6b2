#include "arbiter/iteration_scheduler.hpp"

#include <takt/detail/pairing.hpp>

namespace takt::gpu {
namespace {

/// Jobs change as they go, so all is measured again after this many turns for each.
constexpr std::int64_t kTurnsToForget = 32;

bool is_among(std::uint64_t client_mask, std::size_t client_index) {
  return (client_mask & get_client_bit(client_index)) != 0;
}

}  // namespace

IterationScheduler::Decision IterationScheduler::decide(Duration now,
                                                        const std::map<std::size_t, Progress>& progress) {
  std::uint64_t all = 0;
  for (const auto& [client_index, seen] : progress) {
    if (seen.iterations == 0 && seen.needs_memory == 0 && !members_.contains(client_index)) continue;
    Progress& kept = members_[client_index].now = seen;
    kept.since = validate_timestamp(seen.since, now + 1s);
    kept.busy = validate_timestamp(seen.busy, now);
    is_memory_constrained_ = is_memory_constrained_ || seen.needs_memory != 0;
    all |= get_client_bit(client_index);
  }
  if (all == 0) return {};
  if (next_ == 0 && is_turn_over(now)) {
    learn();
    next_ = choose(now);
    running_ &= next_;
  }
  if (next_ != 0 && are_others_suspended(now)) {
    running_ = std::exchange(next_, 0);
    started_ = now;
    const bool forgets = ++turns_ % (kTurnsToForget * std::ssize(members_)) == 0;
    for (auto& [client_index, member] : members_) {
      member.at_start = member.now;
      if (is_among(running_, client_index)) member.last_turn = turns_;
      if (forgets) member = {member.now, member.now, member.last_turn};
    }
  }
  return {all & ~running_, is_memory_constrained_ ? all & ~(running_ | next_) : 0,
          is_memory_constrained_ && next_ == 0 ? running_ : 0};
}

/// Memory may be enough again. If it is not, a restore will fail and say so.
void IterationScheduler::remove_client(std::size_t client_index) {
  if (members_.erase(client_index) == 0) return;
  for (auto& [other, member] : members_) member.gains.erase(client_index);
  if (is_among(running_ | next_, client_index)) {
    started_ = -kNever;
    for (auto& [other, member] : members_) member.at_start = member.now;
  }
  running_ &= ~get_client_bit(client_index);
  next_ = 0;
  is_memory_constrained_ = false;
}

bool IterationScheduler::is_stalled(const JobState& member, Duration now) const {
  const Duration usual = member.now.busy / static_cast<std::int64_t>(std::clamp<std::uint64_t>(
                                               member.now.iterations, 1, INT64_MAX));
  return member.now.execution_state == ExecutionState::running &&
         (now - member.now.since) / 4 > std::max(usual, slice_ / 4);
}

bool IterationScheduler::is_turn_over(Duration now) const {
  bool has_holder = false;
  bool is_measured = true;
  for (const auto& [client_index, member] : members_) {
    const bool holds = is_among(running_, client_index);
    if (!holds && (member.now.needs_memory != 0 && member.last_turn == 0)) return true;
    has_holder = has_holder || (holds && (is_memory_constrained_ || !is_stalled(member, now)));
    is_measured = is_measured && (!holds || member.now.iterations > member.at_start.iterations ||
                                  member.now.needs_memory != 0);
  }
  return !has_holder || (is_memory_constrained_ && std::popcount(running_) > 1) ||
         (now >= started_ + slice_ && is_measured);
}

/// One that is stalled and holds memory that the next needs is waited for all the same.
bool IterationScheduler::are_others_suspended(Duration now) const {
  return std::ranges::all_of(members_, [&](const auto& entry) {
    const Progress& seen = entry.second.now;
    if (is_among(next_, entry.first)) return true;
    if (is_memory_constrained_ && seen.can_evict != 0) return seen.execution_state == ExecutionState::evicted;
    return seen.execution_state != ExecutionState::running || is_stalled(entry.second, now);
  });
}

void IterationScheduler::learn() {
  std::vector<std::pair<std::size_t, double>> paces;
  for (const auto& [client_index, member] : members_) {
    if (!is_among(running_, client_index)) continue;
    if (member.now.iterations <= member.at_start.iterations || member.now.busy <= member.at_start.busy)
      return;
    paces.emplace_back(client_index,
                       static_cast<double>((member.now.busy - member.at_start.busy).count()) /
                           static_cast<double>(member.now.iterations - member.at_start.iterations));
  }
  if (paces.size() == 1) members_[paces[0].first].pace = paces[0].second;
  if (paces.size() != 2) return;
  double gain = 0;
  for (const auto& [client_index, pace] : paces) {
    const std::optional<double> alone = members_[client_index].pace;
    if (!alone) return;
    gain += *alone / pace;
  }
  members_[paces[0].first].gains[paces[1].first] = members_[paces[1].first].gains[paces[0].first] = gain;
}

std::uint64_t IterationScheduler::choose(Duration now) const {
  const auto first = std::ranges::min_element(members_, {}, [&](const auto& entry) {
    return std::pair{!is_memory_constrained_ && is_stalled(entry.second, now), entry.second.last_turn};
  });
  const std::optional<std::size_t> partner =
      is_memory_constrained_ || !first->second.pace ? std::nullopt : partner_of(first->first, now);
  return get_client_bit(first->first) | (partner ? get_client_bit(*partner) : 0);
}

std::optional<std::size_t> IterationScheduler::partner_of(std::size_t client_index, Duration now) const {
  std::vector<std::size_t> client_mask;
  for (const auto& [other, member] : members_) {
    if (!member.pace || is_stalled(member, now)) continue;
    if (other != client_index && !member.gains.contains(client_index)) return other;
    client_mask.push_back(other);
  }
  const auto gain = [&](std::size_t a, std::size_t b) {
    const auto& gains = members_.at(client_mask[a]).gains;
    return gains.contains(client_mask[b]) ? gains.at(client_mask[b]) : 0;
  };
  for (const auto& [a, b] : detail::choose_pairs(client_mask.size(), client_mask.size(), gain)) {
    if (client_mask[a] == client_index || client_mask[b] == client_index)
      return client_mask[a] + client_mask[b] - client_index;
  }
  return std::nullopt;
}

}  // namespace takt::gpu
