#pragma once

#include <nlohmann/json.hpp>

#include <csignal>
#include <thread>

#include <takt/error.hpp>

#include "support/process.hpp"

/// Real processes on a GPU: the fake one, or the machine's.
namespace takt::test {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

/// Lets this process use the fake device of that directory, while this lives. No other thread may be running.
class FakeGpuEnvironment {
 public:
  // NOLINTBEGIN(concurrency-mt-unsafe)
  explicit FakeGpuEnvironment(const Scratch& directory) {
    ::setenv("TAKT_FAKE_GPU", directory.path("device").c_str(), 1);
    ::setenv("TAKT_GPU_SOCKET_DIRECTORY", directory.path("sockets").c_str(), 1);
    ::setenv("TAKT_GPU_DRIVER", TAKT_FAKE_CUDA "/libcuda.so.1", 1);
  }
  FakeGpuEnvironment(const FakeGpuEnvironment&) = delete;
  FakeGpuEnvironment& operator=(const FakeGpuEnvironment&) = delete;
  ~FakeGpuEnvironment() {
    for (const char* name : {"TAKT_FAKE_GPU", "TAKT_GPU_SOCKET_DIRECTORY", "TAKT_GPU_DRIVER"})
      ::unsetenv(name);
  }
  // NOLINTEND(concurrency-mt-unsafe)
};

class GpuPrograms {
 public:
  /// A fake device of its own.
  GpuPrograms()
      : prefix_{"env", std::string{"LD_LIBRARY_PATH="} + TAKT_FAKE_CUDA,
                "TAKT_FAKE_GPU=" + scratch.path("device"), "TMPDIR=" + scratch.path(""),
                "TAKT_GPU_SOCKET_DIRECTORY=" + scratch.path("sockets")} {}

  /// With the command and the client in `folder`, on whatever driver they find after `prefix`.
  GpuPrograms(const std::string& folder, Words prefix)
      : prefix_{std::move(prefix)}, takt_{folder + "/takt"}, client_{folder + "/gpu_client"} {}

  [[nodiscard]] Words with_driver(const Words& words) const { return prefix_ + words; }
  [[nodiscard]] Words takt(const Words& words) const { return with_driver(Words{takt_} + words); }
  [[nodiscard]] Words bare(const Words& role) const { return with_driver(Words{client_} + role); }
  [[nodiscard]] Words under(const Words& options, const Words& role) const {
    return takt(Words{"gpu", "run"} + options + Words{"--", client_} + role);
  }

  /// Starts it, and returns once it has said its first line.
  static std::unique_ptr<Process> start(const Words& words) {
    auto process = std::make_unique<Process>(words);
    for (int tick = 0; !process->errors_so_far().ends_with('\n'); ++tick) {
      if (tick == 6000) throw std::runtime_error{"it never became ready: " + words.back()};
      std::this_thread::sleep_for(std::chrono::milliseconds{5});
    }
    return process;
  }

  [[nodiscard]] std::unique_ptr<Process> serve(const Words& options = {}) const {
    return start(takt(Words{"gpu", "serve"} + options));
  }

  static nlohmann::json result_of(const Outcome& outcome) {
    if (outcome.status != 0)
      throw std::runtime_error{"it ended with " + std::to_string(outcome.status) + ": " + outcome.err};
    return nlohmann::json::parse(outcome.out);
  }

  [[nodiscard]] nlohmann::json status(const std::string& over = "1ms") const {
    return result_of(run(takt({"gpu", "status", "--json", "--for", over})));
  }

  [[nodiscard]] std::string address() const {
    return run(takt({"gpu", "run", "--", "sh", "-c", "printf %s $TAKT_GPU_ARBITER"})).out;
  }

  Scratch scratch;

 private:
  Words prefix_;
  std::string takt_ = TAKT_COMMAND;
  std::string client_ = TAKT_GPU_CLIENT;
};

}  // namespace takt::test
