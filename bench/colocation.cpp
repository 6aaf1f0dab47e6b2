// Predicts each pair of a victim and a neighbour from their separate profiles and then runs it; then compares
// ways of running batch work beside the victims.

#include <sys/resource.h>

#include <csignal>
#include <fstream>
#include <iostream>
#include <thread>

#include <takt/colocate.hpp>
#include <takt/interference.hpp>
#include <takt/status.hpp>

#include "bench.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "measure/specimen.hpp"
#include "measure/victims.hpp"
#include "model/observations.hpp"
#include "support/process.hpp"
#include "victims.hpp"

namespace {

using namespace bench;
namespace co = takt::colocation;
using Words = std::vector<std::string>;

/// Ten tasks: the three victims at several rates.
void bind_victims(std::optional<takt::Executor>& executor) {
  const std::array<std::function<void()>, 3> jobs{MatrixFilter{}, CloudSearch{}, Convolution{}};
  const std::array<const char*, 3> names{"filter", "search", "blur"};
  takt::TaskSet set{.platform = {.cores = {takt::affinity().back()}, .latency = 200us}};
  for (std::size_t i = 0; i < 10; ++i) {
    const auto period = 10ms * static_cast<int>(1 + i / 3);
    set.tasks.push_back({.name = fmt::format("{}{}", names[i % 3], i / 3), .period = period, .wcet = 1ms});
  }
  executor.emplace(set);
  for (std::size_t i = 0; i < 10; ++i) executor->on(set.tasks[i].name, [job = jobs[i % 3]] { job(); });
  executor->start();
}

/// One copy for each core, over and over. Each finished run adds a byte to `tally`.
Words on_all_cores(const std::string& script, const std::string& tally) {
  std::string all;
  for (std::size_t i = 0; i < takt::affinity().size(); ++i)
    all += fmt::format("while {} >/dev/null; do echo >>{}; done & ", script, tally);
  return {"/bin/sh", "-c", "trap 'kill $(jobs -p)' TERM; " + all + "wait"};
}

void predict_pairs(const std::vector<std::pair<std::string, Words>>& neighbours) {
  std::vector<co::Profile> pressures;
  pressures.reserve(neighbours.size());
  for (const auto& [name, command] : neighbours)
    pressures.push_back(co::measure_pressure({.command = command, .duration = 8s}));
  std::optional<takt::Executor> executor;
  bind_victims(executor);
  const auto start = Clock::now();
  const co::Profile own = co::profile({});
  std::cout << "A default profile of ten tasks took " << show(Clock::now() - start) << ", for "
            << own.windows.size() << " windows.\n\n";

  std::cerr << own;
  for (const co::Profile& pressure : pressures) std::cerr << pressure;
  takt::Table table{2, {{"victim", "neighbour", "predicted", "measured", "error", "noise"}}};
  const auto victim = co::find_victim({}, 1s);
  double mean_error = 0;
  double mean_noise = 0;
  double mean_effect = 0;
  for (std::size_t n = 0; n < neighbours.size(); ++n) {
    co::Specimen neighbour{neighbours[n].second};
    std::ignore = takt::set_idle(neighbour.child.id());
    neighbour.child.release();
    co::Profile pair = own;
    pair.windows.clear();
    for (int window = 0; window <= 60; ++window) {
      neighbour.child.send(window % 2 == 1 ? SIGCONT : SIGSTOP);
      pair.windows.push_back(victim->measure().value_or(co::Window{}));
      if (window % 2 == 1) pair.windows.back().dose.emplace();
    }
    const co::Outlook outlook = co::predict(own, {pressures[n]});
    for (std::size_t task = 0; task < 3; ++task) {
      const double predicted = outlook.rows.at(task).mean.slowdown.value;
      const double measured = co::contrast_of(pair.windows, task, co::Measure::mean).at({}).value;
      const double error = std::abs(predicted / measured - 1);
      const double noise = co::noise(pair, task, co::Measure::mean);
      table.rows.push_back({own.subjects[task], neighbours[n].first, fmt::format("{:.3f}", predicted),
                            fmt::format("{:.3f}", measured), fmt::format("{:.1f}%", 100 * error),
                            fmt::format("{:.1f}%", 100 * noise)});
      mean_error += error / 9;
      mean_noise += noise / 9;
      mean_effect += std::abs(1 / measured - 1) / 9;
    }
  }
  std::cout << table
            << fmt::format(
                   "mean error {:.1f}%, noise {:.1f}%; predicting no slowdown would err by {:.1f}%\n\n",
                   100 * mean_error, 100 * mean_noise, 100 * mean_effect);
}

/// In clock ticks. proc_stat(5): idle and iowait are the fourth and fifth.
std::pair<double, double> idle_and_all() {
  std::istringstream line{takt::read_text("/proc/stat").substr(3)};
  std::array<double, 7> ticks{};
  for (double& part : ticks) line >> part;
  return {ticks[3] + ticks[4], std::accumulate(ticks.begin(), ticks.end(), 0.0)};
}

struct Share {
  double use = 0;
  double runs = 0;
  double tasks = 0;  ///< Their share of the machine.
  std::uint64_t misses = 0;
};

void share_once(const std::string& way, const Words& batch, const std::string& tally, Share& sum) {
  constexpr auto kLength = 20s;
  std::optional<takt::Executor> executor;
  if (way != "no tasks") bind_victims(executor);
  Words command = batch;
  if (way == "governed") command.insert(command.begin(), {TAKT_COMMAND, "colocate", "--"});
  co::Specimen work{way == "no batch work" ? Words{"true"} : command};
  std::vector<int> cores = takt::affinity();
  if (way == "off their core") cores.pop_back();
  std::ignore = takt::set_affinity(cores, work.child.id());
  work.child.release();
  std::this_thread::sleep_for(2s);
  // The kernel moves nothing to a reserved core, so the user of plain sharing would have to.
  for (const takt::ThreadId id : way == "ungoverned" ? takt::all_threads() : std::vector<takt::ThreadId>{}) {
    if (::getpgid(id.process) != work.child.id() || id.process == work.child.id()) continue;
    const auto parent = takt::split(takt::read_text(fmt::format("/proc/{}/stat", id.process))).at(3);
    if (parent != std::to_string(work.child.id())) continue;
    std::ranges::rotate(cores, cores.begin() + 1);
    std::ignore = takt::set_affinity({cores.data(), 1}, id.thread);
  }
  std::this_thread::sleep_for(1s);

  const auto count = [&] {
    return std::tuple{takt::read_text(tally).size(), executor ? executor->report() : takt::Report{},
                      idle_and_all()};
  };
  const auto [runs_before, before, ticks_before] = count();
  std::this_thread::sleep_for(kLength);
  const auto [runs, after, ticks] = count();
  sum.runs += static_cast<double>(runs - runs_before);
  sum.use += 1 - (ticks.first - ticks_before.first) / (ticks.second - ticks_before.second);
  sum.tasks +=
      ratio(after.cpu.value_or(0ns) - before.cpu.value_or(0ns), kLength * std::ssize(takt::affinity()));
  for (std::size_t i = 0; i < after.tasks.size(); ++i)
    sum.misses += after.tasks[i].missed - before.tasks[i].missed;
}

void compare_sharing(const Words& batch, const std::string& tally) {
  constexpr int kRounds = 3;
  const Words ways{"no tasks", "no batch work", "off their core", "ungoverned", "governed"};
  std::vector<Share> shares(ways.size());
  for (std::size_t i = 0; i < kRounds * ways.size(); ++i)
    share_once(ways[i % ways.size()], batch, tally, shares[i % ways.size()]);
  const double left = shares[0].runs * (1 - shares[1].tasks / kRounds);
  takt::Table table{1, {{"batch work", "use of the machine", "throughput, of what tasks leave", "misses"}}};
  for (std::size_t i = 1; i < ways.size(); ++i)
    table.rows.push_back({ways[i], fmt::format("{:.1f}%", 100 * shares[i].use / kRounds),
                          fmt::format("{:.1f}%", 100 * shares[i].runs / left),
                          std::to_string(shares[i].misses)});
  std::cout << table;
}

}  // namespace

int main(int count, char** words) {
  return guarded([&] {
    const std::string part = count > 1 ? words[1] : "";
    const takt::test::Scratch scratch;
    std::string numbers;
    for (const float value : random_floats(1'500'000)) numbers += fmt::format("{}\n", value);
    const std::string large = scratch.write("large", numbers);
    const std::string small = scratch.write("small", numbers.substr(0, 300'000));
    const std::string source = scratch.write(
        "a.cpp", "#include <regex>\nbool f(char* s) { return std::regex_match(s, std::regex{s}); }");
    const std::string tally = scratch.write("tally", "");
    if (part != "sharing")
      predict_pairs({{"g++", on_all_cores("g++ -O2 -S -o - " + source, tally)},
                     {"xz", on_all_cores("xz -6 -c " + large, tally)},
                     {"sort", on_all_cores("sort --parallel=1 -S 200M " + large, tally)}});
    if (part != "pairs") compare_sharing(on_all_cores("xz -6 -c " + small, tally), tally);
  });
}
