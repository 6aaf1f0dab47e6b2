#pragma once

#include <functional>
#include <iosfwd>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <vector>

#include <takt/time.hpp>
#include <takt/user.hpp>

/// Batch work in what the executors leave; see docs/colocation.md. Link `takt::colocation`.
namespace takt::colocation {

/// What a task's jobs did since the last look.
struct Sign {
  /// The most that one used of its budget or of its deadline. Empty if none ended.
  std::optional<double> use{};
  bool missed = false;
};

/// Decides how much of the machine batch work gets. It is told the time, and touches nothing.
///
/// It learns each task's use while the work is frozen. It then raises the level while all tasks keep most of
/// the room that they had, cuts it when one has lost most of it, and freezes the work when one has none left.
/// It comes back to a level that caused trouble ever more slowly. Trouble at the rate that the tasks have
/// alone is let pass.
class Governor {
 public:
  /// It waits for the effect of each step for about the tasks' longest period.
  Governor(std::size_t tasks, Duration longest_period);

  /// Returns the level from now on: 0 is frozen, and 1 is every core.
  double update(Duration passed, std::span<const Sign> signs);

  [[nodiscard]] std::uint64_t cutbacks() const { return cutbacks_; }

 private:
  [[nodiscard]] double risk_of(std::span<const Sign> signs) const;
  void learn(Duration passed, std::span<const Sign> signs, bool is_troubled);
  void cut_back(bool freezes);
  void grow(Duration passed, double room);

  std::vector<std::optional<double>> usual_;  ///< Each task's use when alone.
  Duration step_;
  Duration frozen_for_;  ///< Still to go.
  Duration settling_{};
  Duration patience_{};  ///< How long it stays under the ceiling after trouble.
  Duration calm_{};
  double level_ = 0;
  double ceiling_ = 1;
  double quiet_seconds_ = 0;
  double quiet_troubles_ = 0;
  double excuses_ = 0;
  std::uint64_t cutbacks_ = 0;
};

struct ColocateOptions {
  std::vector<std::string> command{};
  std::vector<int> cores{};  ///< The most that it may get. Default: this process's, and the tasks'.
  std::optional<std::uint64_t> memory{};  ///< Bytes.
  bool relays_signals = false;            ///< Pass this process's on. Call it before any thread starts.
  std::stop_token stop{};                 ///< Sends the command SIGTERM.
  std::function<void(const std::string&)> on_note{};
  std::optional<User> user{};  ///< Who runs the command. Default: this process's user.
};

struct Colocated {
  int status = 0;  ///< The command's, or 128 + its signal.
  Duration duration{};
  Duration frozen{};
  double cores = 0;  ///< The mean that it was allowed.
  std::uint64_t cutbacks = 0;
  std::uint64_t misses = 0;        ///< Of all tasks, meanwhile.
  bool has_seen_executor = false;  ///< If not, nothing was governed, and `misses` means nothing.
};

/// Runs the command to its end, under a governor on the calling thread. It needs to make cgroups.
Colocated colocate(const ColocateOptions& options);

std::ostream& operator<<(std::ostream& out, const Colocated& colocated);

}  // namespace takt::colocation
