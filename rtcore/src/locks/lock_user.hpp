#pragma once

#include <array>
#include <string_view>

#include <takt/time.hpp>

namespace takt {

class Mutex;
class NamedLock;

/// What a lane adds to the locks that its thread takes. Only that thread calls it.
class LockUser {
 public:
  LockUser(std::int32_t run_id, std::size_t lane_index) : run{run_id}, lane{lane_index} {}
  LockUser(const LockUser&) = delete;
  LockUser& operator=(const LockUser&) = delete;
  virtual ~LockUser() = default;

  /// Of the task or server that it is running, which lives as long as the lane.
  [[nodiscard]] virtual std::string_view name() const noexcept = 0;
  [[nodiscard]] virtual Duration deadline() const noexcept = 0;

  /// There is a warning for an ordinary thread to publish.
  virtual void alert() noexcept = 0;

  /// Whether the lock is its own executor's. Only then are the rest called.
  [[nodiscard]] virtual bool knows(const NamedLock& lock) const noexcept = 0;

  /// Before the mutex is taken. False if `limit` came first; otherwise `leave` follows.
  virtual bool approach(NamedLock& lock, TimePoint limit) noexcept = 0;
  virtual void begin(NamedLock& lock) noexcept = 0;
  virtual void end(NamedLock& lock) noexcept = 0;
  virtual void leave(NamedLock& lock) noexcept = 0;

  // As traces know it.
  const std::int32_t run;
  const std::size_t lane;
};

/// Shows in traces that a lane waits, for as long as this lives.
class TracedWait {
 public:
  TracedWait(const Mutex& mutex, bool at_gate) noexcept;
  TracedWait(const TracedWait&) = delete;
  TracedWait& operator=(const TracedWait&) = delete;
  ~TracedWait();
};

/// The calling thread, as warnings speak of it. Making one does not allocate.
class Caller {
 public:
  Caller() noexcept;

  [[nodiscard]] std::string_view name() const noexcept { return task_.empty() ? thread_.data() : task_; }

  /// Greater for one that is less urgent: tasks by deadline, then servers, then other threads by priority.
  [[nodiscard]] Duration patience() const noexcept { return patience_; }

 private:
  std::string_view task_;
  std::array<char, 48> thread_{};
  Duration patience_{};
};

}  // namespace takt
