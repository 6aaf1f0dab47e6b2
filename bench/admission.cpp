// The share of random sets admitted on one core against utilization, and what the plan loses to each cause.

#include <cmath>
#include <numeric>

#include "bench.hpp"
#include "support/textbook.hpp"

namespace bench {
namespace {

constexpr int kSets = 300;

struct Variant {
  const char* name;
  takt::Scheduler scheduler = takt::Scheduler::deadline;
  Duration latency = 50us;
  Duration overhead = 10us;
  bool ideal = false;
};

struct Family {
  const char* name;
  std::size_t tasks;
  double tightest_deadline;
  bool harmonic = false;  ///< Each period is moved to the nearest of 1, 2, 5, 10, 20, 50 and 100 ms.
};

bool admits(const Family& family, const Variant& variant, int seed, double utilization) {
  std::mt19937_64 random{static_cast<std::uint64_t>(seed)};
  takt::TaskSet set;
  set.platform.scheduler = variant.scheduler;
  set.platform.latency = variant.latency;
  set.platform.overhead = variant.overhead;
  for (const auto& [wcet, deadline, period] : takt::textbook::random_tasks(
           random, family.tasks, utilization, 1e6, 100e6, family.tightest_deadline)) {
    set.tasks.push_back({.name = std::to_string(set.tasks.size()),
                         .period = Duration{period},
                         .wcet = Duration{wcet},
                         .deadline = Duration{deadline}});
    if (!family.harmonic) continue;
    takt::Task& task = set.tasks.back();
    task.period = std::ranges::min({1ms, 2ms, 5ms, 10ms, 20ms, 50ms, 100ms}, {}, [&](Duration round) {
      return std::abs(std::log(ratio(round, task.period)));
    });
    task.wcet = std::max(Duration{wcet * task.period.count() / period}, 1ns);
    task.deadline.reset();
  }
  return takt::analyze(set, {.ideal = variant.ideal, .effort = 3'000'000}).admitted;
}

void tabulate() {
  using takt::Scheduler;
  const std::vector<Variant> variants{{.name = "--ideal", .ideal = true},
                                      {"deadline, no latency or overhead", Scheduler::deadline, 0us, 0us},
                                      {"deadline, no overhead", Scheduler::deadline, 50us, 0us},
                                      {"deadline, overhead: 5us", Scheduler::deadline, 50us, 5us},
                                      {"deadline"},
                                      {"fifo", Scheduler::fifo},
                                      {"auto", Scheduler::automatic}};
  const std::array percents{30, 50, 60, 70, 80, 85, 89, 95};
  for (const Family& family :
       {Family{"5 tasks, deadline = period", 5, 1}, Family{"20 tasks, deadline = period", 20, 1},
        Family{"20 tasks, round periods", 20, 1, true},
        Family{"5 tasks, deadline from half the period", 5, 0.5}}) {
    takt::Table table{1, {{family.name}}};
    for (const int percent : percents) table.rows[0].push_back(fmt::format("U={}%", percent));
    table.rows[0].emplace_back("mean limit");
    for (const Variant& variant : variants) {
      std::vector<double> limits;
      for (int seed = 0; seed < kSets; ++seed) {
        double& limit = limits.emplace_back();
        for (int halving = 1; halving <= 9; ++halving) {
          const double step = 1.0 / (1 << halving);
          if (admits(family, variant, seed, limit + step)) limit += step;
        }
      }
      table.rows.push_back({variant.name});
      for (const int percent : percents) {
        int admitted = 0;
        for (int seed = 0; seed < kSets; ++seed)
          admitted += admits(family, variant, seed, percent / 100.0) ? 1 : 0;
        table.rows.back().push_back(fmt::format("{:.0f}%", 100.0 * admitted / kSets));
      }
      table.rows.back().push_back(
          fmt::format("{:.1f}%", 100 * std::accumulate(limits.begin(), limits.end(), 0.0) / kSets));
    }
    std::cout << table << '\n';
  }
}

}  // namespace
}  // namespace bench

int main() { return bench::guarded(bench::tabulate); }
