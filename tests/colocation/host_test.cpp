#include <set>

#include <takt/colocate.hpp>
#include <takt/status.hpp>

#include "host/cgroups.hpp"
#include "measure/injector.hpp"
#include "support/batch.hpp"
#include "support/profiles.hpp"

namespace takt::test {
namespace {

class Measuring : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("stress-ng")) GTEST_SKIP() << "stress-ng is not installed";
  }
  void TearDown() override {
    EXPECT_TRUE(eventually([&] { return list_folder(disk_.path("")).empty() && find_injectors().empty(); }));
  }

  /// The stress-ng processes of this test.
  [[nodiscard]] std::vector<pid_t> find_injectors() const {
    std::vector<pid_t> processes;
    for (const std::string& process : list_folder("/proc")) {
      if (read_text("/proc/" + process + "/cmdline")
              .find(std::string{"--temp-path"} + '\0' + disk_.path("")) != std::string::npos)
        processes.push_back(std::stoi(process));
    }
    return processes;
  }

  /// Runs `takt profile` with a stress-ng that first executes the shell code `prologue`.
  [[nodiscard]] Outcome profile_with_stress_ng(const std::string& prologue,
                                               const std::vector<std::string>& options) const {
    const std::string wrapper =
        scratch_.write("stress-ng", "#!/bin/sh\n" + prologue + "\nPATH=${PATH#*:} exec stress-ng \"$@\"\n");
    fs::permissions(wrapper, fs::perms::owner_all);
    std::vector<std::string> command{"sh",
                                     "-c",
                                     R"(PATH=$0:$PATH exec "$@")",
                                     scratch_.path(""),
                                     TAKT_COMMAND,
                                     "profile",
                                     "--for",
                                     "1ms",
                                     "--disk",
                                     disk_.path(""),
                                     "-o",
                                     scratch_.path("out")};
    command.insert(command.end(), options.begin(), options.end());
    command.insert(command.end(), {"--", "true"});
    return run(command);
  }

  Scratch disk_;
  Scratch scratch_;
};

TEST_F(Measuring, CommandIsTimedUnderEachSourceBetweenQuietWindows) {
  const colocation::Profile profile =
      colocation::profile({.command = {"sleep", "0.16"}, .duration = 1ms, .disk = disk_.path("")});
  std::set<Resource> sources;
  for (std::size_t i = 0; const colocation::Window& window : profile.windows) {
    EXPECT_EQ(window.dose.has_value(), i++ % 2 == 1);
    EXPECT_GT(window.timings.at(0).value_or(colocation::Timing{}).mean, 16e7);
    if (window.dose) sources.insert(window.dose->source);
  }
  EXPECT_GE(sources.size(), 9);
  EXPECT_TRUE(profile.pressure);
}

TEST_F(Measuring, TaktProgramIsProfiledTaskByTaskAndEnded) {
  const std::string file = scratch_.write(
      "robot.yaml", "tasks: [{name: short, period: 10ms, wcet: 1ms}, {name: long, period: 20ms, wcet: 3ms}]");
  const Outcome outcome =
      run({TAKT_COMMAND, "profile", "--for", "1ms", "--source", "l2", "--disk", disk_.path(""), "-o",
           scratch_.path("out"), "--", TAKT_COMMAND, "run", file, "--scheduler", "none"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(outcome.err, HasSubstr("%"));
  const colocation::Profile profile = colocation::load_profile(scratch_.path("out"));
  ASSERT_THAT(profile.subjects, ElementsAre("short", "long"));
  ASSERT_EQ(profile.windows.size(), 5);
  // Stand-ins count CPU time, so this is no time on the host's clock.
  for (std::size_t task = 0; task < 2; ++task) {
    double least = 1e18;
    for (const auto& window : profile.windows)
      least = std::min(least, window.timings[task].value_or(colocation::Timing{1e18}).mean);
    EXPECT_NEAR(least / (task == 0 ? 1e6 : 3e6), 1, 0.3);
  }
  EXPECT_THAT(Top{}.sample(), IsEmpty());
}

TEST_F(Measuring, HistoryOfARunningExecutorAddsUp) {
  EXPECT_THAT(run({TAKT_COMMAND, "profile"}).err, HasSubstr("no executor is running"));
  Executor executor{set_of({periodic("control", 1ms, 5ms)}, Scheduler::none)};
  bind_stand_ins(executor);
  executor.start();
  std::size_t windows = 0;
  for (int round = 0; round < 2; ++round) {
    const Outcome outcome =
        run({TAKT_COMMAND, "profile", "--history", "--for", "1500ms", "--add", "-o", scratch_.path("out")});
    ASSERT_EQ(outcome.status, 0) << outcome.err;
    const colocation::Profile profile = colocation::load_profile(scratch_.path("out"));
    EXPECT_TRUE(profile.is_history);
    EXPECT_GT(profile.windows.size(), windows);
    windows = profile.windows.size();
  }

  // No measurement is lost: a mismatch is found beforehand, or else the new one is kept.
  const std::string before = contents(scratch_.path("out"));
  EXPECT_THAT(run({TAKT_COMMAND, "profile", "--add", "-o", scratch_.path("out")}).err,
              AllOf(HasSubstr("is a history"), Not(HasSubstr("%"))));
  EXPECT_THAT(run({TAKT_COMMAND, "pressure", "-o", scratch_.path("out"), "true"}).err,
              HasSubstr("keep them with --add"));
  EXPECT_THAT(run({TAKT_COMMAND, "pressure", "-o", scratch_.write("robot.yaml", "tasks: []"), "true"}).err,
              HasSubstr("not a takt profile"));
  executor.stop();
  Executor other{set_of({periodic("other", 1ms, 5ms)}, Scheduler::none)};
  bind_stand_ins(other);
  other.start();
  const std::string said =
      run({TAKT_COMMAND, "profile", "--history", "--for", "500ms", "--add", "-o", scratch_.path("out")}).err;
  ASSERT_THAT(said, HasSubstr("the new one is in "));
  const std::size_t from = said.rfind(" in ") + 4;
  EXPECT_THAT(colocation::load_profile(said.substr(from, said.size() - from - 1)).subjects,
              ElementsAre("other"));
  EXPECT_EQ(contents(scratch_.path("out")), before);
}

TEST_F(Measuring, FolderWithALineBreakIsNotTakenForAnother) {
  fs::create_directory(scratch_.path("data\nset"));
  fs::create_directory(scratch_.path("data"));
  EXPECT_THAT(run({TAKT_COMMAND, "profile", "--disk", scratch_.path("data\nset"), "--", "true"}).err,
              HasSubstr("line break"));
  EXPECT_TRUE(is_there(scratch_.path("data")));
}

TEST_F(Measuring, KilledProfilerLeavesNoInjector) {
  Process profiler{{TAKT_COMMAND, "profile", "--disk", disk_.path(""), "--", "true"}};
  ASSERT_TRUE(eventually([&] { return find_injectors().size() >= 2; }));
  profiler.stop(SIGKILL);
}

TEST_F(Measuring, FailingCommandIsAnError) {
  // The measurement ends with the command, however late a busy host lets that run.
  EXPECT_THAT(
      error_from([] {
        colocation::measure_pressure({.command = {"sh", "-c", "echo broken >&2; exit 7"}, .duration = 1h});
      }),
      HasSubstr("status 7:\nbroken"));
  EXPECT_THAT(error_from([&] { colocation::profile({.command = {"no-such-program"}}); }),
              HasSubstr("cannot run it"));
}

TEST_F(Measuring, PressureOnABusyMachineIsSaidToBeUnderestimated) {
  const Spinners spinners{static_cast<std::size_t>(colocation::this_hardware().cores)};
  const Process other_work{spinners.command()};
  std::ignore = spinners.processes();
  EXPECT_THAT(colocation::measure_pressure({.command = {"sleep", "100"}, .duration = 1ms}).notes,
              ElementsAre(HasSubstr("its pressure is underestimated")));
}

TEST_F(Measuring, StressNgWithoutUdpIfWorksAndAFailingSourceCostsOnlyItself) {
  // As version 0.13, it rejects --udp-if. It passes that option on itself, to keep the test on loopback.
  const std::string prologue = R"(case "$*" in
  *--udp-if*) echo "unrecognized option '--udp-if'" >&2; exit 1 ;;
  *--udp*) set -- "$@" --udp-if lo ;;
  *--null*) echo "no such stressor" >&2; exit 1 ;;
esac)";
  const Outcome outcome = profile_with_stress_ng(prologue, {"--source", "syscall", "--source", "network"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  const colocation::Profile profile = colocation::load_profile(scratch_.path("out"));
  std::vector<Resource> sources;
  for (const colocation::Window& window : profile.windows) {
    if (window.dose) sources.push_back(window.dose->source);
  }
  EXPECT_THAT(sources, ElementsAre(Resource::network, Resource::network));
  EXPECT_THAT(profile.notes,
              Contains(AllOf(HasSubstr("the syscall source is left out"), HasSubstr("no such stressor"))));

  const Outcome without_sources = profile_with_stress_ng(prologue, {"--source", "syscall"});
  EXPECT_EQ(without_sources.status, 3);
  EXPECT_THAT(without_sources.err, HasSubstr("no such stressor"));
  EXPECT_TRUE(colocation::load_profile(scratch_.path("out")) == profile);
  EXPECT_THAT(profile_with_stress_ng("", {"--source", "l4"}).err, HasSubstr("\"l4\" is not one of cpu, l1"));
}

TEST_F(Measuring, SourceThatExitsLaterIsReported) {
  colocation::Injector injector{colocation::this_hardware(), {{affinity().front()}}, disk_.path("")};
  EXPECT_EQ(injector.apply({Resource::syscall}, [] {}), std::nullopt);
  for (const pid_t process : find_injectors()) ::kill(process, SIGKILL);
  std::optional<std::string> error;
  EXPECT_TRUE(eventually([&] { return (error = injector.apply({Resource::syscall}, [] {})).has_value(); }));
  EXPECT_THAT(error.value_or(""), HasSubstr("as the syscall source, ended with status 137"));
}

/// Runs takt as sudo does for the user `daemon`, with a command that prints its identity and fails.
Outcome run_under_sudo(std::vector<std::string> arguments, const std::string& sudo_uid = "1") {
  arguments.insert(arguments.begin(),
                   {"env", "SUDO_UID=" + sudo_uid, "SUDO_GID=1", "HOME=/root", TAKT_COMMAND});
  arguments.insert(arguments.end(), {"--", "sh", "-c", R"(echo "uid $(id -u) groups $(id -G) $USER $HOME" \
    $(grep CapEff /proc/self/status) >&2; exit 7)"});
  return run(arguments);
}

constexpr const char* kDaemonIdentity = "uid 1 groups 1 daemon /usr/sbin CapEff: 0000000000000000";

TEST_F(Measuring, UnderSudoTheCommandRunsAsTheInvokingUser) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  EXPECT_THAT(run_under_sudo({"profile"}).err, HasSubstr(kDaemonIdentity));
  EXPECT_THAT(run_under_sudo({"profile", "--scaling"}).err, HasSubstr(kDaemonIdentity));
  EXPECT_THAT(run_under_sudo({"pressure", "--for", "1000s"}).err, HasSubstr(kDaemonIdentity));
  // A command that succeeds is also run in the windows.
  const Outcome outcome = run({TAKT_COMMAND, "profile", "--history", "--for", "300ms", "--user", "daemon",
                               "--", "sh", "-c", R"(test $(id -u) = 1)"});
  EXPECT_EQ(outcome.status, 0) << outcome.err;
}

class Colocating : public testing::Test {
 protected:
  void SetUp() override {
    const std::optional<Hierarchy> freezer = Hierarchy::with("freezer");
    if (!freezer || ::access(freezer->root.c_str(), W_OK) != 0) GTEST_SKIP() << "cgroups can't be made here";
  }
};

TEST_F(Colocating, WordsOutputAndStatusPassThrough) {
  const Outcome outcome = run({TAKT_COMMAND, "colocate", "--", "sh", "-c",
                               R"(echo "$0"; cat /proc/self/cgroup; exit 9)", "a 'b' $c"});
  EXPECT_EQ(outcome.status, 9);
  EXPECT_THAT(outcome.out, AllOf(testing::StartsWith("a 'b' $c\n"), HasSubstr("takt.batch")));
  EXPECT_EQ(run({TAKT_COMMAND, "colocate", "--", "no-such-program"}).status, 2);
}

TEST_F(Colocating, UnderSudoTheCommandRunsAsTheInvokingUser) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can become another user";
  const Outcome outcome = run_under_sudo({"colocate"});
  EXPECT_EQ(outcome.status, 7);
  EXPECT_THAT(outcome.err, HasSubstr(kDaemonIdentity));
  EXPECT_THAT(run_under_sudo({"colocate"}, "54321").err, HasSubstr("uid 54321 groups 1 54321 / "));
  EXPECT_THAT(run_under_sudo({"colocate", "--user", "root"}).err, HasSubstr("uid 0 "));
  for (const char* sudo_uid : {"", "1x", "-1", "4294967295"})
    EXPECT_THAT(run_under_sudo({"colocate"}, sudo_uid).err, HasSubstr("is not a numeric id")) << sudo_uid;
  EXPECT_THAT(run_under_sudo({"colocate", "--user", "no-such-user"}).err, HasSubstr("no user named"));
}

TEST_F(Colocating, SaysWhetherItSawAnExecutor) {
  const std::vector<std::string> command{TAKT_COMMAND, "colocate", "--", "true"};
  EXPECT_THAT(run(command).err, AllOf(HasSubstr("no executor seen"), Not(HasSubstr("misses"))));
  Executor executor{set_of({periodic("idle", 1ms, 1s)}, Scheduler::none)};
  executor.on("idle", [] {});
  executor.start();
  EXPECT_TRUE(eventually([&] { return run(command).err.find("the tasks' misses: ") != std::string::npos; }));
}

TEST_F(Colocating, FrozenCommandStillGetsItsSignal) {
  const Spinners spinners{1};
  Process governor{spinners.command({TAKT_COMMAND, "colocate", "--"})};
  const pid_t process = spinners.processes().at(0);
  Executor executor{set_of({periodic("late", 1ms, 10ms, 1ms)}, Scheduler::none)};
  executor.on("late", [] { std::this_thread::sleep_for(2ms); });
  executor.start();
  ASSERT_TRUE(eventually([&] {
    const Duration before = Spinners::cpu_of(process);
    std::this_thread::sleep_for(400ms);
    return Spinners::cpu_of(process) == before;
  }));
  EXPECT_EQ(governor.stop(SIGTERM).status, 128 + SIGTERM);
}

TEST_F(Colocating, ScalingFindsTheMemoryThatACommandNeeds) {
  const colocation::Scaling scaling =
      colocation::measure_scaling(
          {.command = {"sh", "-c", "dd if=/dev/zero of=/dev/null bs=100M count=1 && sleep 0.2"}})
          .scaling;
  EXPECT_EQ(scaling.cores.front().first, 1);
  for (const auto& [bytes, speed] : scaling.memory) EXPECT_EQ(speed > 0, bytes > 101 << 20) << bytes;
  EXPECT_EQ(scaling.memory.back().second, 1);
}

}  // namespace
}  // namespace takt::test
