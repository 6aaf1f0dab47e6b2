#include "protocol/shared_state_mapping.hpp"

#include <sys/mman.h>

#include "linux/futex.hpp"

namespace takt::gpu {
namespace {

constexpr int kReadWrite = PROT_READ | PROT_WRITE;
constexpr int kEmpty = MAP_PRIVATE | MAP_ANONYMOUS;

/// A timestamp of work without a budget that lies further ahead is not valid.
constexpr Duration kMaxDrainTime = 10s;

Duration read_timestamp(const std::atomic<Duration>& time, Duration now) {
  return validate_timestamp(time.load(), now + kMaxDrainTime);
}

}  // namespace

void WaitCondition::sleep() const noexcept {
  const std::atomic<std::uint32_t> never{0};
  futex_wait(word != nullptr ? *word : never, seen, TimePoint{until},
             word != nullptr ? Reach::machine : Reach::process);
}

SharedStateMapping::SharedStateMapping()
    : address_{
          static_cast<std::byte*>(::mmap(nullptr, own_offset_ + layout_.stride, kReadWrite, kEmpty, -1, 0))} {
  if (address_ == MAP_FAILED) throw std::bad_alloc{};
}

SharedStateMapping::~SharedStateMapping() { ::munmap(address_, own_offset_ + layout_.stride); }

void SharedStateMapping::attach(const Descriptor& memory, std::optional<std::size_t> client_index) noexcept {
  constexpr int kInPlace = MAP_SHARED | MAP_FIXED | MAP_POPULATE;
  own_bit_ = client_index ? get_client_bit(*client_index) : 0;
  if (::mmap(address_, layout_.size(), PROT_READ, kInPlace, memory.get(), 0) == MAP_FAILED ||
      (client_index && ::mmap(&get_own_state(), layout_.stride, kReadWrite, kInPlace, memory.get(),
                              static_cast<off_t>(layout_.offset(*client_index))) == MAP_FAILED))
    detach();
}

void SharedStateMapping::detach() noexcept {
  std::ignore = ::mmap(address_, own_offset_ + layout_.stride, kReadWrite, kEmpty | MAP_FIXED, -1, 0);
  own_bit_ = 0;
}

std::uint64_t SharedStateMapping::get_own_rank() const {
  const auto index = static_cast<std::size_t>(std::countr_zero(get_own_bit())) % kMaxClientCount;
  return get_arbiter_state().slots[index].rank.load(std::memory_order_relaxed);
}

GpuPlatform SharedStateMapping::get_platform() const {
  const GpuPlatform platform = get_arbiter_state().platform.get();
  return platform.longest_request > 0ns ? platform : GpuPlatform{};
}

void SharedStateMapping::read_peers(Duration now, PeerSnapshot& peers) const noexcept {
  peers.reservation_count = peers.busy_count = peers.context_count = 0;
  peers.all_work = peers.unsliced_work = {now};
  peers.last_activity = peers.drain = peers.priority_activity = 0ns;
  peers.has_unpredictable_work = false;
  peers.first_context_waiter = {UINT64_MAX, kNever};
  for_each_client(get_arbiter_state().connected_mask.load(std::memory_order_acquire), [&](std::size_t index) {
    add_reservations(index, now, peers);
    if (get_client_bit(index) != get_own_bit()) add_best_effort_work(index, now, peers);
  });
}

void SharedStateMapping::add_best_effort_work(std::size_t client_index, Duration now,
                                              PeerSnapshot& peers) const noexcept {
  const ClientState& peer = get_client_state(client_index);
  const Duration busy_until = read_timestamp(peer.busy_until, now);
  const bool is_in_flight = read_timestamp(peer.in_flight_until, now) > now;
  const auto add_work = [&](PeerWork& work) {
    work = {std::max(work.drain, busy_until), work.total + peer.launched.load(std::memory_order_relaxed)};
  };
  add_work(peers.all_work);
  peers.busy_count += busy_until > now ? 1U : 0U;
  if ((get_arbiter_state().time_sliced_mask & get_client_bit(client_index)) == 0) {
    add_work(peers.unsliced_work);
  } else if (is_in_flight) {
    ++peers.context_count;
  }
  const std::uint64_t rank = get_arbiter_state().slots[client_index].rank.load(std::memory_order_relaxed);
  if (read_timestamp(peer.waits_for_context_until, now) > now)
    peers.first_context_waiter =
        std::min(peers.first_context_waiter, {rank, validate_timestamp(peer.waits_for_context_since, now)});
  if (rank == get_own_rank()) return;
  const Duration activity = std::max(busy_until, read_timestamp(peer.wants_until, now));
  peers.last_activity = std::max({peers.last_activity, activity, is_in_flight ? now : 0ns});
  peers.drain = std::max(peers.drain, busy_until);
  peers.has_unpredictable_work = peers.has_unpredictable_work || (is_in_flight && busy_until + 10ms < now);
  if (rank < get_own_rank()) peers.priority_activity = std::max(peers.priority_activity, activity);
}

void SharedStateMapping::add_reservations(std::size_t client_index, Duration now,
                                          PeerSnapshot& peers) const noexcept {
  const ClientSlot& slot = get_arbiter_state().slots[client_index];
  const std::size_t count =
      std::min<std::size_t>({slot.reservation_count.load(std::memory_order_relaxed), kMostGpuTasks,
                             kMaxReservationCount - peers.reservation_count});
  const Duration latest = now + slot.horizon.load(std::memory_order_relaxed);
  for (const SharedReservation& shared : std::span{get_client_state(client_index).turns}.first(count)) {
    // Read first, so that a change after the reservation was read ends a sleep.
    peers.sources[peers.reservation_count] = {&shared, shared.finishes.load(), shared.rests.load()};
    detail::GpuTurn& turn = peers.reservations[peers.reservation_count++] = shared.turn.get();
    for (Duration* time : {&turn.deadline, &turn.floor, &turn.queued, &turn.launched, &turn.until,
                           &turn.holds_until, &turn.expected_from, &turn.expected_until, &turn.quiet_until})
      *time = validate_timestamp(*time, latest);
    for (PeerWork* work : {&peers.all_work, &peers.unsliced_work})
      work->total += static_cast<std::uint64_t>(turn.booked.count());
  }
}

void SharedStateMapping::wait(const WaitCondition& condition) const noexcept {
  ClientState& own = get_own_state();
  const Duration start = now();
  own.delay_reason.store(condition.reason, std::memory_order_relaxed);
  own.delayed_until.store(condition.until, std::memory_order_relaxed);
  condition.sleep();
  own.delay_time.fetch_add(static_cast<std::uint64_t>((now() - start).count()), std::memory_order_relaxed);
}

void SharedStateMapping::wait_for_peers_to_yield() const {
  const ArbiterState& arbiter = get_arbiter_state();
  PeerSnapshot peers;
  for (const Duration timeout_at = now() + 3s; now() < timeout_at; WaitCondition{now() + 2ms}.sleep()) {
    read_peers(now(), peers);
    bool have_yielded = peers.unsliced_work.drain <= now() + get_platform().longest_request + kGpuLead &&
                        peers.context_count <= arbiter.max_context_count;
    for_each_client(arbiter.time_sliced_mask, [&](std::size_t index) {
      const ClientState& peer = get_client_state(index);
      // A stopped process cannot shorten its slice, and launches nothing either.
      const bool is_pending = arbiter.slots[index].connect_request.time_slice == kShortTimeSlice &&
                              peer.has_short_time_slice == 0 &&
                              read_timestamp(peer.in_flight_until, now()) > now();
      have_yielded = have_yielded && !is_pending;
    });
    if (have_yielded) return;
  }
}

}  // namespace takt::gpu
