#pragma once

#include <span>

#include <takt/place.hpp>

namespace takt::placement {

/// The index of a pool.
using Spot = std::uint32_t;
inline constexpr Spot kNowhere = UINT32_MAX;

struct Amount {
  std::int64_t cores = 0;  ///< In thousandths.
  std::int64_t memory = 0;

  Amount& operator+=(const Amount& other) { return *this = {cores + other.cores, memory + other.memory}; }
  Amount& operator-=(const Amount& other) { return *this = {cores - other.cores, memory - other.memory}; }
  friend Amount operator-(Amount a, const Amount& b) { return a -= b; }
  [[nodiscard]] bool fits_in(const Amount& room) const {
    return cores <= room.cores && memory <= room.memory;
  }
};

struct Option {
  Amount amount{};
  double speed = 1;  ///< Relative to the best.
};

/// A host's GPUs of one type. Type 0 is for jobs that need none.
struct Pool {
  std::uint32_t host = 0;
  std::uint32_t type = 0;
  int gpus = 0;
  int first_gpu = 0;
};

/// The cluster in numbers.
class Problem {
 public:
  struct Machine {
    Amount amount{};
    int gpus = 0;
    Spot first_pool = 0;
    Spot end_pool = 0;
  };

  struct Item {
    Amount amount{};
    int gpus = 0;
    bool is_real_time = false;
    double weight = 1;
    double waiting = 0;  ///< What it gains by running at all, beyond its speed.
    double staying = 0;
    double pressure = 0;
    double sensitivity = 0;  ///< Times its priority.
    double most = 0;         ///< No spot is worth more to it.
    Spot previous = kNowhere;
    std::uint32_t allowed = 0;  ///< Groups of hosts. Group 0 is all.
    std::uint32_t preferred = 0;
    std::span<const std::pair<std::uint32_t, double>> speeds{};  ///< By type, for those that the cluster has.
    std::span<const Option> options{};  ///< By speed, each faster than all that need less.
    const Assignment* before = nullptr;
  };

  /// What a preferred host adds, as a share of the job's speed.
  static constexpr double kPreference = 0.1;

  Problem(const Cluster& given, const PlaceOptions& options);
  Problem(const Problem&) = delete;
  Problem& operator=(const Problem&) = delete;
  ~Problem() = default;

  [[nodiscard]] bool is_in(std::uint32_t group, std::uint32_t host) const {
    return group == 0 || groups_[group][host];
  }

  /// Zero if it can't use that type.
  [[nodiscard]] double speed_on(std::size_t job, std::uint32_t type) const;

  /// With the host to itself. Zero if it may not go there.
  [[nodiscard]] double value(std::size_t job, Spot spot) const;

  /// What it is sure of: what it asks for, or with `scaling` the least that is as fast as its GPUs' share of
  /// the host.
  [[nodiscard]] Option floor(std::size_t job, std::uint32_t host) const;

  const Cluster& cluster;
  const bool is_proportional;
  std::vector<std::string> types{""};
  std::vector<std::vector<Spot>> pools_of_type{{}};
  std::vector<Machine> machines;
  std::vector<Pool> pools;
  std::vector<Item> items;

 private:
  void add_host(const Host& host);
  void add_job(const Job& job);
  void add_speeds(const Job& job, Item& item);
  void add_options(const Job& job, Item& item);
  void recall(const Placement& from);
  std::uint32_t group_of(const std::vector<std::string>& names);

  std::vector<std::vector<bool>> groups_{{}};
  std::map<std::vector<std::string>, std::uint32_t> group_numbers_{{{}, 0}};
  std::map<std::string_view, std::vector<std::uint32_t>> named_;  ///< Hosts, by name and by label.
  std::vector<std::pair<std::uint32_t, double>> speeds_;
  std::vector<Option> options_;
};

}  // namespace takt::placement
