#pragma once

#include <unistd.h>

#include <atomic>
#include <bit>

#include <takt/detail/gpu_rules.hpp>
#include <takt/gpu_arbiter.hpp>

/// What an arbiter and its clients share. A client sends a `ConnectRequest` on the arbiter's socket, and gets
/// a `ConnectResponse` and one memory file: the `ArbiterState`, which the arbiter writes, and a `ClientState`
/// for each slot, which its client writes. Times are on CLOCK_MONOTONIC.
namespace takt::gpu {

using namespace std::chrono_literals;

inline constexpr std::int64_t kVersion = 2;
inline constexpr std::size_t kMaxClientCount = 64;
inline constexpr std::size_t kMaxReservationCount = 64;  ///< Of all clients together.

inline Duration now() noexcept { return Clock::now().time_since_epoch(); }

constexpr std::uint64_t get_client_bit(std::size_t client_index) { return std::uint64_t{1} << client_index; }

template <class Visit>
void for_each_client(std::uint64_t client_mask, Visit visit) {
  for (; client_mask != 0; client_mask &= client_mask - 1)
    visit(static_cast<std::size_t>(std::countr_zero(client_mask)));
}

/// Text that another process may have written.
template <std::size_t Size>
struct FixedString {
  std::array<char, Size> bytes{};

  static FixedString of(std::string_view text) noexcept {
    FixedString made;
    text.copy(made.bytes.data(), Size - 1);
    return made;
  }
  [[nodiscard]] std::string get() const {
    std::string text{bytes.begin(), std::ranges::find(bytes, '\0')};
    std::ranges::replace_if(text, [](unsigned char c) { return c < ' ' || c == 0x7f; }, '?');
    return text;
  }
};

using KernelName = FixedString<128>;

/// A plain value that one thread writes and any may read. A reader that sees the new last word sees all
/// others.
template <class T>
class SharedValue {
 public:
  void set(const T& value) noexcept {
    const auto words = std::bit_cast<Words>(value);
    for (std::size_t i = 0; i < words.size(); ++i) words_[i].store(words[i], std::memory_order_release);
  }
  [[nodiscard]] T get() const noexcept {
    Words words{};
    for (std::size_t i = words.size(); i-- > 0;) words[i] = words_[i].load(std::memory_order_acquire);
    return std::bit_cast<T>(words);
  }

 private:
  using Words = std::array<std::uint64_t, sizeof(T) / 8>;
  std::array<std::atomic<std::uint64_t>, sizeof(T) / 8> words_{};
};

/// The time slice that a program without a budget asks the driver for while the device has budgets.
inline constexpr Duration kShortTimeSlice = 100us;
inline constexpr Duration kDriverTimeSlice = 2200us;

/// A task's budget, and the wait that its plan allows for.
struct BudgetRequest {
  FixedString<64> name{};
  GpuClaim claim{};
  GpuWait allowed{};
};

struct ConnectRequest {
  std::int64_t version = kVersion;
  std::int64_t needs_slot = 1;  ///< Otherwise it only reads.
  std::int64_t command_id = 0;  ///< The processes of one command share a weight, and only one has a budget.
  double weight = 1;
  Duration kill_after = kNever;
  /// How long its work without a budget can keep the device from a task; `kNever` if nothing preempts it.
  /// Zero if that work shares a context with tasks, and is held to `longest_request` instead.
  Duration time_slice{};
  FixedString<32> program{};
  std::uint64_t count = 0;
  std::array<BudgetRequest, kMostGpuTasks> terms{};

  [[nodiscard]] std::span<const BudgetRequest> budgets() const {
    return std::span{terms}.first(std::min<std::size_t>(count, terms.size()));
  }
  [[nodiscard]] bool is_time_sliced() const { return count == 0 && time_slice > 0ns; }
};

struct ConnectResponse {
  enum Answer : std::int64_t { kRefused, kTaken, kDoesNotFit, kAccepted };

  std::int64_t answer = kRefused;
  std::uint64_t client_index = 0;
  FixedString<496> reason{};
};

struct ClientSlot {
  std::atomic<std::uint64_t> reservation_count;
  std::atomic<Duration> horizon;  ///< No time in its reservations lies further ahead.
  /// A lower one launches first. The processes of one command, and only they, have the same.
  std::atomic<std::uint64_t> rank;
  std::int64_t process;
  ConnectRequest connect_request;
};

/// Each mask has a bit for each slot.
struct ArbiterState {
  std::atomic<std::uint32_t> epoch;  ///< Changes with the ranks and with the masks of iterative jobs.
  std::atomic<std::uint64_t> connected_mask;
  std::atomic<std::uint64_t> time_sliced_mask;  ///< See `ConnectRequest::is_time_sliced`.
  /// How many of those the admitted budgets can bear on the device at once.
  std::atomic<std::uint64_t> max_context_count;
  std::atomic<bool> has_budgets;
  std::atomic<Duration> interval;
  std::atomic<Duration> slice_end;
  std::atomic<Duration> valid_until;  ///< The ranks hold until then, which a live arbiter keeps extending.
  std::atomic<GpuPolicy> policy;
  std::atomic<bool> is_embedded;  ///< In a program that has other work, and will end.
  std::atomic<std::int64_t> group;
  std::atomic<std::uint64_t> suspend_mask;       ///< Iterative jobs that are to wait at their next boundary,
  std::atomic<std::uint64_t> evict_mask;         ///< and there to move their memory to the host.
  std::atomic<std::uint64_t> memory_grant_mask;  ///< The job for which the others have done that.
  SharedValue<GpuPlatform> platform;             ///< Its `preemption` is that of the present clients.
  std::array<ClientSlot, kMaxClientCount> slots;
};

struct SharedReservation {
  SharedValue<detail::GpuTurn> turn;
  std::atomic<std::uint32_t> finishes;  ///< Other tasks sleep on this,
  std::atomic<std::uint32_t> rests;     ///< and programs without a budget on this.
  SharedValue<GpuReport> report;
};

/// The requests that were above `longest_request`.
struct RequestLimitViolations {
  std::uint64_t count = 0;
  KernelName kernel{};
  Duration longest{};
};

enum class ExecutionState : std::int64_t { running, suspended, evicted };

/// Of an iterative job.
struct Progress {
  std::uint64_t iterations = 0;
  Duration busy{};   ///< In those iterations, without its waits for a turn.
  Duration since{};  ///< When the present one began.
  ExecutionState execution_state = ExecutionState::running;
  std::int32_t needs_memory = 0;
  std::int32_t can_evict = 0;
  std::int64_t can_move = 0;
};

enum class DelayReason : std::uint64_t {
  none,
  share,
  other_work,
  queue_depth,
  job,
  context_limit,
  request_too_long,
  budget,
  urgent_request,
  iteration_turn,
  device_memory,
};

/// The times are of its work without a budget. The counters are nanoseconds, and only their differences mean
/// anything.
struct ClientState {
  std::atomic<Duration> busy_until;       ///< When its streams that make progress should be done.
  std::atomic<Duration> wants_until;      ///< Clients of a higher rank leave the device to it until then.
  std::atomic<Duration> in_flight_until;  ///< It may have work on the device until then.
  std::atomic<Duration> waits_for_context_until;
  std::atomic<Duration> waits_for_context_since;
  std::atomic<std::uint64_t> launched;     ///< The length of its requests, as predicted,
  std::atomic<std::uint64_t> used;         ///< and as corrected since.
  std::atomic<std::uint64_t> busy_time;    ///< In which it had the device, or kept others off it.
  std::atomic<std::uint64_t> demand_time;  ///< That, and its waits.
  std::atomic<std::uint64_t> delay_time;   ///< In which takt held one of its calls, with or without a budget.
  std::atomic<DelayReason> delay_reason;   ///< The latest.
  std::atomic<Duration> delayed_until;
  std::atomic<std::uint64_t> has_short_time_slice;
  SharedValue<RequestLimitViolations> overlong;
  SharedValue<Progress> progress;
  std::atomic<std::uint64_t> requests;  ///< Written at each launch, so away from what peers read.
  std::array<SharedReservation, kMostGpuTasks> turns;
};

/// Each `ClientState` has pages of its own, so that a client maps only its own for writing.
struct SegmentLayout {
  static std::size_t whole_pages(std::size_t size) {
    const auto page = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
    return (size + page - 1) / page * page;
  }

  std::size_t first = whole_pages(sizeof(ArbiterState));
  std::size_t stride = whole_pages(sizeof(ClientState));

  [[nodiscard]] std::size_t offset(std::size_t client_index) const { return first + client_index * stride; }
  [[nodiscard]] std::size_t size() const { return offset(kMaxClientCount); }
};

/// Another process wrote `time`. One that can't be right counts as past.
constexpr Duration validate_timestamp(Duration time, Duration latest) {
  return time >= Duration{} && time <= latest ? time : Duration{};
}

}  // namespace takt::gpu
