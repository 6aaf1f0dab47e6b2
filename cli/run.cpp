#include <atomic>
#include <csignal>

#include <takt/gpu.hpp>
#include <takt/trace_session.hpp>

#include "command.hpp"

namespace takt::cli {
namespace {

struct RunArguments {
  std::string file;
  std::optional<Duration> duration;
  std::vector<std::string> scheduler;
  std::optional<std::string> trace;
  std::string gpu = "0";
  bool flight = false;
  std::uint64_t seed = 1;
  bool force = false;
  bool fail_on_miss = false;
  bool json = false;
};

std::atomic<Executor*> signalled_executor{nullptr};

/// While this lives, the signals that ask a program to end stop the run, so that its report is still printed.
class StopOnSignal {
 public:
  explicit StopOnSignal(Executor& executor) {
    signalled_executor = &executor;
    struct sigaction action{};
    action.sa_flags = SA_RESTART;
    action.sa_handler = [](int /*signal*/) {
      if (Executor* running = signalled_executor) running->request_stop();
    };
    for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
    // Under nohup, a hang-up stays ignored.
    struct sigaction before{};
    sigaction(SIGHUP, nullptr, &before);
    if (before.sa_handler != SIG_IGN) sigaction(SIGHUP, &action, nullptr);
  }
  StopOnSignal(const StopOnSignal&) = delete;
  StopOnSignal& operator=(const StopOnSignal&) = delete;
  ~StopOnSignal() { signalled_executor = nullptr; }
};

int run(const RunArguments& arguments) {
  TaskSet set = load(arguments.file);
  if (!arguments.scheduler.empty()) set.platform.scheduler = choice<Scheduler>(arguments.scheduler.back());
  Executor executor{std::move(set), {.force = arguments.force}};
  std::optional<Gpu> gpu;
  if (!gpu_tasks(executor.tasks()).empty()) gpu.emplace(executor, GpuOptions{arguments.gpu, false});
  bind_stand_ins(executor, arguments.seed);
  const StopOnSignal guard{executor};
  if (arguments.flight && !arguments.trace)
    throw Error{Error::Kind::input, "--flight needs --trace DIR, to save into"};
  std::optional<TraceSession> trace;
  if (arguments.trace)
    trace.emplace(executor, *arguments.trace, TraceOptions{.flight_recorder = arguments.flight});
  executor.start(arguments.duration);
  std::cerr << "takt: running under " + std::string{word(executor.plan().scheduler)} +
                   (arguments.duration ? " for " + to_string(*arguments.duration) + '\n' : " until Ctrl-C\n");
  std::exception_ptr failure;
  try {
    executor.wait();
  } catch (const Error&) {
    failure = std::current_exception();  // The report and the trace of a run that was cut short still count.
  }
  const Report report = executor.report();
  print(report, arguments.json);
  if (trace) trace->finish();
  if (failure) std::rethrow_exception(failure);
  return arguments.fail_on_miss && !report.is_clean() ? kNotShown : kFine;
}

}  // namespace

void add_run(Command command) {
  const auto arguments = std::make_shared<RunArguments>();
  command.add("FILE", arguments->file, "The task file");
  command.add("--for", arguments->duration, "How long to run; without it, until a signal comes");
  command.add_choices("--scheduler", arguments->scheduler, choices_of(Scheduler{}), "In place of the file's");
  command.add("--seed", arguments->seed, "Of job lengths (1)");
  command.add("--force", arguments->force, "Run a set that the analysis does not admit");
  command.add("--fail-on-miss", arguments->fail_on_miss, "Exit with 1 after a miss or a skip");
  command.add("--gpu", arguments->gpu, "CUDA's number for the GPU (0), or simulated");
  command.add("--trace", arguments->trace, "Record an LTTng trace into this new folder");
  command.add("--flight", arguments->flight, "Keep only the last seconds of it, and save them after a miss");
  command.add("--json", arguments->json, "Print one JSON object");
  command.on_run([arguments] { return run(*arguments); });
}

}  // namespace takt::cli
