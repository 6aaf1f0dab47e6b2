// Real processes on the machine's GPU, beside takt's peers. scripts/gpu-check runs this.
// usage: gpu_device DIRECTORY SECONDS, where the directory has takt and gpu_client, and each measurement
// takes that long.

#include "bench.hpp"
#include "support/gpu_programs.hpp"

namespace bench {
namespace {

using takt::test::GpuPrograms;
using takt::test::Process;
using takt::test::Words;
using takt::test::operator+;  // NOLINT(misc-unused-using-decls): it is used.

std::string percent(double share) { return fmt::format("{:.1f}%", 100 * share); }

/// Starts $0 processes of a command, and reports once all of them have.
constexpr const char* kStartProcesses = R"sh(
trap 'kill $started' TERM
ready=$(mktemp)
for i in $(seq "$0"); do "$@" 2>>"$ready" & started="$started $!"; done
until [ "$(wc -l <"$ready")" -ge "$0" ]; do sleep 0.05; done
rm "$ready"
echo ready >&2
wait)sh";

class Comparison {
 public:
  Comparison(const std::string& directory, double seconds)
      : directory_{directory},
        length_{fmt::format("for={:.0f}", seconds * 1e6)},
        after_{fmt::format("after={:.0f}", seconds * 5e5)} {}

  void run() const {
    {
      const auto arbiter = gpu_.serve();
      std::cout << "On " << gpu_.status()["device"].get<std::string>() << "\n\n";
    }
    compare_jobs();
    const bool is_preemption_covered = check_time_slices();
    compare_alone();
    compare_pairs();
    compare_commands();
    if (!is_preemption_covered)
      throw std::runtime_error{"the default platform.gpu.preemption is too small for this GPU\n"};
  }

 private:
  static Words greedy(int microseconds) {
    return {"greedy", fmt::format("kernel={}", microseconds), "sleeps=1"};
  }
  static double figure(const Words& words, const char* name) {
    return GpuPrograms::result_of(takt::test::run(words))[name];
  }

  /// The job's p99, and the others' shares together.
  static std::pair<double, double> beside(const Words& job, const Words& other, int count) {
    std::vector<std::unique_ptr<Process>> others;
    while (std::ssize(others) < count) others.push_back(GpuPrograms::start(other));
    const double p99 = figure(job, "p99_us");
    double share = 0;
    for (const auto& program : others) ::kill(program->id(), SIGINT);
    for (const auto& program : others)
      share += GpuPrograms::result_of(program->wait())["share"].get<double>();
    return {p99, share};
  }

  void compare_jobs() const {
    const Words job{"job", length_, "urgent=1"};
    const double alone = figure(gpu_.bare(job), "p99_us");
    takt::Table table{1,
                      {{fmt::format("a job's p99, over {:.0f}us alone", alone), "beside 1", "beside 3"},
                       {"takt"},
                       {"no arbiter"},
                       {"stream priorities"},
                       {"MPS priority"}}};
    const Words reserved = gpu_.under({"--budget", "1500us", "--period", "10ms"}, job);
    for (const int count : {1, 3}) {
      const auto add = [&](std::size_t row, double p99) {
        table.rows[row].push_back(fmt::format("{:.2f}", p99 / alone));
      };
      add(1, beside(reserved, gpu_.under({}, greedy(500)), count).first);
      add(2, beside(gpu_.bare(job), gpu_.bare(greedy(500)), count).first);
      add(3, figure(gpu_.bare(job + Words{fmt::format("threads={}", count)}), "p99_us"));
      if (!takt::test::is_installed("nvidia-cuda-mps-control")) continue;
      const GpuPrograms mps{directory_,
                            {"env", "CUDA_MPS_PIPE_DIRECTORY=" + gpu_.scratch.path(""),
                             "CUDA_MPS_LOG_DIRECTORY=" + gpu_.scratch.path("")}};
      takt::test::run(mps.with_driver({"nvidia-cuda-mps-control", "-d"}));
      const std::shared_ptr<void> quits{
          nullptr, [&](void* /*nothing*/) {
            takt::test::run(mps.with_driver({"sh", "-c", "echo quit | nvidia-cuda-mps-control"}));
          }};
      add(4, beside(mps.bare(job),
                    mps.with_driver(Words{"CUDA_MPS_CLIENT_PRIORITY=1"} + gpu_.bare(greedy(500))), count)
                 .first);
    }
    // Here the job is the one that runs throughout.
    const auto running =
        GpuPrograms::start(gpu_.under({"--budget", "1500us", "--period", "10ms"}, {"job", "for=600000000"}));
    const double rest = figure(gpu_.under({}, greedy(500) + Words{length_}), "share") / (1 - alone / 10'000);
    running->stop(SIGTERM);
    std::cout << table
              << "goals: 1.15, and half of each peer's\nthe background's use of the time that is left: "
              << percent(rest) << " (goal: 90%)\n\n";
  }

  /// The verdict rests on this: a long kernel of another process costs a job no more than `preemption`.
  [[nodiscard]] bool check_time_slices() const {
    const Words job{"job", length_};
    const Words reserved = gpu_.under({"--budget", "1500us", "--period", "10ms"}, job);
    const double alone = figure(reserved, "p99_us");
    const auto [managed, share] = beside(reserved, gpu_.under({}, greedy(30'000)), 1);
    const double bound = alone + ratio(takt::gpu_price(1ms, {}) - 1ms, 1us);
    std::cout << fmt::format(
        "beside kernels of 30ms its p99 is {:.0f}us with no arbiter and {:.0f}us under takt, which allows "
        "for {:.0f}us; "
        "they get {}\n\n",
        beside(gpu_.bare(job), gpu_.bare(greedy(30'000)), 1).first, managed, bound, percent(share));
    return managed <= bound;
  }

  void compare_commands() const {
    takt::Table table{1, {{"one process's speed against alone, beside a command of", "1", "3", "6"}}};
    const Words role = greedy(500) + Words{"batch=20"};
    const double alone = figure(gpu_.bare(role + Words{length_}), "share");
    for (const int weight : {50, 30}) {
      table.rows.push_back({fmt::format("at {}:{}", weight, 100 - weight)});
      for (const int count : {1, 3, 6}) {
        const auto command = GpuPrograms::start(
            gpu_.takt(Words{"gpu", "run", "--weight", std::to_string(100 - weight), "--", "sh", "-c",
                            kStartProcesses, std::to_string(count), directory_ + "/gpu_client"} +
                      role));
        table.rows.back().push_back(percent(
            figure(gpu_.under({"--weight", std::to_string(weight)}, role + Words{after_, length_}), "share") /
            alone));
        command->stop(SIGTERM);
      }
    }
    std::cout << '\n' << table << "goal: within 2 points\n";
  }

  void compare_alone() const {
    takt::Table table{1, {{"alone, against no arbiter", "fair", "disengaged-timeslice", "timeslice"}}};
    for (const int kernel : {10, 100, 2000}) {
      const Words role = greedy(kernel) + Words{length_};
      const double bare = figure(gpu_.bare(role), "share");
      table.rows.push_back({fmt::format("{}us", kernel)});
      for (const char* policy : {"fair", "disengaged-timeslice", "timeslice"})
        table.rows.back().push_back(percent(figure(gpu_.under({"--policy", policy}, role), "share") / bare));
    }
    std::cout << table
              << fmt::format(
                     "goal: 99% for the first two\na launch: {:.0f}ns, and {:.0f}ns under takt (goal: under "
                     "100ns more)\n\n",
                     figure(gpu_.bare({"cost"}), "launch_ns"), figure(gpu_.under({}, {"cost"}), "launch_ns"));
  }

  [[nodiscard]] std::array<double, 2> shares(const Words& first, const Words& second) const {
    const auto other = GpuPrograms::start(first + Words{after_});
    const double own = figure(second + Words{after_, length_}, "share");
    return {GpuPrograms::result_of(other->stop(SIGINT))["share"], own};
  }

  void compare_pairs() const {
    takt::Table table{2, {{"pair", "weights", "no arbiter", "fair", "throughput lost"}}};
    const std::vector<std::tuple<std::string, Words, Words, int>> pairs{
        {"20us, 2ms", greedy(20), greedy(2000), 50},
        {"20us, 2ms", greedy(20), greedy(2000), 30},
        {"100us, 500us", greedy(100), greedy(500), 50},
        {"100us idling 80%, 500us", greedy(100) + Words{"batch=20", "idle=8000"}, greedy(500), 50}};
    for (const auto& [name, first, second, weight] : pairs) {
      const auto bare = shares(gpu_.bare(first), gpu_.bare(second));
      const auto fair = shares(gpu_.under({"--weight", std::to_string(weight)}, first),
                               gpu_.under({"--weight", std::to_string(100 - weight)}, second));
      table.rows.push_back({name, fmt::format("{}:{}", weight, 100 - weight),
                            percent(bare[0]) + " : " + percent(bare[1]),
                            percent(fair[0]) + " : " + percent(fair[1]),
                            percent(1 - (fair[0] + fair[1]) / (bare[0] + bare[1]))});
    }
    std::cout
        << table
        << "goals: within 2 points; 2% lost on average, 9% at worst, and none beside the one that idles\n";
  }

  std::string directory_;
  GpuPrograms gpu_{directory_, {"env"}};
  std::string length_;
  std::string after_;
};

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::guarded([&] {
    if (count != 3) throw std::runtime_error{"usage: gpu_device DIRECTORY SECONDS\n"};
    bench::Comparison{arguments[1], std::stod(arguments[2])}.run();
  });
}
