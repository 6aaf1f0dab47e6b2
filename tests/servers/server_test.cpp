#include <takt/server.hpp>

#include "servers/soft.hpp"

namespace takt::test {
namespace {

TEST(Server, RunsByDeadlineAndThenInOrderOfPosting) {
  Executor executor{with_server()};
  Server server{executor, "soft"};
  std::string order;
  const TimePoint now = Clock::now();
  const auto note = [&](char name) { return [&order, name] { order += name; }; };
  server.post(note('d'));
  server.post(note('b'), now + 1h);
  server.post(note('e'));
  server.post(note('a'), now - 1s);
  server.post(note('c'), now + 1h);
  const ServerReport report = run_until_idle(executor);
  EXPECT_EQ(order, "abcde");
  EXPECT_EQ(report.completed, 5);
  EXPECT_EQ(report.late, 1);
}

TEST(Server, FullQueueIsToldToThePosterWhoKeepsTheJob) {
  Executor executor{with_server(2)};
  Server server{executor, "soft"};
  const auto kept = std::make_shared<int>();
  auto job = [kept] {};
  EXPECT_TRUE(server.post(job));
  EXPECT_TRUE(server.post(job));
  EXPECT_FALSE(server.post(std::move(job)));
  EXPECT_EQ(kept.use_count(), 4);
  EXPECT_EQ(run_until_idle(executor).refused, 1);
  EXPECT_EQ(kept.use_count(), 2);
  EXPECT_THAT(executor.report().notes, Contains(HasSubstr("queue of server soft was full once")));
}

TEST(Server, JobsThatNeverRanAreDestroyedWithIt) {
  const auto kept = std::make_shared<int>();
  Executor executor{with_server()};
  Server{executor, "soft"}.post([kept, only = std::make_unique<int>()] {});
  EXPECT_EQ(kept.use_count(), 1);
}

TEST(Server, NoJobOfSeveralPostersIsLostRepeatedOrOutOfOrder) {
  constexpr std::uint64_t kEach = 20'000;
  Executor executor{with_server(16)};
  Server server{executor, "soft"};
  std::array<std::uint64_t, 3> next{};
  std::uint64_t wrong = 0;
  executor.start();
  {
    std::vector<std::jthread> posters;
    posters.reserve(next.size());
    for (std::uint64_t& expected : next) {
      posters.emplace_back([&] {
        for (std::uint64_t n = 0; n < kEach; ++n) {
          while (!server.post([&, n] { wrong += expected++ != n ? 1U : 0U; })) std::this_thread::yield();
        }
      });
    }
  }
  EXPECT_TRUE(eventually([&] { return executor.report().servers[0].completed == 3 * kEach; }));
  executor.stop();
  EXPECT_EQ(wrong, 0);
}

TEST(Server, RunsWhatTheLastJobPosts) {
  TaskSet set = with_server();
  set.tasks.push_back(periodic("control", 1us, 1ms, 1min));
  set.servers[0].budget = 500ms;
  set.servers[0].period = 1s;
  Executor executor{set};
  Server server{executor, "soft"};
  int served = 0;
  executor.on("control", [&] { server.post([&] { ++served; }); });
  EXPECT_EQ(executor.run_for(20ms).servers[0].completed, 20);
  EXPECT_EQ(served, 20);
}

TEST(Server, JobThatThrowsStopsTheRunOrOnlyItsServer) {
  TaskSet set = with_server();
  set.tasks.push_back(periodic("control", 1us, 1ms, 1min));
  for (const OnError policy : {OnError::stop, OnError::stop_task}) {
    set.servers[0].on_error = policy;
    Executor executor{set};
    Server server{executor, "soft"};
    executor.on("control", [] {});
    server.post([] { throw std::runtime_error{"no route"}; });
    if (policy == OnError::stop) {
      EXPECT_EQ(error_from([&] { executor.run(); }, Error::Kind::task), "server \"soft\" threw: no route");
    } else {
      const Report report = executor.run_for(50ms);
      EXPECT_EQ(report.tasks[0].completed, 50);
      EXPECT_THAT(report.notes, Contains(HasSubstr("A server stopped when")));
    }
  }
}

TEST(Server, StopReturnsWhileAJobHangs) {
  const auto state = std::make_shared<std::atomic<int>>(0);
  Executor executor{with_server(), {.stop_timeout = 20ms}};
  Server server{executor, "soft"};
  server.post([state] {
    *state = 1;
    while (*state != 2) std::this_thread::sleep_for(1ms);
  });
  executor.start();
  EXPECT_TRUE(eventually([&] { return *state == 1; }));
  const Report report = executor.stop();
  EXPECT_TRUE(server.cancelled());
  EXPECT_EQ(report.servers[0].unfinished, 1);
  EXPECT_THAT(report.notes, Contains(HasSubstr("A job of soft did not return")));
  *state = 2;
  EXPECT_TRUE(eventually([&] { return state.use_count() == 1; }));
}

TEST(Server, DestroyingItStopsTheRun) {
  Executor executor{with_server()};
  {
    const Server server{executor, "soft"};
    executor.start();
  }
  executor.wait();
  EXPECT_THAT(executor.run_for(1ms).notes, Contains(HasSubstr("Server soft ran nothing")));
}

TEST(Server, MisuseIsNamed) {
  Executor executor{with_server()};
  EXPECT_THAT(error_from([&] { Server{executor, "sofa"}; }), HasSubstr("no server named \"sofa\""));
  const Server server{executor, "soft"};
  EXPECT_THAT(error_from([&] { Server{executor, "soft"}; }), HasSubstr("already"));
}

TEST(Server, RunsUnderStepAfterTheTasks) {
  TaskSet set = with_server();
  set.tasks = {periodic("a", 1us, 1ms), periodic("b", 1us, 1ms)};
  Executor executor{set};
  Server server{executor, "soft"};
  std::string order;
  executor.on("a", [&] { server.post([&] { order += 's'; }); });
  executor.on("b", [&] { order += 'b'; });
  executor.step(2ms);
  EXPECT_EQ(order, "bsbs");
  EXPECT_EQ(executor.report().servers[0].completed, 2);
}

}  // namespace
}  // namespace takt::test
