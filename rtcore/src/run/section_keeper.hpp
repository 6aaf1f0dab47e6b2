#pragma once

#include <takt/locks.hpp>

#include "locks/lock_user.hpp"
#include "run/stage.hpp"

namespace takt {

class LaneThread;

/// Takes one lane through its sections on the task file's locks, as the plan assumes, and measures them.
class SectionKeeper final : public LockUser {
 public:
  SectionKeeper(Stage& stage, LaneThread& thread, const Lane& planned);

  /// Call before each job, with its task's place in the lane.
  void start_job(std::size_t slot) noexcept {
    slot_ = slot;
    ++job_;
  }

  [[nodiscard]] bool is_gate_closed() const noexcept { return gate_.is_closed_to(lane_.gate); }

  /// False if `limit` came first.
  bool pass_gate(TimePoint limit) noexcept;

  [[nodiscard]] std::string_view name() const noexcept override { return owners_[slot_].name; }
  [[nodiscard]] Duration deadline() const noexcept override { return owners_[slot_].deadline; }
  void alert() noexcept override { stage_.program->stop.events.bump(); }
  [[nodiscard]] bool knows(const NamedLock& lock) const noexcept override;
  bool approach(NamedLock& lock, TimePoint limit) noexcept override;
  void begin(NamedLock& lock) noexcept override;
  void end(NamedLock& lock) noexcept override;
  void leave(NamedLock& lock) noexcept override;

 private:
  struct Owner {
    std::size_t index;
    std::string_view name;
    Duration deadline;
    std::vector<LockUse> uses;
  };
  struct Visit {
    Duration cpu{};          ///< When it began.
    std::uint64_t job = 0;   ///< The last to take the lock,
    std::int64_t times = 0;  ///< and how often.
    bool has_asked = false;
  };

  bool close_outermost(std::size_t lock, TimePoint limit) noexcept;
  void await_turn(NamedLock& lock, TimePoint limit) noexcept;
  void withdraw(const NamedLock& lock) noexcept;
  [[nodiscard]] const LockUse* declared(const NamedLock& lock) const noexcept;

  Stage& stage_;
  LaneThread& thread_;
  const Lane& lane_;
  Gate& gate_;
  std::vector<Owner> owners_;  ///< For each slot, or the server.
  std::vector<Visit> visits_;  ///< For each lock.
  std::size_t slot_ = 0;
  std::uint64_t job_ = 0;
  std::uint64_t closed_ = 0;  ///< The locks with which it has closed the gate.
  Duration cpu_ = kNever;     ///< A reading from `approach` that `begin` can use.
};

}  // namespace takt
