// With the real session daemon. These run alone, since they start and end it.

#include <nlohmann/json.hpp>

#include <csignal>
#include <fstream>

#include <takt/server.hpp>
#include <takt/trace.hpp>
#include <takt/trace_session.hpp>

#include "linux/scheduling.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

namespace fs = std::filesystem;

Outcome lttng(std::vector<std::string> words) {
  words.insert(words.begin(), {"lttng", "--no-sessiond"});
  return run(std::move(words));
}

bool has_daemon() { return lttng({"list"}).status == 0; }

class Trace : public testing::Test {
 protected:
  void SetUp() override {
    if (!is_installed("lttng-sessiond")) GTEST_SKIP() << "lttng-tools is not installed";
    had_daemon_ = has_daemon();
  }

  void TearDown() override {
    if (IsSkipped()) return;
    EXPECT_TRUE(eventually([&] { return has_daemon() == had_daemon_; }));
    EXPECT_THAT(lttng({"list"}).out, Not(HasSubstr("takt-")));
  }

  /// Returns the run's own report.
  Report record(Executor& executor, Duration length, const TraceOptions& options = {}) {
    const TraceSession session{executor, folder_, options};
    return executor.run_for(length);
  }

  /// Enough jobs to fill several packets.
  Report record_many_jobs() {
    TaskSet set = set_of({}, Scheduler::none);
    set.platform.lanes = Lanes::per_core;
    for (int i = 0; i < 100; ++i) set.tasks.push_back(periodic(fmt::format("t{}", i), 1us, 5ms));
    Executor executor{set};
    for (const Task& task : set.tasks) executor.on(task.name, [] {});
    return record(executor, 1500ms);
  }

  /// Records with plain commands, on the daemon that a session of takt's keeps alive.
  void start_by_hand(const std::string& events, const std::vector<std::string>& channel_options = {}) {
    std::vector<std::string> channel{"enable-channel", "-u", "-s", "by-hand", "main"};
    channel.insert(channel.end(), channel_options.begin(), channel_options.end());
    for (const auto& words : {{"create", "by-hand", "--output", folder_},
                              channel,
                              {"enable-event", "-u", "-s", "by-hand", "-c", "main", events},
                              {"start", "by-hand"}}) {
      ASSERT_EQ(lttng(words).status, 0) << words[0];
    }
  }

  [[nodiscard]] fs::path longest_stream() const {
    fs::path longest;
    for (const auto& entry : fs::recursive_directory_iterator{folder_}) {
      if (entry.path().filename().string().starts_with("takt_") && entry.path().extension() != ".idx" &&
          (longest.empty() || entry.file_size() > fs::file_size(longest)))
        longest = entry.path();
    }
    return longest;
  }

  Scratch scratch_;
  std::string folder_ = scratch_.path("a trace; $x");
  bool had_daemon_ = false;
};

auto counts_of(const TaskReport& task) {
  return std::tuple{task.name,        task.released, task.completed,   task.skipped,
                    task.unfinished,  task.missed,   task.overruns,    task.undeclared_sleeps,
                    task.merged,      task.timeouts, task.latency.max, task.response.p50,
                    task.response.max};
}

TEST_F(Trace, HasTheCountsOfTheRunsOwnReport) {
  TaskSet set =
      set_of({periodic("steady", 200us, 2ms), periodic("unruly", 200us, 5ms), on_events("event", 100us, 10ms),
              on_events("dead", 100us, 10ms), periodic("hangs", 100us, 100ms)},
             Scheduler::none);
  set.tasks[0].locks = set.tasks[1].locks = {{"state", 50us}};
  set.tasks[3].timeout = 70ms;
  set.servers = {{.name = "soft", .budget = 1ms, .period = 10ms, .queue = 2}};
  Executor executor{set};
  Server soft{executor, "soft"};
  executor.on("steady", [&] {
    const std::scoped_lock guard{executor.mutex("state")};
    executor.release("event");
    for (int job = 0; job < 3; ++job) soft.post([] {});
  });
  executor.on("unruly", [&](Job& job) {
    if (job.index % 9 == 4) std::this_thread::sleep_for(12ms);
    const std::scoped_lock guard{executor.mutex("state")};
    while (job.index % 7 == 1 && Clock::now() < job.release + 2ms) {
    }
  });
  executor.on("event", [] {});
  executor.on("dead", [] {});
  executor.on("hangs", [](Job& job) {
    while (job.index == 1 && !job.cancelled()) std::this_thread::sleep_for(1ms);
  });
  const Report own = record(executor, 500ms);
  const TraceReport trace = read_trace(folder_);

  EXPECT_GT(std::min({own.tasks[1].missed, own.tasks[1].skipped, own.tasks[2].merged, own.tasks[3].timeouts,
                      own.tasks[4].missed}),
            0);
  ASSERT_EQ(trace.report.tasks.size(), own.tasks.size());
  for (std::size_t i = 0; i < own.tasks.size(); ++i)
    EXPECT_EQ(counts_of(trace.report.tasks[i]), counts_of(own.tasks[i]));
  const auto of_server = [](const ServerReport& it) {
    return std::tuple{it.completed, it.unfinished, it.refused, it.cpu, it.response.max};
  };
  EXPECT_EQ(of_server(trace.report.servers.at(0)), of_server(own.servers[0]));
  const auto of_lock = [](const LockReport& it) {
    return std::tuple{it.taken, it.longest_hold, it.overlong, it.undeclared};
  };
  EXPECT_EQ(of_lock(trace.report.locks.at(0)), of_lock(own.locks[0]));
  EXPECT_EQ(trace.report.duration, own.duration);
  EXPECT_EQ(trace.lost_events, 0);
  for (const MissGroup& group : trace.misses) {
    Duration sum{};
    for (const Delay& delay : group.worst.delays) sum += delay.time;
    EXPECT_LT(abs(sum - group.worst.response), 1us) << trace;
  }
}

TEST_F(Trace, SessionStartedByHandInTheMiddleDescribesItself) {
  Executor executor{set_of({periodic("control", 100us, 2ms)}, Scheduler::none)};
  executor.on("control", [] { const Span span{"filter"}; });
  const TraceSession daemon{executor, scratch_.path("other")};
  executor.start();
  start_by_hand("takt:*");
  std::this_thread::sleep_for(1500ms);
  ASSERT_EQ(lttng({"destroy", "by-hand"}).status, 0);
  executor.stop();

  const TraceReport trace = read_trace(folder_);
  EXPECT_EQ(trace.set.tasks.at(0).name, "control");
  EXPECT_GT(trace.report.tasks[0].completed, 20);
  EXPECT_GT(trace.begins, 0ns);
  EXPECT_THAT(trace.report.notes, Contains(HasSubstr("and not its end")));
  const Outcome printed = run({"babeltrace2", folder_});
  EXPECT_THAT(printed.out,
              AllOf(HasSubstr("takt:plan_task"), HasSubstr("takt:end"), HasSubstr("name = \"filter\"")));
}

TEST_F(Trace, LostEventsAreReported) {
  Executor executor{set_of({periodic("chatty", 1ms, 20ms)}, Scheduler::none)};
  executor.on("chatty", [](Job& job) {
    for (int i = 0; job.index == 3 && i < 20'000; ++i) const Span span{"one of many"};
  });
  const TraceSession daemon{executor, scratch_.path("other")};
  start_by_hand("takt:*", {"--subbuf-size=4096", "--num-subbuf=2", "--read-timer=50000"});
  executor.run_for(400ms);
  ASSERT_EQ(lttng({"destroy", "by-hand"}).status, 0);
  const TraceReport trace = read_trace(folder_);
  EXPECT_GT(trace.lost_events, 10'000);
  EXPECT_THAT(trace.report.notes, Contains(HasSubstr(fmt::format("lost {} events", trace.lost_events))));
}

TEST_F(Trace, MissingEmptyOrForeignOneGetsAMessage) {
  const auto complaint = [&] { return error_from([&] { read_trace(folder_); }); };
  EXPECT_THAT(complaint(), AllOf(HasSubstr(folder_), HasSubstr("No such file")));
  fs::create_directory(folder_);
  EXPECT_THAT(complaint(), HasSubstr("there is no trace in it"));
  std::ofstream{folder_ + "/metadata"} << "these are notes";
  EXPECT_THAT(complaint(), HasSubstr("not a whole LTTng trace"));
  fs::remove_all(folder_);

  const Executor executor{set_of({periodic("a", 1ms, 20ms)}, Scheduler::none)};
  const TraceSession daemon{executor, scratch_.path("other")};
  start_by_hand("lttng_ust_statedump:*");
  ASSERT_EQ(lttng({"destroy", "by-hand"}).status, 0);
  EXPECT_THAT(complaint(), HasSubstr("takt:*"));
  const Outcome outcome = run({TAKT_COMMAND, "trace", folder_});
  EXPECT_EQ(outcome.status, 2);
}

TEST_F(Trace, CutOffOneGivesWhatIsSound) {
  const Report own = record_many_jobs();
  const fs::path stream = longest_stream();
  fs::resize_file(stream, fs::file_size(stream) * 2 / 3 + 7);
  const TraceReport trace = read_trace(folder_);
  const auto jobs = [](const Report& report) {
    std::uint64_t sum = 0;
    for (const TaskReport& task : report.tasks) sum += task.completed;
    return sum;
  };
  EXPECT_THAT(jobs(trace.report), AllOf(testing::Gt(100), testing::Lt(jobs(own))));
  EXPECT_THAT(trace.report.notes, Contains(HasSubstr("cut off")));
}

TEST_F(Trace, FolderThatHoldsSomethingIsLeftAlone) {
  fs::create_directory(folder_);
  std::ofstream{folder_ + "/notes"} << "keep";
  const Executor executor{set_of({periodic("a", 1ms, 20ms)}, Scheduler::none)};
  EXPECT_THAT(error_from([&] { const TraceSession session{executor, folder_}; }),
              HasSubstr("holds something"));
  EXPECT_EQ(contents(folder_ + "/notes"), "keep");
}

TEST_F(Trace, SecondSessionInOneDirectoryIsRefused) {
  const Executor executor{set_of({periodic("a", 1ms, 20ms)}, Scheduler::none)};
  const TraceSession first{executor, folder_, {.flight_recorder = true}};
  EXPECT_THAT(error_from([&] { const TraceSession second{executor, folder_}; }),
              HasSubstr("another session"));
}

TEST_F(Trace, FlightRecorderSavesOnlyAfterAMissAndKeepsFewSaves) {
  Executor executor{set_of({periodic("a", 100us, 10ms, 300ms)}, Scheduler::none)};
  std::atomic<bool> stalls = false;
  executor.on("a", [&] {
    if (stalls.exchange(false)) std::this_thread::sleep_for(320ms);
  });
  TraceSession session{executor, folder_, {.flight_recorder = true, .least_gap = 0s, .most_saves = 2}};
  executor.start();
  std::this_thread::sleep_for(100ms);
  EXPECT_TRUE(fs::is_empty(folder_));
  for (std::size_t saves = 0; saves < 3; ++saves) {
    stalls = true;
    ASSERT_TRUE(eventually([&] { return session.saves() > saves; }));
  }
  executor.stop();
  session.finish();
  EXPECT_EQ(std::distance(fs::directory_iterator{folder_}, {}), 2);
  const TraceReport trace = read_trace(folder_);
  EXPECT_EQ(trace.misses.at(0).chief.cause, Cause::sleep) << trace;
  EXPECT_THAT(trace.report.notes, Contains(HasSubstr("the last of 2 saves")));
}

TEST_F(Trace, SaveCoversOnlyTheTimeThatItsJobsAreFrom) {
  TaskSet set = set_of({periodic("stalls", 10us, 1s, 200ms)}, Scheduler::none);
  while (set.tasks.size() < 50) set.tasks.push_back(periodic(std::to_string(set.tasks.size()), 1us, 1ms, 2s));
  set.platform.lanes = Lanes::per_core;
  set.tasks[0].offset = 600ms;
  set.tasks[0].lane = "own";
  for (Task& task : set.tasks) task.core = 1;
  Executor executor{set};
  for (const Task& task : set.tasks)
    executor.on(task.name,
                [stalls = task.name == "stalls"] { std::this_thread::sleep_for(stalls ? 210ms : 0ms); });
  // So the plan goes to the buffer of a core on which nothing else happens.
  const std::vector<int> cores = affinity();
  TraceSession session{executor, folder_, {.flight_recorder = true, .history = 50ms}};
  executor.start();
  ASSERT_FALSE(set_affinity(std::array{0}));
  executor.trace_plan();
  ASSERT_FALSE(set_affinity(cores));
  ASSERT_TRUE(eventually([&] { return session.saves() > 0; }));
  executor.stop();
  session.finish();
  const Report report = read_trace(folder_).report;
  const auto releases = static_cast<std::int64_t>(report.tasks[1].released);
  EXPECT_LT(releases, 500);
  EXPECT_LT(report.duration, 2 * releases * 1ms + 100ms) << report;
}

TEST_F(Trace, FlightRecorderSavesNoMoreOftenThanItsGap) {
  Executor executor{set_of({periodic("a", 100us, 10ms)}, Scheduler::none)};
  executor.on("a", [] { std::this_thread::sleep_for(12ms); });
  TraceSession session{executor, folder_, {.flight_recorder = true, .least_gap = 1h}};
  executor.start();
  ASSERT_TRUE(eventually([&] { return session.saves() == 1; }));
  std::this_thread::sleep_for(500ms);
  EXPECT_EQ(session.saves(), 1);
  executor.stop();
}

TEST(TraceFolder, StoredVersionOneOpens) {
  const TraceReport trace = read_trace(source_path("tests/data/stored/version1.trace"));
  EXPECT_EQ(trace.report.duration, 80ms);
  EXPECT_EQ(trace.report.tasks.at(0).completed, 8);
  EXPECT_EQ(trace.report.tasks.at(2).gpu.value_or(GpuReport{}).requests, 2);
  EXPECT_EQ(trace.report.servers.at(0).completed, 8);
  EXPECT_EQ(trace.report.locks.at(0).taken, 12);
  EXPECT_EQ(trace.misses.at(0).count, 4);
  EXPECT_EQ(trace.misses.at(0).chief.cause, Cause::own_work);
}

TEST(TraceFolder, NoExportGoesAmongItsStreams) {
  const Scratch scratch;
  fs::copy(source_path("tests/data/stored/version1.trace"), scratch.path("trace"));
  for (const char* option : {"--html", "--perfetto"}) {
    EXPECT_THAT(run({TAKT_COMMAND, "trace", scratch.path("trace"), option, scratch.path("trace/takt_0")}).err,
                HasSubstr("would damage"));
  }
  EXPECT_EQ(read_trace(scratch.path("trace")).report.tasks.at(0).completed, 8);
}

TEST_F(Trace, KilledProgramLeavesNoSessionAndItsTraceOpens) {
  Process program{{TAKT_COMMAND, "run", source_path("configs/samples/robot.yaml"), "--scheduler", "none",
                   "--trace", folder_}};
  ASSERT_TRUE(eventually([&] {
    return fs::exists(folder_) && !longest_stream().empty() && fs::file_size(longest_stream()) > 0;
  }));
  program.stop(SIGKILL);
  ASSERT_TRUE(eventually(
      [&] { return has_daemon() == had_daemon_ && lttng({"list"}).out.find("takt-") == std::string::npos; }));
  const TraceReport trace = read_trace(folder_);
  EXPECT_GT(trace.report.tasks[0].completed, 0);
  EXPECT_THAT(trace.report.notes, Contains(HasSubstr("and not its end")));
}

TEST_F(Trace, CommandSuggestsAFileThatCanBeAnalysedAndExportsEveryJob) {
  const std::string file = scratch_.write(
      "robot.yaml",
      "tasks:\n- {name: 'a \"b\"', period: 20ms, wcet: measure, work: 2ms, locks: {state: 500us}}");
  const Outcome ran =
      run({TAKT_COMMAND, "run", file, "--scheduler", "none", "--for", "300ms", "--json", "--trace", folder_});
  ASSERT_EQ(ran.status, 0) << ran.err;
  const auto completed = nlohmann::json::parse(ran.out)["tasks"][0]["completed"];

  const Outcome read =
      run({TAKT_COMMAND, "trace", folder_, "--json", "--perfetto", scratch_.path("out.json")});
  EXPECT_EQ(nlohmann::json::parse(read.out)["tasks"][0]["completed"], completed);
  const auto exported = nlohmann::json::parse(contents(scratch_.path("out.json")))["traceEvents"];
  EXPECT_EQ(std::ranges::count_if(
                exported, [](const auto& event) { return event["ph"] == "X" && event["name"] == "a \"b\""; }),
            completed);

  const Outcome suggested = run({TAKT_COMMAND, "trace", folder_, "--suggest"});
  EXPECT_THAT(suggested.out, HasSubstr("25% more"));
  const Task task = load(scratch_.write("next.yaml", suggested.out)).tasks.at(0);
  EXPECT_GE(task.wcet, 2400us);
  EXPECT_FALSE(task.is_measured());
  EXPECT_GE(task.locks.at(0).length, 550us);
}

}  // namespace
}  // namespace takt::test
