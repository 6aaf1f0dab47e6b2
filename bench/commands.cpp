// Times each command from its start to its end, on inputs of a usual size and of ten and a hundred times
// that.

#include <iostream>
#include <random>

#include <takt/profile.hpp>

#include "bench.hpp"
#include "support/process.hpp"

namespace {

using namespace bench;
namespace co = takt::colocation;

class Inputs {
 public:
  /// Ten tasks for each core, a host for each five jobs.
  explicit Inputs(int count) : count_{count} {}

  std::string tasks() {
    takt::TaskSet set{.platform = {.core_count = count_ / 10}};
    for (int i = 0; i < count_; ++i) {
      const auto period = 5ms * draw(1, 20);
      set.tasks.push_back(
          {.name = fmt::format("t{}", i), .period = period, .wcet = Duration{period} * draw(10, 60) / 1000});
    }
    return scratch.write("tasks.yaml", to_yaml(set));
  }

  std::string profile() {
    co::Profile made{.has_tasks = true};
    for (int i = 0; i < count_; ++i) made.subjects.push_back(fmt::format("t{}", i));
    for (int i = 0; i < 351; ++i) {
      co::Window& window = made.windows.emplace_back();
      if (i % 2 == 1) window.dose = {static_cast<co::Resource>(draw(0, 9)), draw(1, 4) / 4.0};
      const co::Dose dose = window.dose.value_or(co::Dose{{}, 0});
      for (double& reading : window.reading) reading = draw(980, 1020);
      window.reading[static_cast<std::size_t>(dose.source)] *= 1 + dose.strength;
      for (int task = 0; task < count_; ++task) {
        const double time =
            draw(980, 1020) * (1 + (task % 3 == static_cast<int>(dose.source) % 3 ? dose.strength / 8 : 0));
        window.timings.emplace_back(co::Timing{time, 1.1 * time, 100});
      }
    }
    return scratch.write("tasks.profile", to_json(made));
  }

  std::string cluster(bool has_task_sets) {
    std::string text = "hosts:\n";
    for (int i = 0; i < count_ / 5; ++i)
      text += fmt::format("- {{name: h{}, cores: {}, memory: 64GiB, gpus: {{g{}: 2}}}}\n", i, 4 * draw(2, 4),
                          i % 2);
    text += "jobs:\n";
    for (int i = 0; i < count_; ++i) {
      if (has_task_sets && i % 4 == 0) {
        const std::string name = fmt::format("{}.yaml", i);
        std::ignore = scratch.write(
            name, fmt::format(
                      "tasks: [{{name: a, period: 5ms, wcet: {}us}}, {{name: b, period: 20ms, wcet: {}ms}}]",
                      draw(100, 3000), draw(1, 12)));
        text += fmt::format("- {{name: j{}, tasks: {}}}\n", i, name);
        continue;
      }
      text += fmt::format(
          "- {{name: j{}, command: [x], cores: {}, speed: {{g0: 10, g1: {}}}, pressure: 0.{}, sensitivity: "
          "0.0{}, arrives: {}min, work: {}min}}\n",
          i, draw(1, 6), draw(2, 9), draw(0, 9), draw(0, 9), draw(0, 600), draw(1, 600));
    }
    return scratch.write(has_task_sets ? "cluster.yaml" : "arrivals.yaml", text);
  }

  takt::test::Scratch scratch;

 private:
  int draw(int least, int most) { return std::uniform_int_distribution{least, most}(random_); }

  int count_;
  std::mt19937 random_{1};
};

}  // namespace

int main() {
  return guarded([] {
    takt::Table table{1, {{"tasks or jobs"}}};
    for (const int count : {10, 100, 1000}) {
      Inputs inputs{count};
      const std::string tasks = inputs.tasks();
      const std::string profile = inputs.profile();
      const std::vector<std::pair<std::string, std::vector<std::string>>> commands{
          {"analyze", {"analyze", tasks}},
          {"analyze --html", {"analyze", tasks, "--html", inputs.scratch.path("page")}},
          {"analyze --beside", {"analyze", tasks, "--beside", profile}},
          {"simulate --for 10s", {"simulate", tasks, "--for", "10s"}},
          {"run --for 1ms --scheduler none", {"run", tasks, "--for", "1ms", "--scheduler", "none"}},
          {"predict", {"predict", profile}},
          {"place --out", {"place", inputs.cluster(true), "--out", inputs.scratch.path("out")}},
          {"place --replay", {"place", "--replay", inputs.cluster(false)}}};
      table.rows.resize(commands.size() + 1);
      table.rows[0].push_back(std::to_string(count));
      for (std::size_t row = 1; auto [name, words] : commands) {
        words.insert(words.begin(), TAKT_COMMAND);
        takt::test::Outcome outcome;
        const Duration time = time_of([&, &line = words] { outcome = takt::test::run(line); }, 200ms);
        if (outcome.status > 1) throw std::runtime_error{outcome.err};
        if (table.rows[row].empty()) table.rows[row].push_back(name);
        table.rows[row++].push_back(show(time));
      }
    }
    std::cout << table;
  });
}
