// Server::post against asio::post to an io_context: what a job costs its poster, and jobs a second. The
// poster and the thread that runs the jobs each have a core.

#include <thread>

#include <takt/server.hpp>

#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/post.hpp>

#include "soft.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;

struct Costs {
  std::vector<Duration> stream;  ///< For each job, from the first post to the last job's end.
  std::vector<Duration>
      burst;  ///< To the poster, for each of 100 jobs in a row, the first of which wakes the thread.
  std::vector<Duration> awake;   ///< The same after a first that has done so.
  std::vector<Duration> single;  ///< To the poster, with the other thread asleep.
};

/// `post` returns false if the queue is full.
template <class Post>
void measure(Costs& costs, Post post) {
  constexpr int kStream = 500'000;
  constexpr int kBurst = 100;
  alignas(64) std::atomic<int> done = 0;
  alignas(64) int sent = 0;
  const std::array<double, 4> payload{};
  const auto post_some = [&](int count) {
    for (const int end = sent + count; sent < end;) {
      sent += post([&done, payload] {
        done.store(done.load(std::memory_order_relaxed) + 1 + static_cast<int>(payload[0]),
                   std::memory_order_release);
      })
                  ? 1
                  : 0;
    }
  };
  const auto send = [&](int count, int untimed = 0) {
    post_some(untimed);
    const auto start = Clock::now();
    post_some(count);
    const Duration took = Clock::now() - start;
    while (done.load() < sent) {
    }
    return std::pair{took / count, (Clock::now() - start) / count};
  };
  costs.stream.push_back(send(kStream).second);
  for (int round = 0; round < 200; ++round) {
    std::this_thread::sleep_for(200us);
    costs.burst.push_back(send(kBurst).first);
    std::this_thread::sleep_for(200us);
    costs.awake.push_back(send(kBurst, 1).first);
    std::this_thread::sleep_for(200us);
    costs.single.push_back(send(1).first);
  }
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return guarded([] {
    Costs ours;
    Costs theirs;
    for (int round = 0; round < 7; ++round) {
      takt::Executor executor{lone_server(takt::Scheduler::none)};
      takt::Server server{executor, "soft"};
      executor.start();
      {
        const Pinned poster{first_core()};
        measure(ours, [&](auto job) { return server.post(job); });
      }
      executor.stop();

      asio::io_context io{1};
      auto guard = asio::make_work_guard(io);
      const std::jthread runner{[&] {
        const Pinned here{last_core()};
        io.run();
      }};
      const Pinned poster{first_core()};
      measure(theirs, [&](auto job) {
        asio::post(io, job);
        return true;
      });
      guard.reset();
    }
    takt::Table table{1, {{"", "Server::post", "asio::post", "ratio"}}};
    const auto add = [&](const char* name, std::vector<Duration> Costs::* kind) {
      const Duration own = quantile(ours.*kind, 0.5);
      const Duration peer = quantile(theirs.*kind, 0.5);
      table.rows.push_back({name, show(own), show(peer), fmt::format("{:.1f}x", ratio(peer, own))});
    };
    add("a job of a steady stream, posted and run", &Costs::stream);
    add("to the poster, in a burst of 100", &Costs::burst);
    add("the same, after the wake-up", &Costs::awake);
    add("to the poster, waking the thread", &Costs::single);
    std::cout << table << "goal: 2x\n";
  });
}
