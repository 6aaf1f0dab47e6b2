// The EDF tests against the textbook algorithms, the simulator's rate, and the whole command.

#include <takt/edf.hpp>

#include "bench.hpp"
#include "support/process.hpp"
#include "support/textbook.hpp"

namespace bench {
namespace {

namespace textbook = takt::textbook;

/// Periods from 1 ms to 1 s, and deadlines from 80% of the period, so that most sets pass and the test can't
/// stop early.
textbook::Tasks draw(std::mt19937_64& random, std::size_t count, double utilization) {
  return textbook::random_tasks(random, count, utilization, 1e6, 1e9, 0.8);
}

template <class Own, class Peer>
void race(takt::Table& table, const char* what, std::size_t count, double utilization, int sets, Own own,
          Peer peer) {
  std::mt19937_64 random{count};
  Duration own_time{};
  Duration peer_time{};
  for (int round = 0; round < sets; ++round) {
    const textbook::Tasks tasks = draw(random, count, utilization);
    const takt::Workload workload = textbook::as_workload(tasks);
    std::int64_t ours = 0;
    std::int64_t theirs = 0;
    own_time += time_of([&] { ours = own(workload); }, 2ms);
    peer_time += time_of([&] { theirs = peer(tasks); }, 2ms);
    if (ours != theirs) throw std::logic_error{"takt and the textbook disagree"};
  }
  table.rows.push_back({fmt::format("{}, {} tasks at U = {}", what, count, utilization),
                        show(own_time / sets), show(peer_time / sets),
                        fmt::format("{:.0f}x", ratio(peer_time, own_time))});
}

void race_the_textbook() {
  takt::Table table{1, {{"", "takt", "textbook", "faster"}}};
  for (const std::size_t count : {10U, 100U, 1000U}) {
    race(
        table, "verdict", count, 0.99, count < 1000 ? 40 : 4,
        [](const takt::Workload& workload) {
          takt::Effort effort;
          return demand_test(workload, effort).verdict == takt::Verdict::schedulable ? 1 : 0;
        },
        [](const textbook::Tasks& tasks) { return textbook::edf_feasible(tasks) ? 1 : 0; });
  }
  for (const std::size_t count : {10U, 50U}) {
    race(
        table, "all response times", count, 0.9, 10,
        [](const takt::Workload& workload) {
          takt::Effort effort;
          Duration sum{};
          for (const auto& response : response_times(workload, effort)) sum += response.value_or(0ns);
          return sum.count();
        },
        [](const textbook::Tasks& tasks) {
          std::int64_t sum = 0;
          for (std::size_t i = 0; i < tasks.size(); ++i) sum += textbook::edf_response(tasks, i);
          return sum;
        });
  }
  std::cout << table << '\n';
}

takt::TaskSet random_set(std::size_t count, int cores, double load, double least_period) {
  std::mt19937_64 random{count};
  takt::TaskSet set;
  set.platform.core_count = cores;
  for (const auto& [wcet, deadline, period] :
       textbook::random_tasks(random, count, load * cores, least_period, 100 * least_period, 0.8)) {
    set.tasks.push_back({.name = fmt::format("task{}", set.tasks.size()),
                         .period = Duration{period},
                         .wcet = Duration{wcet},
                         .deadline = Duration{deadline}});
  }
  return set;
}

void time_the_simulator() {
  takt::Table table{1, {{"simulated jobs a second (goal: 10 million)", "plan", "--ideal"}}};
  const std::vector<std::pair<std::string, takt::TaskSet>> sets{
      {"the sample robot", takt::load(TAKT_SOURCE_DIR "/configs/samples/robot.yaml")},
      {"ArduCopter", takt::load(TAKT_SOURCE_DIR "/configs/samples/arducopter.yaml")},
      {"10 random tasks at U = 0.7", random_set(10, 1, 0.7, 2e6)},
      {"1000 random tasks on 16 cores", random_set(1000, 16, 0.5, 10e6)}};
  for (const auto& entry : sets) {
    const takt::TaskSet& set = entry.second;
    table.rows.push_back({entry.first});
    const auto duration = std::chrono::duration_cast<Duration>(1h * (5e6 / takt::count_releases(set, 1h)));
    for (const bool ideal : {false, true}) {
      const takt::Plan plan = takt::analyze(set, {.ideal = ideal});
      const Duration took = time_of([&] { takt::simulate(set, plan, {.duration = duration}); });
      table.rows.back().push_back(
          fmt::format("{:.1f} million", takt::count_releases(set, duration) / ratio(took, 1s) / 1e6));
    }
  }
  std::cout << table << '\n';
}

void time_the_command() {
  const takt::test::Scratch scratch;
  takt::Table table{1,
                    {{"takt analyze on 16 cores (goal: under 1s, and 15x)", "1000 tasks", "verdict",
                      "10000 tasks", "verdict", "ratio"}}};
  struct Case {
    const char* name;
    double load;
    takt::Lanes lanes;
    bool ideal;
  };
  for (const auto& [name, load, lanes, ideal] :
       {Case{"a lane each, U = 0.5", 0.5, takt::Lanes::per_task, false},
        Case{"a lane each, U = 0.85", 0.85, takt::Lanes::per_task, false},
        Case{"a lane a core, U = 0.3", 0.3, takt::Lanes::per_core, false},
        Case{"--ideal, U = 0.9", 0.9, takt::Lanes::per_task, true}}) {
    table.rows.push_back({name});
    std::vector<Duration> times;
    for (const std::size_t count : {1000U, 10'000U}) {
      takt::TaskSet set = random_set(count, 16, load, 10e6);
      set.platform.lanes = lanes;
      std::vector<std::string> command{TAKT_COMMAND, "analyze", scratch.write("set.yaml", to_yaml(set))};
      if (ideal) command.emplace_back("--ideal");
      std::string out;
      times.push_back(time_of([&] { out = takt::test::run(command).out; }, 500ms));
      table.rows.back().insert(table.rows.back().end(), {show(times.back()), out.substr(0, out.find(' '))});
    }
    table.rows.back().push_back(fmt::format("{:.1f}x", ratio(times[1], times[0])));
  }
  std::cout << table;
}

}  // namespace
}  // namespace bench

int main() {
  return bench::guarded([] {
    bench::race_the_textbook();
    bench::time_the_simulator();
    bench::time_the_command();
  });
}
