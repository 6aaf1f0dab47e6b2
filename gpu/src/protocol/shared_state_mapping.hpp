#pragma once

#include "linux/file.hpp"
#include "protocol/protocol.hpp"

namespace takt::gpu {

/// Ask again at `until`, or when `word` is no longer `seen`.
struct WaitCondition {
  Duration until{};
  DelayReason reason = DelayReason::none;
  const std::atomic<std::uint32_t>* word = nullptr;
  std::uint32_t seen = 0;

  void sleep() const noexcept;
};

/// What some clients have launched.
struct PeerWork {
  Duration drain{};         ///< When their work without a budget should be done.
  std::uint64_t total = 0;  ///< Nanoseconds, with budgets too. Only differences mean anything.
};

/// What the other clients are doing.
struct PeerSnapshot {
  struct Source {
    const SharedReservation* shared = nullptr;
    std::uint32_t finishes = 0;
    std::uint32_t rests = 0;
  };

  std::array<detail::GpuTurn, kMaxReservationCount> reservations{};  ///< With those of this client.
  std::array<Source, kMaxReservationCount> sources{};
  std::size_t reservation_count = 0;
  PeerWork all_work{};
  PeerWork unsliced_work{};  ///< Without the clients that are time-sliced.

  /// These four are of other commands.
  Duration last_activity{};
  Duration drain{};
  Duration priority_activity{};  ///< Until when those of a lower rank have or want the device.
  bool has_unpredictable_work = false;

  std::size_t busy_count = 0;     ///< Clients whose work without a budget should be on the device now.
  std::size_t context_count = 0;  ///< Time-sliced clients with work in flight.
  /// The rank and start of the wait that is next for a context.
  std::pair<std::uint64_t, Duration> first_context_waiter{};

  [[nodiscard]] detail::GpuTurns turns() const { return {reservations.data(), reservation_count}; }

  /// `work.total`, less what is still on the device.
  [[nodiscard]] std::uint64_t get_completed_work(const PeerWork& work, Duration now) const {
    return work.total -
           static_cast<std::uint64_t>((std::max(work.drain, detail::drained_by(turns(), now)) - now).count());
  }
};

/// One process's mappings of the shared memory. They keep their addresses, so that an arbiter can be replaced
/// while other threads use them. With no arbiter they are zeros, which let everything pass.
class SharedStateMapping {
 public:
  SharedStateMapping();
  SharedStateMapping(const SharedStateMapping&) = delete;
  SharedStateMapping& operator=(const SharedStateMapping&) = delete;
  ~SharedStateMapping();

  /// With no `client_index` it only reads.
  void attach(const Descriptor& memory, std::optional<std::size_t> client_index) noexcept;
  void detach() noexcept;

  [[nodiscard]] const ArbiterState& get_arbiter_state() const {
    return *reinterpret_cast<const ArbiterState*>(address_);
  }
  [[nodiscard]] const ClientState& get_client_state(std::size_t client_index) const {
    return *reinterpret_cast<const ClientState*>(address_ + layout_.offset(client_index));
  }
  [[nodiscard]] ClientState& get_own_state() const {
    return *reinterpret_cast<ClientState*>(address_ + own_offset_);
  }
  [[nodiscard]] std::uint64_t get_own_bit() const { return own_bit_.load(std::memory_order_relaxed); }
  [[nodiscard]] std::uint64_t get_own_rank() const;
  [[nodiscard]] GpuPlatform get_platform() const;

  void read_peers(Duration now, PeerSnapshot& peers) const noexcept;

  /// Sleeps, and shows that to `takt gpu status`.
  void wait(const WaitCondition& condition) const noexcept;

  /// For a budget that has just been admitted: waits until the programs that were there before keep to what
  /// the analysis assumes of them, for three seconds at most.
  void wait_for_peers_to_yield() const;

 private:
  void add_reservations(std::size_t client_index, Duration now, PeerSnapshot& peers) const noexcept;
  void add_best_effort_work(std::size_t client_index, Duration now, PeerSnapshot& peers) const noexcept;

  SegmentLayout layout_;
  std::size_t own_offset_ = layout_.size();  ///< The own state is mapped again at the end, for writing.
  std::byte* address_;
  std::atomic<std::uint64_t> own_bit_{0};
};

}  // namespace takt::gpu
