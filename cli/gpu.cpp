#include <csignal>

#include <takt/gpu_arbiter.hpp>

#include "command.hpp"

namespace takt::cli {
namespace {

struct ArbiterArguments {
  std::string device = "0";
  std::vector<std::string> policy;
  std::optional<Duration> interval;
  std::optional<Duration> longest_request;
  std::optional<Duration> overhead;
  std::optional<Duration> kill_after;
  std::optional<Duration> slice;
  std::optional<std::string> group;

  void add_to(Command& command) {
    command.add("--device", device, "CUDA's number for the GPU (0)");
    command.add_choices("--policy", policy, choices_of(GpuPolicy{}),
                        "How programs without a budget share it (fair)");
    command.add("--interval", interval,
                "How often the order of commands is decided, or the longest slice (10ms)");
    command.add("--longest-request", longest_request,
                "Of work without a budget that shares a process with tasks (1ms)");
    command.add("--overhead", overhead, "What a request takes beyond its length (200us)");
    command.add("--kill-after", kill_after, "Kill a program whose request takes this long");
    command.add("--slice", slice, "The turn of an iterative job (1s)");
    command.add("--group", group, "Let this group's members connect");
  }

  [[nodiscard]] ArbiterOptions options() const {
    const ArbiterOptions usual;
    return {device,
            policy.empty() ? usual.policy : choice<GpuPolicy>(policy.back()),
            interval.value_or(usual.interval),
            {longest_request.value_or(usual.platform.longest_request),
             overhead.value_or(usual.platform.overhead)},
            group,
            kill_after,
            [](const std::string& line) { std::cerr << "takt: " + line + '\n'; },
            slice.value_or(usual.slice)};
  }
};

void add_serve(Command command) {
  const auto arguments = std::make_shared<ArbiterArguments>();
  arguments->add_to(command);
  command.on_run([arguments] {
    sigset_t ends{};
    sigemptyset(&ends);
    for (const int signal : {SIGINT, SIGTERM}) sigaddset(&ends, signal);
    pthread_sigmask(SIG_BLOCK, &ends, nullptr);
    const GpuArbiter arbiter{arguments->options()};
    std::cerr << "takt: serving GPU " + arguments->device + " until Ctrl-C\n";
    int signal = 0;
    sigwait(&ends, &signal);
    return kFine;
  });
}

void add_status(Command command) {
  struct Arguments {
    std::string device = "0";
    std::optional<Duration> over;
    bool json = false;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add("--device", arguments->device, "CUDA's number for the GPU (0)");
  command.add("--for", arguments->over, "How long to measure use (500ms)");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] {
    print(gpu_status(arguments->device, arguments->over.value_or(std::chrono::milliseconds{500})),
          arguments->json);
    return kFine;
  });
}

void add_gpu_run(Command command) {
  struct Arguments {
    GpuCommand command;
    ArbiterArguments arbiter;
    std::optional<std::string> memory;
    std::vector<int> devices;
  };
  const auto arguments = std::make_shared<Arguments>();
  command.add_rest("COMMAND", arguments->command.words, "The program and its arguments, after --");
  command.add("--weight", arguments->command.weight, "Its share beside other programs without a budget (1)");
  command.add("--budget", arguments->command.budget, "Reserve this much device time");
  command.add("--period", arguments->command.period, "in each period");
  command.add("--memory", arguments->memory,
              "The most device memory for each of its processes, such as 4GiB");
  command.add("--contexts", arguments->command.contexts, "The most contexts that each may make");
  command.add("--streams", arguments->command.streams, "The most streams that each may make");
  command.add("--iterative", arguments->command.is_iterative,
              "Take turns with other such jobs, even if it marks no iterations");
  command.add("--devices", arguments->devices, "The GPUs that it may start on and move between, such as 0,1");
  command.add("--speeds", arguments->command.speeds, "Its speed on each of them, such as 1,2.5 (alike)");
  arguments->arbiter.add_to(command);
  command.on_run([arguments] {
    if (arguments->memory) arguments->command.memory = parse_size(*arguments->memory);
    for (const int device : arguments->devices) arguments->command.devices.push_back(std::to_string(device));
    arguments->command.arbiter = arguments->arbiter.options();
    return run_on_gpu(arguments->command);
  });
}

}  // namespace

void add_gpu(Command command) {
  command.require_subcommand();
  add_serve(command.subcommand("serve", "Be the arbiter of a GPU for all programs"));
  add_gpu_run(command.subcommand("run", "Run an unmodified CUDA program under the arbiter"));
  add_status(command.subcommand("status", "Show who uses how much"));
}

}  // namespace takt::cli
