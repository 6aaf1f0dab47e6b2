#pragma once

#include <iosfwd>
#include <map>

#include <takt/cluster.hpp>

/// Decides what runs where; see docs/placement.md. Link `takt::placement`.
namespace takt::placement {

enum class Change { none, start, move, preempt };
constexpr std::array<std::string_view, 4> words(Change /*type*/) {
  return {"none", "start", "move", "preempt"};
}

struct Assignment {
  std::string job{};
  std::optional<std::string> host{};  ///< Empty if it waits.
  std::string gpu_type{};
  std::vector<int> gpus{};  ///< Their numbers on the host.
  double cores = 0;         ///< For tasks, those of the program that they are in.
  std::size_t memory = 0;
  double speed = 0;  ///< Relative to its own best, before interference.
  Change change = Change::none;
  std::string why{};
};

/// One executor. The task sets with no command of their own share one on each host.
struct Program {
  std::size_t host = 0;
  std::vector<std::size_t> jobs{};
  TaskSet set{};  ///< With its cores named. The analysis admits it.
  std::vector<std::string> notes{};
};

struct Placement {
  std::vector<Assignment> jobs{};  ///< In the cluster's order.
  std::vector<Program> programs{};
  bool is_optimal = false;  ///< A complete search has shown that none is better.
  std::map<std::string, std::int64_t>
      prices{};  ///< Of each type of GPU in the flow, for the next solve to start from.
};

struct PlaceOptions {
  const Placement* from = nullptr;
  std::int64_t effort = 1'500'000;  ///< Steps of search after the flow. The result depends on no clock.
  bool is_proportional = false;     ///< Give no job with `scaling` more than its GPUs' share.
};

/// Throws if the cluster makes no sense.
Placement place(const Cluster& cluster, const PlaceOptions& options = {});

/// Whether every task set and service has a host.
bool places_all_that_must_run(const Cluster& cluster, const Placement& placement);

/// Only what `from` needs.
Placement load_placement(const std::filesystem::path& file);
std::string to_json(const Placement& placement);
std::ostream& operator<<(std::ostream& out, const Placement& placement);

/// The task files and systemd units, by their paths within a folder for each host. Each starts with `kMark`.
std::map<std::filesystem::path, std::string> files_for(const Cluster& cluster, const Placement& placement);
inline constexpr std::string_view kMark = "# Written by takt place, which replaces or removes it.\n";

}  // namespace takt::placement
