#include "validate.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include <takt/error.hpp>

#include "names.hpp"
#include "yaml_tree.hpp"

namespace takt::placement {
namespace {

constexpr int kMostGpus = 1024;

bool is_within(double value, double least, double most) { return value >= least && value <= most; }

bool has_nul(const std::string& text) { return text.find('\0') != std::string::npos; }

template <class Entries>
bool repeats_a_type(const Entries& entries) {
  return std::ranges::any_of(entries, [&](const auto& entry) {
    return std::ranges::count(entries, entry.first, &Entries::value_type::first) > 1;
  });
}

template <class Demand>
void check_host(const Host& host, Demand demand) {
  demand(host.cores >= 1 && host.cores <= kMostCores, "cores", "a host needs \"cores\", from 1 to 1024");
  demand(host.gpus.size() <= 16 && !repeats_a_type(host.gpus), "gpus",
         "a host can have 16 types of GPU, each listed once");
  for (const auto& [type, count] : host.gpus)
    demand(!type.empty() && count >= 0 && count <= kMostGpus, "gpus",
           "each type of GPU needs a name, and a count from 0 to 1024");
}

template <class Demand>
void check_job(const Job& job, Demand demand) {
  demand(is_within(job.cores, 0, 1e6), "cores", "cores must be from 0 to a million");
  demand(job.gpus >= 0 && job.gpus <= kMostGpus, "gpus", "gpus must be from 0 to 1024");
  demand(job.speed.empty() || job.gpus > 0, "speed", "speed is for each type of GPU, and this job has none");
  demand(job.speed.size() <= 64 && !repeats_a_type(job.speed), "speed",
         "speed can list 64 types of GPU, each once");
  for (const auto& entry : job.speed)
    demand(is_within(entry.second, 0, 1e15), "speed", "a speed must be from 0 to 1e15");
  demand(job.scaling.size() <= 256 && (job.scaling.empty() || !job.tasks), "scaling",
         "scaling can list 256 sizes, and is not for tasks");
  for (const Size& size : job.scaling)
    demand(is_within(size.cores, 0.001, 1e6) && is_within(size.speed, 1e-9, 1e15), "scaling",
           "each size needs cores and a speed above 0");
  demand(is_within(job.priority, 0.001, 1000), "priority", "priority must be from 0.001 to 1000");
  demand(is_within(job.move_cost, 0, 100), "move_cost", "move_cost must be from 0 to 100");
  demand(is_within(job.pressure, 0, 100), "pressure", "pressure must be from 0 to 100");
  demand(is_within(job.sensitivity, 0, 100), "sensitivity", "sensitivity must be from 0 to 100");
  demand(job.waited >= Duration{} && job.arrives >= Duration{}, "arrives", "times can't be negative");
  demand(!job.work || (*job.work > Duration{} && !job.tasks), "work",
         "work must be more than 0, and is not for tasks");
  demand(job.command.empty() || !job.command[0].empty(), "command", "the command's first word is empty");
  demand(std::ranges::none_of(job.command, has_nul), "command", "a command can't hold a NUL character");
  demand(job.directory.empty() || (job.directory.starts_with('/') && !has_nul(job.directory)), "directory",
         "the directory must start with /");
  demand(job.user.empty() ||
             (job.user.size() < 32 && escaped_name(job.user) == job.user && !job.user.starts_with('-')),
         "user", "a user's name has up to 31 letters, digits, dots, dashes and underscores");
  demand(!job.tasks || problems(*job.tasks).empty(), "tasks", "its task set is not valid");
  demand(!job.tasks || job.gpus > 0 || gpu_tasks(*job.tasks).empty(), "gpus",
         "its tasks have GPU budgets, so it needs \"gpus: 1\"");
}

template <class Item, class Check>
void check_all(const std::vector<Item>& items, std::vector<Flaw>& flaws, Check check) {
  constexpr bool kIsHost = std::is_same_v<Item, Host>;
  NameIndex names{items.size()};
  for (std::size_t index = 0; index < items.size(); ++index) {
    const auto demand = [&](bool holds, const char* key, const char* message) {
      if (!holds) flaws.push_back({kIsHost ? Flaw::host : Flaw::job, index, key, message});
    };
    const std::string& name = items[index].name;
    demand(!name.empty(), "name",
           kIsHost ? "this host has no name; add one" : "this job has no name; add one");
    demand(name.empty() || names.add(name), "name", "this name is taken by an earlier one; choose another");
    check(items[index], demand);
  }
}

void check_pairs(const std::vector<Pair>& pairs, std::vector<Flaw>& flaws) {
  std::map<std::array<std::string, 3>, std::array<double, 2>> seen;
  for (std::size_t index = 0; index < pairs.size(); ++index) {
    const auto demand = [&](bool holds, const char* key, const char* message) {
      if (!holds) flaws.push_back({Flaw::pair, index, key, message});
    };
    auto [gpu, models, speeds] = pairs[index];
    demand(!gpu.empty(), "gpu", "a pair needs \"gpu\", the type that its speeds are for");
    demand(!models[0].empty() && !models[1].empty(), "models", "a pair needs the names of two \"models\"");
    demand(is_within(speeds[0], 0, 2) && is_within(speeds[1], 0, 2) && speeds[0] + speeds[1] > 0, "speeds",
           "a pair needs two \"speeds\", each relative to that model's alone, like [0.9, 0.7]");
    if (models[1] < models[0]) {
      std::swap(models[0], models[1]);
      std::swap(speeds[0], speeds[1]);
    }
    demand(seen.try_emplace({gpu, models[0], models[1]}, speeds).first->second == speeds, "speeds",
           "this pair is listed earlier with other speeds; keep one");
  }
}

}  // namespace

std::vector<Flaw> flaws_in(const Cluster& cluster) {
  std::vector<Flaw> flaws;
  check_all(cluster.hosts, flaws, [](const Host& host, auto demand) { check_host(host, demand); });
  check_all(cluster.jobs, flaws, [](const Job& job, auto demand) { check_job(job, demand); });
  check_pairs(cluster.pairs, flaws);
  return flaws;
}

void check_cluster(const Cluster& cluster) {
  if (const std::vector<Flaw> flaws = flaws_in(cluster); !flaws.empty()) {
    const Flaw& flaw = flaws.front();
    if (flaw.part == Flaw::pair)
      throw Error{Error::Kind::input, fmt::format("pair {}: {}", flaw.index + 1, flaw.message)};
    const bool is_host = flaw.part == Flaw::host;
    const std::string& name = is_host ? cluster.hosts[flaw.index].name : cluster.jobs[flaw.index].name;
    throw Error{Error::Kind::input,
                fmt::format("{} \"{}\": {}", is_host ? "host" : "job", excerpt(name), flaw.message)};
  }
}

}  // namespace takt::placement
