#pragma once

#include <csignal>

#include "linux/file.hpp"
#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {

/// A command that keeps some processes busy, and tells their numbers. They are killed with the object.
class Spinners {
 public:
  explicit Spinners(std::size_t count) : count_{count} {}
  Spinners(const Spinners&) = delete;
  Spinners& operator=(const Spinners&) = delete;
  ~Spinners() {
    for (const pid_t process : known()) ::kill(process, SIGKILL);
  }

  [[nodiscard]] std::vector<std::string> command(std::vector<std::string> prefix = {}) const {
    std::string script;
    for (std::size_t i = 1; i < count_; ++i) script += R"((while :; do :; done) & echo $! >>"$0"; )";
    prefix.insert(prefix.end(), {"/bin/sh", "-c", script + R"(echo $$ >>"$0"; while :; do :; done)",
                                 scratch_.path("numbers")});
    return prefix;
  }

  /// Waits until all have started.
  [[nodiscard]] std::vector<pid_t> processes() const {
    EXPECT_TRUE(eventually([&] { return known().size() == count_; }));
    return known();
  }

  static Duration cpu_of(pid_t process) {
    clockid_t clock = 0;
    return ::clock_getcpuclockid(process, &clock) == 0 ? cpu_time(clock) : 0ns;
  }

  static bool advances(pid_t process) {
    const Duration before = cpu_of(process);
    return eventually([&] { return cpu_of(process) > before + 20ms; });
  }

 private:
  [[nodiscard]] std::vector<pid_t> known() const {
    std::vector<pid_t> all;
    for (const std::string& line : split(read_text(scratch_.path("numbers")), '\n'))
      all.push_back(std::stoi(line));
    return all;
  }

  std::size_t count_;
  Scratch scratch_;
};

inline std::string cgroups_of(pid_t process) { return read_text(fmt::format("/proc/{}/cgroup", process)); }

}  // namespace takt::test
