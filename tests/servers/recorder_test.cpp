#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <nlohmann/json.hpp>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <takt/recorder.hpp>
#include <takt/server.hpp>

#include "servers/soft.hpp"
#include "servers/sync_interceptor.hpp"
#include "support/kernel_view.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

using nlohmann::json;

/// For this thread, as Docker's default profile does for a container.
void deny_io_uring() {
  std::array<sock_filter, 4> rules{{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
                                    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_io_uring_setup, 0, 1),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
                                    BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)}};
  const sock_fprog program{rules.size(), rules.data()};
  ASSERT_EQ(::prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
  ASSERT_EQ(::prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), 0);
}

/// Whether io_uring is denied.
class Recording : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists(source_path("tests/servers/mcap/node_modules")) || !is_installed("node"))
      GTEST_SKIP() << "needs node and @mcap/core, which scripts/test installs";
  }

  std::unique_ptr<Recorder> open(const std::string& path, const RecorderOptions& options = {}) {
    std::unique_ptr<Recorder> recorder;
    std::jthread{[&] {
      if (GetParam()) deny_io_uring();
      recorder = std::make_unique<Recorder>(server_, path, options);
    }}.join();
    return recorder;
  }

  [[nodiscard]] json read() const {
    const Outcome outcome = run({"node", source_path("tests/servers/mcap/read.js"), file_});
    EXPECT_EQ(outcome.err, "");
    return json::parse(outcome.out);
  }

  Scratch scratch_;
  std::string file_ = scratch_.path("run.mcap");
  Executor executor_{with_server()};
  Server server_{executor_, "soft"};
};

TEST_P(Recording, TheMcapReaderFindsEveryKindOfRecord) {
  const auto recorder = open(file_);
  const auto state = recorder->series("state", "position", "sp\"eed");
  const auto raw = recorder->topic({.name = "raw", .encoding = "cdr"});
  executor_.start();
  recorder->write(state, {0.1, std::nan("")});
  recorder->write(raw, "bytes");
  std::string gone = "a \"quoted\"\nline \xff";
  recorder->log(Recorder::Level::warning, "{} after {} at {:.1f}", gone, 3ms, 2.54);
  gone.assign(gone.size(), 'x');
  recorder->log("{:{}}", 1, -1);
  EXPECT_TRUE(eventually([&] { return recorder->status().written == 4; }));
  EXPECT_EQ(named_threads().contains("takt-writer"), GetParam());
  executor_.stop();
  recorder->log("after the run");
  EXPECT_EQ(recorder->close().written, 5);
  EXPECT_FALSE(recorder->log("after closing"));

  const json found = read();
  const json& messages = found["messages"];
  EXPECT_TRUE(found["whole"]);
  ASSERT_EQ(messages.size(), 5);
  EXPECT_EQ(messages[0]["data"], json::parse(R"({"position": 0.1, "sp\"eed": null})"));
  EXPECT_EQ(messages[0]["schema"]["fields"], json::parse(R"(["position", "sp\"eed"])"));
  EXPECT_NEAR(messages[0]["seconds"].get<double>(), static_cast<double>(std::time(nullptr)), 600);
  EXPECT_EQ(messages[1]["data"], "bytes");
  EXPECT_EQ(messages[2]["schema"]["name"], "foxglove.Log");
  EXPECT_EQ(messages[2]["data"]["message"], "a \"quoted\"\nline \uFFFD after 3ms at 2.5");
  EXPECT_EQ(messages[2]["data"]["level"], 3);
  EXPECT_THAT(messages[3]["data"]["message"].get<std::string>(), HasSubstr("cannot format"));
}

TEST_P(Recording, RecordsOfSeveralThreadsArriveWholeOrAreCountedAsDropped) {
  const auto recorder = open(file_, {.buffer = 4096});
  const auto topic = recorder->topic({.name = "raw", .encoding = "cdr"});
  std::atomic<std::uint64_t> refused = 0;
  executor_.start();
  {
    std::vector<std::jthread> writers;
    for (const char letter : {'a', 'b', 'c'}) {
      writers.emplace_back([&, letter] {
        for (std::size_t n = 0; n < 500; ++n) {
          for (; !recorder->write(topic, std::string(1 + n, letter)); ++refused)
            std::this_thread::sleep_for(100us);
        }
      });
    }
  }
  const RecorderStatus status = recorder->close();
  EXPECT_EQ(status.written, 1500);
  EXPECT_EQ(status.dropped, refused);
  std::map<char, std::size_t> last;
  const json found = read();
  for (const json& message : found["messages"]) {
    if (message["topic"] != "raw") continue;
    const std::string text = message["data"];
    EXPECT_EQ(text, std::string(++last[text[0]], text[0]));
  }
  EXPECT_EQ(last, (std::map<char, std::size_t>{{'a', 500}, {'b', 500}, {'c', 500}}));
}

TEST_P(Recording, FullDiskIsReportedAndDropsAreCounted) {
  const auto recorder = open("/dev/full", {.buffer = 4096});
  executor_.start();
  std::uint64_t lines = 0;
  EXPECT_TRUE(eventually([&] { return !recorder->log("line {}", ++lines) && recorder->status().error; }));
  EXPECT_THAT(executor_.stop().notes, Contains(HasSubstr("/dev/full failed (No space left on device)")));
  const RecorderStatus status = recorder->close();
  EXPECT_EQ(status.written, 0);
  EXPECT_EQ(status.dropped, lines);
}

TEST_P(Recording, DiskThatRecoversLosesNothingThatWasTaken) {
  const auto recorder = open(file_);
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit small{1000, usual.rlim_max};
  ::setrlimit(RLIMIT_FSIZE, &small);
  executor_.start();
  for (int n = 0; n < 100; ++n) recorder->log("line {}", n);
  const bool failed = eventually([&] { return recorder->status().error == std::errc::file_too_large; });
  ::setrlimit(RLIMIT_FSIZE, &usual);
  EXPECT_TRUE(failed);
  EXPECT_EQ(recorder->close().dropped, 0);
  EXPECT_EQ(read()["messages"].size(), 100);
}

TEST_P(Recording, BlockedDiskHoldsUpNeitherTheServerNorClosing) {
  ASSERT_EQ(::mkfifo(file_.c_str(), 0600), 0);
  const int reader = ::open(file_.c_str(), O_RDONLY | O_NONBLOCK);
  const auto recorder = open(file_, {.buffer = 4096, .close_timeout = 20ms});
  executor_.start();
  std::uint64_t lines = 1;
  recorder->log("the first gets through");
  EXPECT_TRUE(eventually([&] { return recorder->status().written > 0; }));
  EXPECT_TRUE(eventually([&] {
    for (int n = 0; n < 3; ++n, ++lines) recorder->log("{:>900}", lines);
    return recorder->status().dropped > 100;
  }));
  std::atomic<bool> served = false;
  server_.post([&] { served = true; });
  EXPECT_TRUE(eventually([&] { return served.load(); }));
  const RecorderStatus status = recorder->close();
  EXPECT_EQ(status.error, std::errc::timed_out);
  EXPECT_EQ(status.written + status.dropped, lines);
  executor_.stop();
  ::close(reader);
}

TEST_P(Recording, CutOffAnywhereItIsReadableUpToItsLastWholeRecord) {
  const auto recorder = open(file_);
  executor_.start();
  for (int n = 0; n < 100; ++n) recorder->log("line {}", n);
  EXPECT_TRUE(eventually([&] { return recorder->status().written == 100; }));
  executor_.stop();
  // As a crash would leave it: not closed, and perhaps in the middle of a write.
  EXPECT_EQ(read()["messages"].size(), 100);
  std::filesystem::resize_file(file_, std::filesystem::file_size(file_) - 5);
  const json found = read();
  EXPECT_FALSE(found["whole"]);
  EXPECT_EQ(found["messages"].size(), 99);
}

TEST_P(Recording, UnderStepLogsAndSeriesShareTheSimulatedClock) {
  TaskSet set = with_server();
  set.tasks = {periodic("control", 1ms, 1s)};
  Executor executor{set};
  Server server{executor, "soft"};
  Recorder recorder{server, file_};
  const auto state = recorder.series("state", "position");
  executor.on("control", [&](Job& job) {
    recorder.log("job {}", job.index);
    recorder.write(state, {1.0}, job.release);
    recorder.write(state, {2.0});
  });
  recorder.log("before the first step");
  executor.step(2500ms);
  recorder.close();
  const json messages = read()["messages"];
  ASSERT_EQ(messages.size(), 10);
  const double start = messages[0]["seconds"];
  EXPECT_NEAR(start, static_cast<double>(std::time(nullptr)), 600);
  for (std::size_t index = 1; index < messages.size(); ++index) {
    const std::size_t job_index = (index - 1) / 3;
    EXPECT_NEAR(messages[index]["seconds"].get<double>() - start, static_cast<double>(job_index), 1e-6)
        << index;
  }
}

INSTANTIATE_TEST_SUITE_P(Recorder, Recording, testing::Bool(),
                         [](const auto& denied) { return denied.param ? "WithoutIoUring" : "WithIoUring"; });

TEST(Recorder, KeepsAnOldRecordingUnlessToldToOverwrite) {
  const Scratch scratch;
  const std::string file = scratch.write("old.mcap", "precious");
  Executor executor{with_server()};
  Server server{executor, "soft"};
  EXPECT_THAT(error_from([&] { Recorder{server, file}; }), HasSubstr("holds something already"));
  EXPECT_EQ(contents(file), "precious");
  EXPECT_THAT(error_from([&] { Recorder{server, scratch.path("no/such.mcap")}; }), HasSubstr("No such file"));
  Recorder{server, file, {.overwrite = true}}.close();
  EXPECT_THAT(contents(file), testing::StartsWith("\x89MCAP0"));
}

class RecorderFile : public testing::Test {
 protected:
  Scratch scratch_;
  std::string file_ = scratch_.path("run.mcap");
  Executor executor_{with_server()};
  Server server_{executor_, "soft"};
};

TEST_F(RecorderFile, SecondRecorderIsRefusedUntilTheFirstCloses) {
  const std::string link = scratch_.path("link.mcap");
  std::filesystem::create_symlink(file_, link);
  const auto expect_refusal = [&] {
    for (const bool overwrite : {false, true}) {
      EXPECT_THAT(error_from([&] { Recorder{server_, link, {.overwrite = overwrite}}; }),
                  HasSubstr("another recorder is writing to it"));
    }
  };
  Recorder first{server_, file_};
  expect_refusal();
  executor_.start();
  first.log("from the first");
  EXPECT_TRUE(eventually([&] { return first.status().written == 1; }));
  expect_refusal();
  executor_.stop();
  first.close();
  EXPECT_THAT(contents(file_), AllOf(testing::StartsWith("\x89MCAP0"), HasSubstr("from the first")));
  Recorder{server_, link, {.overwrite = true}}.close();
  EXPECT_THAT(contents(file_), Not(HasSubstr("from the first")));
}

TEST_F(RecorderFile, StalledSyncDelaysNoWriteAndItsErrorIsReported) {
  SyncInterceptor disk;
  std::unique_ptr<Recorder> recorder;
  disk.run(
      [&] { recorder = std::make_unique<Recorder>(server_, file_, RecorderOptions{.close_timeout = 20ms}); });
  executor_.start();
  ASSERT_TRUE(disk.wait_for_call());
  recorder->log("during the sync");
  EXPECT_TRUE(eventually([&] { return recorder->status().written == 1; }));
  disk.answer_call(EIO);
  EXPECT_TRUE(eventually([&] { return recorder->status().error == std::errc::io_error; }));
  EXPECT_EQ(recorder->close().error, std::errc::timed_out);
  EXPECT_THAT(executor_.stop().notes, Contains(HasSubstr("the disk made no progress for 20ms")));
}

enum class LoggedGait : char { stand, walk, run = 65 };
enum class LoggedSide { left, right };
enum LoggedUnscoped { kLoggedUnscoped = 7 };

[[maybe_unused]] auto format_as(LoggedSide side) { return side == LoggedSide::left ? -1 : 1; }

TEST_F(RecorderFile, EnumsAreLoggedAsNumbersOrByTheirFormatter) {
  Recorder recorder{server_, file_};
  recorder.log("{} {:03} {} {}", LoggedGait::run, LoggedGait::walk, kLoggedUnscoped, LoggedSide::left);
  recorder.log(Recorder::Level::error, "level {}", Recorder::Level::error);
  recorder.close();
  // fmt has `format_as` since version 9.
  EXPECT_THAT(contents(file_),
              AllOf(HasSubstr(FMT_VERSION >= 90000 ? "65 001 7 -1" : "65 001 7 0"), HasSubstr("level 4")));
}

TEST_F(RecorderFile, OversizedRecordIsDroppedWithItsRealCause) {
  Recorder recorder{server_, file_, {.buffer = 4096}};
  const auto topic = recorder.topic({.name = "image"});
  executor_.start();
  EXPECT_TRUE(recorder.write(topic, std::string(1024, 'x')));
  EXPECT_FALSE(recorder.write(topic, std::string(1025, 'x')));
  const auto names_cause = AllOf(HasSubstr("dropped 1 records, since each was larger than 1024 bytes"),
                                 HasSubstr("had 1025 bytes"), Not(HasSubstr("disk")));
  EXPECT_THAT(executor_.stop().notes, Contains(names_cause));
  EXPECT_EQ(recorder.close().dropped, 1);
  EXPECT_THAT(contents(file_), names_cause);
}

TEST(Recorder, EchoesLinesWithoutTheirControlCharacters) {
  const Scratch scratch;
  Executor executor{with_server()};
  Server server{executor, "soft"};
  testing::internal::CaptureStderr();
  Recorder{server, scratch.path("run.mcap"), {.echo = true}}.log(Recorder::Level::error, "from {}",
                                                                 "\x1b[2J");
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "error: from \\u001b[2J\n");
}

}  // namespace
}  // namespace takt::test
