#include "command.hpp"

namespace takt::cli {
namespace {

struct SimulateArguments {
  std::string file;
  std::optional<std::string> html;
  std::optional<Duration> duration;
  std::optional<Duration> quantum;
  std::optional<Duration> gpu_background;
  std::vector<std::string> policies;
  std::uint64_t seed = 1;
  bool ideal = false;
  bool sweeps = false;
  bool fail_on_miss = false;
  bool json = false;
};

int run(const SimulateArguments& arguments) {
  const TaskSet set = load(arguments.file);
  const AnalysisOptions analysis{.ideal = arguments.ideal};
  SimulationOptions options{.seed = arguments.seed};
  options.duration = arguments.duration.value_or(options.duration);
  options.quantum = arguments.quantum.value_or(options.quantum);
  if (arguments.gpu_background) options.gpu_background = {*arguments.gpu_background};
  std::vector<std::string> policies = arguments.policies;
  if (std::ranges::count(policies, "all") > 0) policies = choices_of(Policy{});
  if (policies.empty()) policies.emplace_back("edf");
  if (arguments.sweeps && (policies.size() > 1 || arguments.fail_on_miss)) {
    throw Error{Error::Kind::input,
                "--sweep takes one --policy, and no --fail-on-miss since it overloads on purpose"};
  }

  if (arguments.html) check_output_path(*arguments.html, get_page_kind());

  const Plan plan = analyze(set, analysis);
  std::vector<PolicyRun> runs;
  for (const std::string& name : policies) {
    options.policy = choice<Policy>(name);
    runs.push_back({options.policy, simulate(set, plan, options)});
  }
  options.policy = runs.front().policy;
  if (arguments.html) {
    const Analysis whole{set, plan, advise(set, plan, analysis)};
    write_output_files({make_text_output(*arguments.html, get_page_kind(),
                                         to_html(whole, arguments.file, options, &runs.front().report))});
  }
  if (arguments.sweeps) {
    print(sweep(set, analysis, options), arguments.json);
  } else if (runs.size() > 1) {
    print(runs, arguments.json);
  } else {
    print(runs.front().report, arguments.json);
  }
  const bool clean = std::ranges::all_of(runs, &Report::is_clean, &PolicyRun::report);
  return arguments.fail_on_miss && !clean ? kNotShown : kFine;
}

}  // namespace

void add_simulate(Command command) {
  const auto arguments = std::make_shared<SimulateArguments>();
  std::vector<std::string> policies = choices_of(Policy{});
  policies.emplace_back("all");
  command.add("FILE", arguments->file, "The task file");
  command.add("--for", arguments->duration, "How long to simulate (10s)");
  command.add("--ideal", arguments->ideal, "Simulate the textbook model");
  command.add("--seed", arguments->seed, "Of job lengths and wake-up delays (1)");
  command.add_choices("--policy", arguments->policies, policies,
                      "Run the same jobs under these policies, separated by commas; edf is the plan", "all");
  command.add("--quantum", arguments->quantum, "Of round robin (1ms)");
  command.add("--gpu-background", arguments->gpu_background,
              "Add a greedy program with GPU requests of this length");
  command.add("--sweep", arguments->sweeps,
              "Scale the load, and give response and misses against utilization");
  command.add("--fail-on-miss", arguments->fail_on_miss, "Exit with 1 after a miss or a skip");
  command.add("--html", arguments->html, "Also write a self-contained page to this file");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] { return run(*arguments); });
}

}  // namespace takt::cli
