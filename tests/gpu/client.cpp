// An ordinary CUDA program, for the fake driver and for a real one. usage: gpu_client ROLE [NAME=NUMBER]...
// Times are microseconds. It says "ready" on standard error, and prints one JSON object.

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <thread>
#include <utility>
#include <vector>

#include <takt/gpu_job.h>

#include "driver_scenarios.hpp"
#include "layer/calls.hpp"
#include "program.hpp"

namespace takt::test {
namespace {

using namespace std::chrono_literals;
using Handle = CudaProgram::Handle;
std::atomic<bool> is_ending{false};

double ratio(Duration a, Duration b) {
  return static_cast<double>(a.count()) / static_cast<double>(b.count());
}

class Client {
 public:
  explicit Client(std::map<std::string, long> options)
      : options_{std::move(options)}, cuda_{number("per_thread") != 0} {
    if (number("sleeps") != 0) cuda_.must("cuDevicePrimaryCtxSetFlags", 0, 4U);
    cuda_.launch(stream_, 1us, 1);
    cuda_.await(stream_);
  }

  /// Launches `kernel`s in batches, each after a `copy` of so many bytes, and idles after each. Its share is
  /// counted from `after` on, until `for` is up or SIGINT comes.
  [[nodiscard]] Figures greedy(Handle stream, Duration kernel) const {
    const long batch = number("batch", std::max(50ms / kernel, 1L));
    const long copy_size = number("copy");
    Handle host_buffer = nullptr;
    Handle device_buffer = nullptr;
    if (copy_size > 0) {
      cuda_.must("cuMemHostAlloc", &host_buffer, copy_size, 0U);
      cuda_.must("cuMemAlloc", &device_buffer, copy_size);
    }
    const TimePoint start = Clock::now();
    TimePoint from = start;
    long done = 0;
    while (!is_ending && Clock::now() < start + time("after") + time("for", 1h)) {
      if (copy_size > 0) cuda_.must("cuMemcpyHtoDAsync", device_buffer, host_buffer, copy_size, stream);
      for (long i = 0; i < batch; ++i) cuda_.launch(stream, kernel);
      cuda_.await(stream);
      std::this_thread::sleep_for(time("idle"));
      done += batch;
      if (from < start + time("after")) std::tie(from, done) = std::pair{Clock::now(), 0};
    }
    return {{"share", ratio(kernel * done, Clock::now() - from)}};
  }

  /// A periodic job of several kernels, with greedy `threads` on streams of a lower priority beside it.
  [[nodiscard]] Figures job() const {
    std::vector<std::jthread> others;
    others.reserve(16);
    for (long i = 0; i < number("threads"); ++i) {
      others.emplace_back([this] {
        cuda_.enter();
        std::ignore = greedy(cuda_.make_stream(), 500us);
      });
    }
    std::vector<Duration> responses;
    const TimePoint start = Clock::now();
    const Duration period = time("period", 10ms);
    int marked = 0;
    for (TimePoint release = start; release < start + time("for", 1s);
         release += period * ((Clock::now() - release) / period + 1)) {
      std::this_thread::sleep_until(release);
      const TimePoint began = Clock::now();
      marked = takt_gpu_begin_job();
      for (long i = 0; i < number("count", 10); ++i) cuda_.launch(stream_, time("kernel", 100us));
      cuda_.await(stream_);
      responses.push_back(Clock::now() - began);
      takt_gpu_end_job();
    }
    is_ending = true;
    std::ranges::sort(responses);
    return {{"max_us", ratio(responses.back(), 1us)},
            {"p99_us", ratio(responses.at((responses.size() - 1) * 99 / 100), 1us)},
            {"marked", marked}};
  }

  /// Thirty requests of 300us each, by six routes, on the default stream and on another thread's own.
  [[nodiscard]] Figures routes() const {
    const auto all = [this](Handle stream) {
      cuda_.enter();
      Duration length = 300us;
      void* parameter = &length;
      std::vector<char> host(3'000'000);
      Handle memory = nullptr;
      cuda_.must("cuMemAlloc", &memory, 2 * host.size());
      struct {
        gpu::layer::LaunchConfig head;
        void* attributes = nullptr;
        unsigned count = 0;
      } config{{{cuda_.blocks, 1, 1, 512, 1, 1}, 0, reinterpret_cast<gpu::layer::Word>(stream)}};
      for (int round = 0; round < 5; ++round) {
        cuda_.launch(stream, length);
        cuda_.must("cuLaunchKernelEx", &config, cuda_.kernel, &parameter, nullptr);
        cuda_.must("cuLaunchCooperativeKernel", cuda_.kernel, 1U, 1U, 1U, 512U, 1U, 1U, 0U, stream,
                   &parameter);
        cuda_.must("cuMemsetD8Async", memory, '\0', host.size(), stream);
        cuda_.must("cuMemcpyDtoDAsync", reinterpret_cast<std::uintptr_t>(memory) + host.size(), memory,
                   host.size(), stream);
        cuda_.must("cuMemcpyDtoH", host.data(), memory, host.size());
        cuda_.await(stream);
      }
    };
    all(nullptr);
    std::jthread{all, cuda_.make_stream()}.join();
    return linger();
  }

  /// Captures ten kernels of 50us while earlier work is in flight, and launches the graph twenty times.
  [[nodiscard]] Figures graph() const {
    cuda_.launch(cuda_.make_stream(), 30ms, 2);
    cuda_.must("cuStreamBeginCapture", stream_, 0);
    for (int i = 0; i < 10; ++i) cuda_.launch(stream_, 50us);
    std::this_thread::sleep_for(60ms);
    Handle graph = nullptr;
    Handle instance = nullptr;
    cuda_.must("cuStreamEndCapture", stream_, &graph);
    cuda_.must("cuGraphInstantiateWithFlags", &instance, graph, std::uint64_t{0});
    for (int i = 0; i < 20; ++i) {
      cuda_.must("cuGraphLaunch", instance, stream_);
      cuda_.await(stream_);
    }
    return linger();
  }

  /// One worker ends at once, and another outlives this process by up to ten seconds, or until its `parent`
  /// goes.
  [[nodiscard]] Figures forks() const {
    if (const pid_t worker = ::fork(); worker != 0) {
      ::waitpid(worker, nullptr, 0);
    } else {
      std::exit(0);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
    }
    if (::fork() == 0) {
      for (int tick = 0; tick < 1000 && ::kill(static_cast<pid_t>(number("parent")), 0) == 0; ++tick)
        std::this_thread::sleep_for(10ms);
      ::_exit(0);
    }
    cuda_.launch(stream_, 100us);
    return linger();
  }

  /// How much it gets before the driver says no, and what that says.
  [[nodiscard]] Figures limits() const {
    Figures figures;
    const auto take_all = [&](const std::string& what, const char* give_back, auto take) {
      std::vector<Handle> held;
      int result = 0;
      for (Handle handle = nullptr; held.size() < 8 && (result = take(&handle)) == 0;) held.push_back(handle);
      figures[what] = static_cast<double>(held.size());
      figures[what + "_error"] = result;
      Handle again = nullptr;
      if (!held.empty()) cuda_.must(give_back, held.back());
      figures[what + "_again"] = take(&again);
    };
    take_all("mebibytes", "cuMemFree",
             [&](Handle* memory) { return cuda_.call("cuMemAlloc", memory, std::size_t{1} << 20); });
    std::array<std::size_t, 2> free_and_total{};
    cuda_.must("cuMemGetInfo", free_and_total.data(), &free_and_total[1]);
    figures["total"] = static_cast<double>(free_and_total[1] >> 20U);
    take_all("streams", "cuStreamDestroy",
             [&](Handle* stream) { return cuda_.call("cuStreamCreate", stream, 1U); });
    take_all("contexts", "cuCtxDestroy",
             [&](Handle* context) { return cuda_.call("cuCtxCreate", context, 0U, 0); });
    return figures;
  }

  /// Iterations of four kernels, two synchronizations and of `host` time, each logged with its number, start
  /// and end in the file `LOG`. It goes on from the checkpoint `LOG.saved`. While another such program is at
  /// work, kernels take `thrash` percent.
  [[nodiscard]] Figures train() const {
    const std::string log = ::secure_getenv("LOG");
    Handle memory = nullptr;
    if (number("gibibytes") > 0) cuda_.must("cuMemAlloc", &memory, number("gibibytes") << 30);
    // As a caching allocator does: if a larger block does not fit, it frees what it has and tries again.
    if (const long size = number("grow_to") << 30; size > 0) {
      Handle larger = nullptr;
      if (cuda_.call("cuMemAlloc", &larger, size) != 0) {
        cuda_.must("cuMemFree", memory);
        cuda_.must("cuMemAlloc", &larger, size);
      }
    }
    struct State {
      std::string file;
      long done = 0;
    } state{number("cannot_save") != 0 ? "/dev/full" : log + ".saved"};
    std::ifstream{log + ".saved"} >> state.done;
    const auto save = [](void* own) {
      return (std::ofstream{static_cast<State*>(own)->file} << static_cast<State*>(own)->done).flush() ? 0
                                                                                                       : 1;
    };
    std::cerr << "ready\n";
    const std::string shared = std::filesystem::path{log}.replace_filename("beats");
    for (std::uintmax_t beats = 0; !is_ending && state.done < number("iterations", 1'000'000);) {
      const TimePoint start = Clock::now();
      std::ofstream{shared, std::ios::app} << '.';
      const std::uintmax_t before = std::exchange(beats, std::filesystem::file_size(shared));
      const bool has_company = beats > before + 1;
      std::this_thread::sleep_for(time("host"));
      for (const long kernels : {1, 3}) {
        for (long i = 0; i < kernels; ++i)
          cuda_.launch(stream_, time("kernel", 500us) * (has_company ? number("thrash", 100) : 100) / 100);
        cuda_.await(stream_);
      }
      std::ofstream{log, std::ios::app} << state.done++ << ' ' << start.time_since_epoch().count() << ' '
                                        << Clock::now().time_since_epoch().count() << '\n';
      if (number("marks", 1) != 0 && takt_gpu_iteration(save, &state) != 0) break;
    }
    return {{"done", state.done}};
  }

  /// A call that the layer does not know, found both ways, and one that only the layer may know.
  [[nodiscard]] Figures future() const {
    std::array<int, 2> answers{};
    cuda_.must("cuFromTheFuture", answers.data());
    if (void* call = ::dlsym(cuda_.library, "cuFromTheFuture"))
      reinterpret_cast<int (*)(int*)>(call)(&answers[1]);
    return {{"sum", answers[0] + answers[1]},
            {"has_cuda_13_call", ::dlsym(cuda_.library, "cuCtxSynchronize_v2") != nullptr}};
  }

  /// The calling thread's time for a launch, in the best of many batches.
  [[nodiscard]] Figures cost() const {
    constexpr int kBatch = 500;
    Duration best = kNever;
    for (int round = 0; round < 60; ++round) {
      const TimePoint start = Clock::now();
      for (int i = 0; i < kBatch; ++i) cuda_.launch(stream_, 10us);
      best = std::min(best, Clock::now() - start);
      cuda_.await(stream_);
    }
    if (number("lingers") != 0) linger();
    return {{"launch_ns", ratio(best, kBatch * 1ns)}};
  }

  [[nodiscard]] Figures idle() const { return linger(); }

  [[nodiscard]] Figures play(const std::string& role) const {
    static const std::map<std::string, Figures (Client::*)() const> kRoles{
        {"job", &Client::job},     {"routes", &Client::routes}, {"graph", &Client::graph},
        {"forks", &Client::forks}, {"limits", &Client::limits}, {"future", &Client::future},
        {"cost", &Client::cost},   {"idle", &Client::idle},     {"train", &Client::train}};
    if (const std::optional<Figures> figures = run_driver_scenario(role, cuda_)) {
      if (number("lingers") != 0) linger();
      return *figures;
    }
    if (role == "greedy" || role == "job") std::cerr << "ready\n";
    return role == "greedy" ? greedy(stream_, time("kernel", 500us)) : (this->*kRoles.at(role))();
  }

 private:
  [[nodiscard]] long number(const std::string& name, long otherwise = 0) const {
    return options_.contains(name) ? options_.at(name) : otherwise;
  }
  [[nodiscard]] Duration time(const std::string& name, Duration otherwise = {}) const {
    return options_.contains(name) ? number(name) * 1us : otherwise;
  }

  /// So that its account can be looked at.
  static Figures linger() {
    std::cerr << "ready " + std::to_string(::getpid()) + '\n';
    for (int tick = 0; tick < 6000 && !is_ending; ++tick) std::this_thread::sleep_for(10ms);
    return {};
  }

  std::map<std::string, long> options_;
  CudaProgram cuda_;
  Handle stream_ = cuda_.make_stream(number("threads") + number("urgent") > 0);
};

}  // namespace
}  // namespace takt::test

int main(int count, char** words) {
  try {
    std::ignore = std::signal(SIGINT, [](int /*signal*/) { takt::test::is_ending = true; });
    std::map<std::string, long> options;
    for (const std::string word : std::vector(words + std::min(count, 2), words + count))
      options[word.substr(0, word.find('='))] = std::stol(word.substr(word.find('=') + 1));
    std::string text;
    for (const auto& [name, value] : takt::test::Client{options}.play(count > 1 ? words[1] : ""))
      text += (text.empty() ? "\"" : ", \"") + name + "\": " + std::to_string(value);
    std::cout << '{' << text << "}\n";
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
