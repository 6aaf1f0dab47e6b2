#include <csignal>

#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

std::vector<int> list_blocked_signals() {
  sigset_t mask{};
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  std::vector<int> signals{SIGINT, SIGUSR1, SIGTERM};
  std::erase_if(signals, [&](int signal) { return sigismember(&mask, signal) == 0; });
  return signals;
}

TEST(SignalMask, HooksHaveTheProgramsAndJobsHaveAllBlocked) {
  Executor executor{set_of({periodic("a", 100us, 1ms)}, Scheduler::none)};
  std::vector<int> in_start;
  std::vector<int> in_job;
  std::vector<int> in_miss_handler;
  std::vector<int> in_stop;
  int child_status = 0;
  executor.on_start("a", [&] {
    in_start = list_blocked_signals();
    child_status = Process{{"sleep", "20"}}.stop(SIGTERM).status;
  });
  executor.on("a", [&] {
    in_job = list_blocked_signals();
    std::this_thread::sleep_for(2ms);
  });
  executor.on_miss([&](const Miss& /*miss*/) {
    in_miss_handler = list_blocked_signals();
    if (executor.report().tasks[0].completed > 0) executor.request_stop();
  });
  executor.on_stop("a", [&] { in_stop = list_blocked_signals(); });
  std::thread{[&] {
    sigset_t mask{};
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, nullptr);
    executor.run();
  }}.join();

  EXPECT_EQ(child_status, 128 + SIGTERM);
  EXPECT_THAT((std::array{in_start, in_miss_handler, in_stop}), testing::Each(ElementsAre(SIGUSR1)));
  EXPECT_THAT(in_job, ElementsAre(SIGINT, SIGUSR1, SIGTERM));
}

}  // namespace
}  // namespace takt::test
