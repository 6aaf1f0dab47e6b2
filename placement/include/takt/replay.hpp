#pragma once

#include <iosfwd>

#include <takt/cluster.hpp>

/// Plays a cluster's jobs, as they arrive, through the placement and sharing policies. Link
/// `takt::placement`.
namespace takt::placement {

/// Each has all of the one before.
enum class Policy {
  exclusive,  ///< First come, first served, with cores and memory in proportion to GPUs. Nothing moves.
  sensitive,  ///< Cores and memory go where they help, and jobs move to be faster.
  slicing,    ///< Within their first two hours, those that have had the least time go first.
  packing,    ///< While jobs outnumber GPUs, those that gain by it share one.
};
constexpr std::array<std::string_view, 4> words(Policy /*type*/) {
  return {"exclusive", "sensitive", "slicing", "packing"};
}

struct ReplayOptions {
  std::vector<Policy> policies{Policy::exclusive, Policy::sensitive, Policy::slicing, Policy::packing};
  Duration feedback = std::chrono::minutes{1};  ///< The work after which a job's owner knows how it goes.
  Duration move = std::chrono::seconds{30};     ///< Lost in going on at another host,
  Duration resume = std::chrono::seconds{1};    ///< or at the same.
};

struct Replay {
  /// Times are seconds.
  struct Run {
    Policy policy = Policy::exclusive;
    std::vector<double> completions{};  ///< From arrival to end, ascending.
    double mean = 0;
    double p99 = 0;
    double feedback = 0;  ///< The mean.
    double makespan = 0;
    double throughput = 0;  ///< Work done, for each second that a GPU, or a job with none, was busy.
    std::uint64_t moves = 0;
    std::vector<std::pair<double, double>> backlog{};  ///< Jobs in the system, over time.
  };
  std::vector<Run> runs{};
};

/// Throws if no job has `work`, or one could never run.
Replay replay(const Cluster& cluster, const ReplayOptions& options = {});

std::ostream& operator<<(std::ostream& out, const Replay& replay);
std::string to_json(const Replay& replay);
std::string to_html(const Replay& replay, const std::string& title);

}  // namespace takt::placement
