#pragma once

#include "guest/cgroup_v1.hpp"
#include "support/kernel_view.hpp"
#include "support/process.hpp"

/// For a guest with four CPUs, which is too slow to assert any time.
namespace takt::test {

/// All of the machine that takt may change.
inline std::string machine_state() {
  std::string state = read_text("/sys/kernel/debug/sched/features") + read_text("/proc/self/cgroup");
  std::vector<fs::path> groups{kRoot, "/run/cpu", "/run/freezer"};
  for (std::size_t next = 0; next < groups.size(); ++next) {
    const fs::path group = groups[next];
    state += fmt::format("\n{}:", group.string());
    for (const char* file : {"cgroup.type", "cgroup.subtree_control", "cpuset.cpus", "cpuset.cpus.effective",
                             "cpuset.cpus.exclusive", "cpuset.cpus.partition", "cpuset.sched_load_balance"}) {
      state += fmt::format(" [{}]", read_text(group / file));
    }
    for (const std::string& name : list_folder(group)) {
      if (is_there(group / name / "cgroup.procs")) groups.push_back(group / name);
    }
  }
  return state;
}

inline std::string file_on(const std::vector<int>& cores, const std::string& platform = "") {
  std::string text = fmt::format("platform: {{overhead: 200us, {}}}\ntasks:\n", platform);
  for (const int core : cores) {
    for (const char* name : {"a", "b"})
      text +=
          fmt::format("  - {{name: {}{}, period: 100ms, wcet: 5ms, work: 0, core: {}}}\n", name, core, core);
  }
  return text;
}

enum class Setting { root, service, version1 };

class Machine : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_TRUE(eventually([&] { return machine_state() == before_; })) << before_ << "\nbecame\n"
                                                                        << machine_state();
  }

  [[nodiscard]] std::vector<std::string> run_command(const std::string& text,
                                                     std::vector<std::string> prefix = {}) {
    prefix.insert(prefix.end(),
                  {TAKT_COMMAND, "run", scratch_.write(fmt::format("{}.yaml", ++files_), text)});
    return prefix;
  }

  Outcome run_briefly(const std::string& text, std::vector<std::string> prefix = {}) {
    auto command = run_command(text, std::move(prefix));
    command.insert(command.end(), {"--for", "100ms"});
    return run(command);
  }

  static void await_start(const Process& process) {
    ASSERT_TRUE(eventually([&] { return !process.errors_so_far().empty(); }));
    ASSERT_THAT(process.errors_so_far(), HasSubstr("running under deadline"));
  }

  static std::vector<std::string> as_nobody(const std::string& capabilities,
                                            const std::string& limits = "--memlock=unlimited") {
    return {
        "/usr/bin/prlimit", limits,           "/usr/bin/setpriv",           "--reuid=65534",
        "--regid=65534",    "--clear-groups", "--inh-caps=" + capabilities, "--ambient-caps=" + capabilities};
  }

  Scratch scratch_;
  int files_ = 0;
  std::string before_ = machine_state();
};

class Partition : public Machine, public testing::WithParamInterface<Setting> {
 protected:
  void SetUp() override {
    if (GetParam() == Setting::service) {
      // As systemd has it.
      fs::create_directories(kService);
      for (const fs::path& group : {fs::path{kRoot}, fs::path{kService}.parent_path()}) {
        ASSERT_FALSE(write_text(group / "cgroup.subtree_control", "+memory +pids +cpu +io"));
      }
      ASSERT_FALSE(write_text(fs::path{kService} / "cgroup.procs", "0"));
    } else if (GetParam() == Setting::version1) {
      switch_to_cgroup_v1();
    }
    before_ = machine_state();
  }

  void TearDown() override {
    Machine::TearDown();
    std::ignore = write_text(fs::path{kRoot} / "cgroup.procs", "0");
  }
};

}  // namespace takt::test
