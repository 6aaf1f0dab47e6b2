// The arbiter on the SIMULATED device, in simulated time. usage: gpu [DIRECTORY of Orion's kernel traces]

#include <fstream>
#include <numeric>

#include "bench.hpp"
#include "support/gpu_programs.hpp"
#include "support/gpu_rig.hpp"
#include "support/textbook.hpp"

namespace bench {
namespace {

using takt::GpuPolicy;
using takt::test::rig_job;
using takt::test::RigProgram;
using takt::test::run_rig;

constexpr std::array kPolicies{GpuPolicy::fair, GpuPolicy::disengaged_timeslice, GpuPolicy::timeslice};

std::string points(double share) { return fmt::format("{:.1f}%", 100 * share); }
double alone(const RigProgram& program) { return run_rig({program}, std::nullopt)[0].share; }

double sum_other_shares(const std::vector<takt::test::RigResult>& results) {
  return std::accumulate(results.begin() + 1, results.end(), 0.0,
                         [](double sum, const auto& result) { return sum + result.share; });
}

void add_job_beside(takt::Table& table, const std::string& name, const RigProgram& job,
                    std::vector<RigProgram> all) {
  const auto own = run_rig({job}, std::nullopt)[0];
  const double usual = alone(all[0]);
  all.insert(all.begin(), job);
  const auto shared = run_rig(all, GpuPolicy::fair);
  const Duration bare = run_rig(all, std::nullopt)[0].p99;
  for (RigProgram& program : all) program.context = 1;
  const double background = sum_other_shares(shared);
  table.rows.push_back({name, show(own.p99), show(shared[0].p99),
                        fmt::format("{:.2f}", ratio(shared[0].p99, own.p99)), show(bare),
                        show(run_rig(all, std::nullopt)[0].p99), points(background / (1 - own.share) / usual),
                        points(background / usual)});
}

/// Each one's speed against its own alone, added up.
double progress(const std::vector<RigProgram>& pair, std::optional<GpuPolicy> policy) {
  const auto results = run_rig(pair, policy);
  return results[0].share / alone(pair[0]) + results[1].share / alone(pair[1]);
}

/// The second command has `process_count` processes. Each command's progress is relative to one process
/// alone.
void add_shares(takt::Table& table, const std::string& name, std::vector<RigProgram> programs,
                std::size_t process_count = 1) {
  programs[1].command_id = 1;
  programs.resize(1 + process_count, programs[1]);
  for (const double weight : {50, 30}) {
    for (RigProgram& program : programs) program.weight = 100 - weight;
    programs[0].weight = weight;
    table.rows.push_back({name, fmt::format("{}:{}", weight, 100 - weight)});
    for (const auto policy :
         std::array<std::optional<GpuPolicy>, 4>{std::nullopt, kPolicies[0], kPolicies[1], kPolicies[2]}) {
      const auto results = run_rig(programs, policy);
      const double first = results[0].share / alone(programs[0]);
      const double second = sum_other_shares(results) / alone(programs[1]);
      table.rows.back().push_back(fmt::format("{} and {}", points(first), points(second)));
    }
  }
}

void compare_losses() {
  takt::Table table{1, {{"alone, against no arbiter", "fair", "disengaged-timeslice", "timeslice"}}};
  std::vector<double> losses;
  const std::array<Duration, 5> lengths{10us, 20us, 100us, 500us, 2ms};
  for (const Duration kernel : lengths) {
    const RigProgram program{.kernels = {kernel}, .batch = 100};
    table.rows.push_back({show(kernel)});
    for (const GpuPolicy policy : kPolicies)
      table.rows.back().push_back(points(run_rig({program}, policy)[0].share / alone(program)));
    for (const Duration other : lengths) {
      const std::vector<RigProgram> pair{program, {.kernels = {other}, .batch = 100}};
      if (other >= kernel)
        losses.push_back(1 - progress(pair, GpuPolicy::fair) / progress(pair, std::nullopt));
    }
  }
  const std::vector<RigProgram> idler{{.kernels = {100us}, .batch = 20, .idle = 8ms},
                                      {.kernels = {500us}, .batch = 100}};
  std::cout << table
            << fmt::format(
                   "\nthroughput lost by pairs of those under fair: mean {}, worst {}; beside one that idles "
                   "80% of the time {}\n\n",
                   points(std::accumulate(losses.begin(), losses.end(), 0.0) /
                          static_cast<double>(losses.size())),
                   points(std::ranges::max(losses)),
                   points(1 - progress(idler, GpuPolicy::fair) / progress(idler, std::nullopt)));
}

/// Each line's last column is a kernel's length in nanoseconds.
RigProgram replay(const std::string& file) {
  RigProgram program;
  std::ifstream lines{file};
  std::string line;
  for (std::getline(lines, line); std::getline(lines, line);)
    program.kernels.emplace_back(std::stol(line.substr(line.rfind(',') + 1)));
  if (program.kernels.empty()) throw std::runtime_error{file + " has no kernels\n"};
  program.batch = program.kernels.size();
  return program;
}

/// This one is in real time, on the fake driver.
void compare_launches() {
  const takt::test::GpuPrograms gpu;
  std::array<std::vector<double>, 2> times;
  for (int round = 0; round < 7; ++round) {
    times[0].push_back(takt::test::GpuPrograms::result_of(takt::test::run(gpu.bare({"cost"})))["launch_ns"]);
    times[1].push_back(
        takt::test::GpuPrograms::result_of(takt::test::run(gpu.under({}, {"cost"})))["launch_ns"]);
  }
  std::cout << fmt::format(
      "a launch on the fake driver: {:.0f}ns, and {:.0f}ns under takt (goal: 1% of a real one)\n",
      quantile(times[0], 0.5), quantile(times[1], 0.5));
}

/// The mean over random sets of eight tasks of the most GPU utilization that is admitted.
double find_admitted_utilization(Duration min_period, Duration longest_request,
                                 const takt::GpuPlatform& platform) {
  constexpr int kSetCount = 40;
  double sum = 0;
  for (std::uint64_t seed = 0; seed < kSetCount; ++seed) {
    std::array<double, 2> bounds{0, 1};
    for (int step = 0; step < 7; ++step) {
      const double utilization = (bounds[0] + bounds[1]) / 2;
      const auto shortest = static_cast<double>(min_period.count());
      std::mt19937_64 random{seed};
      takt::TaskSet set{.platform = {.core_count = 4, .gpu = platform}};
      for (const auto& [length, deadline, period] :
           takt::textbook::random_tasks(random, 8, utilization, shortest, 10 * shortest, 1)) {
        const Duration budget{length};
        const auto request_count = (budget + longest_request - 1ns) / longest_request;
        set.tasks.push_back({.name = std::to_string(set.tasks.size()),
                             .period = Duration{period},
                             .wcet = Duration{period / 100}});
        set.tasks.back().gpu = {budget, (budget + (request_count - 1) * 1ns) / request_count};
      }
      bounds.at(takt::analyze(set).admitted ? 0 : 1) = utilization;
    }
    sum += bounds[0];
  }
  return sum / kSetCount;
}

void compare_admission() {
  takt::Table table{1,
                    {{"admitted of 8 tasks with requests of 2ms, periods from", "default", "preemption: 0"}}};
  for (const Duration period : {10ms, 30ms, 100ms})
    table.rows.push_back({show(period), points(find_admitted_utilization(period, 2ms, {})),
                          points(find_admitted_utilization(period, 2ms, {.preemption = 0ns}))});
  std::cout << table << "goal: 75%\n\n";
}

void compare(const std::string& traces) {
  takt::Table jobs{1,
                   {{"a job's p99 beside", "alone", "takt", "ratio", "no arbiter", "one context",
                     "use of the rest", "speed"}}};
  takt::Table shares{1,
                     {{"each one's speed against alone", "weights", "no arbiter", "fair",
                       "disengaged-timeslice", "timeslice"}}};
  const RigProgram greedy{.kernels = {500us}};
  add_job_beside(jobs, "one greedy program", rig_job(), {greedy});
  add_job_beside(jobs, "three", rig_job(), {greedy, greedy, greedy});
  add_job_beside(jobs, "one of 30ms requests", rig_job(), {{.kernels = {30ms}, .batch = 1}});
  add_shares(shares, "20us and 2ms", {{.kernels = {20us}}, {.kernels = {2ms}}});
  add_shares(shares, "the same, waiting after 16",
             {{.kernels = {20us}, .batch = 16}, {.kernels = {2ms}, .batch = 16}});
  for (const std::size_t count : {3U, 6U})
    add_shares(shares, fmt::format("one process and {}", count), {greedy, greedy}, count);
  if (!traces.empty()) {
    const RigProgram training = replay(traces + "/resnet50_32_fb1.csv");
    for (const std::string name : {"resnet50_4_fwd", "mobilenetv2_4_fwd"}) {
      RigProgram inference = replay(fmt::format("{}/{}.csv", traces, name));
      inference.period = 20ms;
      add_job_beside(jobs, name + " beside training", inference, {training});
      const Duration step = std::accumulate(training.kernels.begin(), training.kernels.end(), 0ns);
      add_job_beside(jobs, name + " beside it as one graph", inference, {{.kernels = {step}, .batch = 1}});
    }
    add_shares(shares, "ResNet-50 and BERT", {training, replay(traces + "/bert_8_fb1.csv")});
    std::cout << "ResNet-50 training alone, against no arbiter: "
              << points(run_rig({training}, GpuPolicy::fair)[0].share / alone(training)) << "\n\n";
  }
  std::cout << "All on the simulated device.\n\n" << jobs << '\n' << shares << '\n';
  compare_admission();
  compare_losses();
  compare_launches();
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::guarded([&] { bench::compare(count > 1 ? arguments[1] : ""); });
}
