// Times placing and re-placing, from the library and through the command.

#include <iostream>
#include <random>

#include "bench.hpp"
#include "solve/route.hpp"
#include "support/process.hpp"

namespace {

using namespace bench;
using namespace takt::placement;

constexpr std::array<const char*, 3> kTypes{"v100", "p100", "k80"};

class Maker {
 public:
  /// Hosts of 48 cores and 8 GPUs, and jobs for that share of the GPUs, with 45 more for each 100 that need
  /// none.
  Cluster make(std::size_t hosts, double fullness) {
    Cluster cluster;
    for (std::size_t i = 0; i < hosts; ++i)
      cluster.hosts.push_back({fmt::format("host{}", i), 48, std::size_t{384} << 30, {{kTypes[i % 3], 8}}});
    for (int gpus = 0; gpus < fullness * 8 * static_cast<double>(hosts);)
      gpus += cluster.jobs.emplace_back(job()).gpus;
    return cluster;
  }

  Job job() {
    Job made{.name = fmt::format("job{}", ++count_),
             .cores = static_cast<double>(1 + random_() % 4),
             .memory = (1 + random_() % 32) << 30};
    if (random_() % 145 < 45) return made;
    made.gpus = random_() % 20 == 0 ? 2 << random_() % 2 : 1;
    std::uniform_real_distribution<double> slower{0.3, 1};
    const double second = slower(random_);
    made.speed = {{kTypes[0], 1}, {kTypes[1], second}, {kTypes[2], second * slower(random_)}};
    return made;
  }

  /// One job in a hundred ends, and as many come.
  void change(Cluster& cluster) {
    for (std::size_t i = 0; i < cluster.jobs.size() / 100; ++i)
      cluster.jobs[random_() % cluster.jobs.size()] = job();
  }

 private:
  std::mt19937_64 random_{1};
  int count_ = 0;
};

std::string yaml_of(const Cluster& cluster) {
  std::string text = "hosts:\n";
  for (const Host& host : cluster.hosts)
    text += fmt::format("- {{name: {}, cores: 48, memory: 384GiB, gpus: {{{}: 8}}}}\n", host.name,
                        host.gpus[0].first);
  text += "jobs:\n";
  for (const Job& job : cluster.jobs) {
    text += fmt::format("- {{name: {}, command: [python, train.py], cores: {}, memory: {}GiB, gpus: {}",
                        job.name, job.cores, job.memory >> 30, job.gpus);
    text += job.gpus > 0 ? fmt::format(", speed: {{v100: 1, p100: {:.2f}, k80: {:.2f}}}}}\n",
                                       job.speed[1].second, job.speed[2].second)
                         : "}\n";
  }
  return text;
}

void place_afresh() {
  const Cluster cluster = Maker{}.make(1000, 0.96);
  const takt::test::Scratch scratch;
  const std::string file = scratch.write("cluster.yaml", yaml_of(cluster));
  const Duration library = time_of([&] { place(cluster); }, 1s);
  const Duration command = time_of([&] { takt::test::run({TAKT_COMMAND, "place", "--json", file}); }, 2s);
  std::cout << fmt::format("{} jobs on 1000 hosts: {} in the library, {} through the command\n\n",
                           cluster.jobs.size(), show(library), show(command))
            << std::flush;
}

void place_again(double fullness, takt::Table& table) {
  Maker maker;
  Cluster cluster = maker.make(12'500, fullness);
  Placement last = place(cluster);
  std::array<std::vector<Duration>, 4> times;
  std::ptrdiff_t moves = 0;
  for (int round = 0; round < 3; ++round) {
    maker.change(cluster);
    const Problem problem{cluster, {&last}};
    const Layout layout{problem, 0};
    Network fresh = Routing{layout, last.prices}.network;
    Network incremental = fresh;
    times[0].push_back(time_of([&] { solve_afresh(fresh); }, 0s));
    times[1].push_back(time_of([&] { solve_incrementally(incremental); }, 0s));
    if (fresh.cost() != incremental.cost()) throw std::logic_error{"the solvers disagree"};
    times[2].push_back(time_of([&] { place(cluster); }, 0s));
    Placement next;
    times[3].push_back(time_of([&] { next = place(cluster, {&last}); }, 0s));
    last = std::move(next);
    moves += std::ranges::count(last.jobs, Change::move, &Assignment::change);
  }
  std::vector<std::string>& row = table.rows.emplace_back(
      std::vector{fmt::format("{:.0f}%", 100 * fullness), std::to_string(cluster.jobs.size())});
  for (const std::size_t kind : {0U, 2U}) {
    const Duration slow = quantile(times[kind], 0.5);
    const Duration fast = quantile(times[kind + 1], 0.5);
    row.insert(row.end(), {show(slow), show(fast), fmt::format("{:.1f}", ratio(slow, fast))});
  }
  row.insert(row.end(), {std::to_string(moves / 3),
                         std::to_string(std::ranges::count(last.jobs, 0.0, &Assignment::speed))});
}

}  // namespace

int main() {
  return guarded([] {
    place_afresh();
    takt::Table table{1,
                      {{"GPUs in use", "jobs", "flow by LEMON", "incremental", "ratio", "all, afresh",
                        "from the last", "ratio", "moves", "waiting"}}};
    for (const double fullness : {0.5, 0.97}) place_again(fullness, table);
    std::cout << "After 1% of changes on 12,500 hosts:\n" << table;
  });
}
