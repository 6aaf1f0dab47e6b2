#include "arbiter/client_table.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/mman.h>

#include <set>

#include "linux/futex.hpp"

namespace takt::gpu {
namespace {

bool is_valid(const ConnectRequest& request) {
  const auto is_time = [](Duration time) { return time > 0ns && time <= kLongestDuration; };
  return request.weight >= 1e-3 && request.weight <= 1e3 && request.count <= request.terms.size() &&
         (request.time_slice == kNever || (request.time_slice >= 0ns && request.time_slice <= 1s)) &&
         std::ranges::all_of(request.budgets(), [&](const BudgetRequest& terms) {
           const auto& [budget, piece, pieces, deadline, period] = terms.claim;
           return is_time(budget) && is_time(piece) && is_time(deadline) && is_time(period) && pieces >= 1 &&
                  pieces <= 1000;
         });
}

ConnectResponse make_refusal(ConnectResponse::Answer answer, const std::string& reason) {
  return {answer, 0, FixedString<496>::of(reason)};
}

/// Nobody can shorten it under the others' mappings.
std::byte* map_sealed(const Descriptor& memory, std::size_t size) {
  require(error_of(::ftruncate(memory.get(), static_cast<off_t>(size))), "make the arbiter's shared memory");
  ::fcntl(memory.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL);
  void* address = ::mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, memory.get(), 0);
  require(error_of(address == MAP_FAILED ? -1 : 0), "map the arbiter's shared memory");
  return static_cast<std::byte*>(address);
}

}  // namespace

ClientTable::ClientTable(const ArbiterOptions& options, std::int64_t group, bool is_embedded)
    : platform_{options.platform},
      interval_{options.interval},
      share_scheduler_{options.policy, options.interval},
      iteration_scheduler_{options.slice},
      memory_{::memfd_create("takt-gpu", MFD_CLOEXEC | MFD_ALLOW_SEALING)},
      address_{map_sealed(memory_, layout_.size())} {
  ArbiterState& arbiter = get_arbiter_state();
  arbiter.policy = options.policy;
  arbiter.interval = interval_;
  arbiter.is_embedded = is_embedded;
  arbiter.group = group;
  publish_admission(test_clients(nullptr));
}

ClientTable::~ClientTable() {
  get_arbiter_state().valid_until = now();
  ++get_arbiter_state().epoch;
  futex_wake(get_arbiter_state().epoch, Reach::machine);
  ::munmap(address_, layout_.size());
}

BudgetAdmission ClientTable::test_clients(const ConnectRequest* newcomer) const {
  std::vector<const ConnectRequest*> clients;
  if (newcomer != nullptr) clients.push_back(newcomer);
  for (const auto& [client_index, request] : requests_) clients.push_back(&request);
  return test_budgets(clients, platform_);
}

void ClientTable::publish_admission(const BudgetAdmission& admission) const {
  std::uint64_t time_sliced_mask = 0;
  for (const auto& [client_index, request] : requests_)
    time_sliced_mask |= request.is_time_sliced() ? get_client_bit(client_index) : 0;
  ArbiterState& arbiter = get_arbiter_state();
  arbiter.platform.set(admission.platform);
  arbiter.max_context_count = admission.max_context_count;
  arbiter.time_sliced_mask = time_sliced_mask;
  arbiter.has_budgets =
      std::ranges::any_of(requests_, [](const auto& entry) { return entry.second.count > 0; });
}

ConnectResponse ClientTable::admit(ConnectRequest request, std::int64_t process) {
  if (request.version != kVersion)
    return make_refusal(ConnectResponse::kRefused, "it is from another version of takt");
  if (request.needs_slot == 0) return {ConnectResponse::kAccepted};
  if (!is_valid(request))
    return make_refusal(ConnectResponse::kRefused, "it does not understand the weight or the budget");
  std::size_t client_index = 0;
  while (requests_.contains(client_index)) ++client_index;
  if (client_index == kMaxClientCount)
    return make_refusal(ConnectResponse::kRefused, fmt::format("it has {} clients already", kMaxClientCount));
  if (request.command_id == 0) request.command_id = -1 - static_cast<std::int64_t>(client_index);
  if (request.count > 0 && std::ranges::any_of(requests_, [&](const auto& other) {
        return other.second.command_id == request.command_id && other.second.count > 0;
      }))
    return make_refusal(ConnectResponse::kTaken, "another process of the command has it");
  const BudgetAdmission admission = test_clients(&request);
  if (!admission.failure.empty()) return make_refusal(ConnectResponse::kDoesNotFit, admission.failure);

  Duration horizon{};
  for (const BudgetRequest& terms : request.budgets())
    horizon = std::max(horizon, 2 * (terms.claim.deadline + terms.claim.period) + terms.claim.piece + 1s);
  ClientSlot& slot = get_arbiter_state().slots.at(client_index);
  slot.reservation_count = request.count;
  slot.horizon = horizon;
  slot.rank = static_cast<std::uint64_t>(std::ranges::find(command_order_, request.command_id) -
                                         command_order_.begin());
  slot.process = process;
  slot.connect_request = requests_[client_index] = request;
  publish_admission(admission);
  get_arbiter_state().connected_mask |= get_client_bit(client_index);
  return {ConnectResponse::kAccepted, client_index};
}

void ClientTable::remove_client(std::size_t client_index) {
  get_arbiter_state().connected_mask &= ~get_client_bit(client_index);
  requests_.erase(client_index);
  publish_admission(test_clients(nullptr));
  iteration_scheduler_.remove_client(client_index);
  ClientState& state = get_client_state(client_index);
  for (auto* time : {&state.busy_until, &state.wants_until, &state.in_flight_until,
                     &state.waits_for_context_until, &state.waits_for_context_since, &state.delayed_until})
    *time = 0ns;
  for (auto* counter : {&state.launched, &state.used, &state.busy_time, &state.demand_time, &state.delay_time,
                        &state.has_short_time_slice, &state.requests})
    *counter = 0;
  state.overlong.set({});
  state.progress.set({});
  for (SharedReservation& shared : state.turns) {
    shared.turn.set({});
    shared.report.set({});
    for (auto* word : {&shared.finishes, &shared.rests}) {
      ++*word;
      futex_wake(*word, Reach::machine);
    }
  }
}

Duration ClientTable::decide(Duration now) {
  const bool has_new_ranks = decide_ranks(now);
  const bool has_new_turns = decide_turns(now);
  // With nobody to share with there is nothing to do but show that the arbiter lives.
  const Duration next_decision =
      now + (command_order_.size() > 1 || turns_.suspend_mask != 0 ? share_scheduler_.get_slice() : 100ms);
  ArbiterState& arbiter = get_arbiter_state();
  arbiter.slice_end = next_decision;
  // A client goes on by itself if the next decision is an interval late.
  arbiter.valid_until = next_decision + interval_;
  if (has_new_ranks || has_new_turns || arbiter.policy == GpuPolicy::timeslice) {
    ++arbiter.epoch;
    futex_wake(arbiter.epoch, Reach::machine);
  }
  return next_decision;
}

bool ClientTable::decide_ranks(Duration now) {
  std::vector<FairShareScheduler::ClientUsage> clients;
  for (const auto& [client_index, request] : requests_) {
    const ClientState& state = get_client_state(client_index);
    if (request.count == 0)
      clients.push_back({client_index, request.command_id, request.weight, state.busy_time, state.demand_time,
                         validate_timestamp(state.wants_until, now + 10s) > now});
  }
  command_order_ = share_scheduler_.rank_commands(now, clients);
  bool has_changed = false;
  for (const auto& [client_index, request] : requests_) {
    const auto rank = static_cast<std::uint64_t>(std::ranges::find(command_order_, request.command_id) -
                                                 command_order_.begin());
    has_changed = get_arbiter_state().slots[client_index].rank.exchange(rank) != rank || has_changed;
  }
  return has_changed;
}

/// The processes of one command may wait for each other, so only the first that iterates takes turns.
bool ClientTable::decide_turns(Duration now) {
  std::map<std::size_t, Progress> jobs;
  std::set<std::int64_t> command_ids;
  for (const auto& [client_index, request] : requests_) {
    const Progress progress = get_client_state(client_index).progress.get();
    const bool is_iterative = request.count == 0 && (progress.iterations > 0 || progress.needs_memory != 0 ||
                                                     progress.since != 0ns);
    if (is_iterative && command_ids.insert(request.command_id).second) jobs[client_index] = progress;
  }
  const IterationScheduler::Decision turns = iteration_scheduler_.decide(now, jobs);
  if (std::exchange(turns_, turns) == turns) return false;
  get_arbiter_state().evict_mask = turns.evict_mask;
  get_arbiter_state().memory_grant_mask = turns.memory_grant_mask;
  get_arbiter_state().suspend_mask = turns.suspend_mask;
  return true;
}

}  // namespace takt::gpu
