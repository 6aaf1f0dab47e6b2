#pragma once

#include <filesystem>
#include <functional>

#include <takt/task_set.hpp>

/// Hosts, and the jobs to put on them. Each field is the cluster file's key of the same name; see
/// docs/placement.md. Link `takt::placement`.
namespace takt::placement {

struct Host {
  std::string name{};
  int cores = 0;
  std::optional<std::size_t> memory{};              ///< Default: enough.
  std::vector<std::pair<std::string, int>> gpus{};  ///< By type, in the order of their PCI addresses.
  std::vector<std::string> labels{};
};

/// A job's speed, in any unit, with these resources.
struct Size {
  double cores = 0;
  std::size_t memory = 0;
  double speed = 1;
};

enum class Kind { batch, service };
constexpr std::array<std::string_view, 2> words(Kind /*type*/) { return {"batch", "service"}; }

struct Job {
  std::string name{};
  std::optional<TaskSet> tasks{};  ///< It gets the cores that the analysis needs.
  std::vector<std::string> command{};
  Kind kind = Kind::batch;
  double cores = 1;
  std::size_t memory = 0;
  int gpus = 0;  ///< All of one type, on one host.
  std::vector<std::pair<std::string, double>>
      speed{};  ///< On each type that it can use. Default: alike on all.
  std::vector<Size> scaling{};
  std::vector<std::string> hosts{};  ///< Names or labels. Default: any.
  std::vector<std::string> prefer{};
  double priority = 1;
  Duration waited{};
  double move_cost = 0.1;  ///< As a share of its speed.
  double pressure = 0;     ///< On what cores share, as the reporter measures it.
  double sensitivity = 0;  ///< The share of its speed that a pressure of 1 costs it.
  std::string directory{};
  std::string user{};

  /// For a replay.
  Duration arrives{};
  std::optional<Duration> work{};  ///< At its best speed. Default: it never ends.
  std::string model{};             ///< Its name in `pairs`.
};

/// For a replay: the speeds of two models that share a GPU, each relative to its speed there alone.
struct Pair {
  std::string gpu{};
  std::array<std::string, 2> models{};
  std::array<double, 2> speeds{};
};

struct Cluster {
  std::vector<Host> hosts{};
  std::vector<Job> jobs{};
  std::vector<Pair> pairs{};
};

/// Fills in a job from the file that its key `profile` names.
using ProfileReader = std::function<void(const std::filesystem::path& file, Job& job)>;

/// Task files and profiles are found beside it. Throws an `Error` with the place of each thing that is wrong.
Cluster load_cluster(const std::filesystem::path& file, const ProfileReader& read_profile = {});

}  // namespace takt::placement
