#include <takt/recorder.hpp>
#include <takt/server.hpp>

#include "servers/sync_interceptor.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

class RecorderTiming : public testing::Test {
 protected:
  static TaskSet make_task_set() {
    TaskSet set = set_of({periodic("control", 200us, 20ms)});
    set.servers = {{.name = "logging", .budget = 2ms, .period = 20ms}};
    return set;
  }

  Scratch scratch_;
  std::string file_ = scratch_.path("run.mcap");
  Executor executor_{make_task_set()};
  Server server_{executor_, "logging"};
  SyncInterceptor disk_;
  std::unique_ptr<Recorder> recorder_;
};

TEST_F(RecorderTiming, PowerFailureLosesLessThanOneSecond) {
  disk_.run([&] { recorder_ = std::make_unique<Recorder>(server_, file_); });
  std::atomic<std::int64_t> logged_count = 0;
  executor_.on("control", [&](Job& /*job*/) { recorder_->log("line {};", ++logged_count); });
  executor_.start();
  // What survives is what the file held when the last completed sync began.
  std::string durable_contents;
  for (int sync_count = 0; sync_count < 4; ++sync_count) {
    ASSERT_TRUE(disk_.wait_for_call(1s));
    if (const std::int64_t count = logged_count; count > 1s / 20ms) {
      EXPECT_THAT(durable_contents, HasSubstr(fmt::format("line {};", count - 1s / 20ms)));
    }
    durable_contents = contents(file_);
    disk_.answer_call();
  }
  EXPECT_GT(logged_count, 1s / 20ms);
  EXPECT_TRUE(executor_.stop().is_clean());
  disk_ = {};
  recorder_->close();
}

TEST_F(RecorderTiming, CloseGivesUpOnAStalledSyncAfterTwoSeconds) {
  disk_.run([&] {
    recorder_ = std::make_unique<Recorder>(server_, file_);
    const TimePoint start = Clock::now();
    EXPECT_EQ(recorder_->close().error, std::errc::timed_out);
    EXPECT_THAT(Clock::now() - start, AllOf(testing::Ge(2s), testing::Lt(2050ms)));
  });
}

}  // namespace
}  // namespace takt::test
