// What a log line costs the task that writes it: Recorder::log against spdlog's asynchronous logger, each
// writing a file from the other core. The task is a SCHED_FIFO thread that logs in every millisecond.

#include <spdlog/async.h>
#include <spdlog/sinks/basic_file_sink.h>

#include <takt/recorder.hpp>
#include <takt/server.hpp>

#include "soft.hpp"
#include "support/process.hpp"

namespace bench {
namespace {

/// Each sample includes one reading of the clock.
template <class Log>
void measure(std::vector<Duration>& samples, int lines, Log log) {
  std::jthread{[&] {
    const Pinned here{first_core()};
    std::ignore = takt::set_fifo(50);
    for (int job = 0; job < 1000; ++job) {
      std::this_thread::sleep_for(1ms);
      for (int line = 0; line < lines; ++line) {
        const auto start = Clock::now();
        log(job, 0.001 * line);
        samples.push_back(Clock::now() - start);
      }
    }
  }}.join();
}

void compare(takt::Table& table, int lines) {
  constexpr int kRounds = 8;
  std::array<std::vector<Duration>, 3> samples;
  for (auto& each : samples) {
    each.resize(std::size_t{kRounds} * 1000 *
                static_cast<std::size_t>(lines));  // So that no page faults later.
    each.clear();
  }
  for (int round = 0; round < kRounds; ++round) {
    const takt::test::Scratch scratch;
    takt::Executor executor{lone_server(takt::Scheduler::none)};
    takt::Server server{executor, "soft"};
    takt::Recorder recorder{server, scratch.path("run.mcap")};
    executor.start();
    measure(samples[0], lines, [&](int job, double angle) {
      recorder.log("job {} in {}: angle {:.3f}", job, "tracking", angle);
    });
    executor.stop();
    if (recorder.close().dropped > 0) throw std::runtime_error{"takt dropped records\n"};

    const auto pool = std::make_shared<spdlog::details::thread_pool>(8192, 1, [] {
      const int core = last_core();
      std::ignore = takt::set_affinity({&core, 1});
    });
    const auto logger = std::make_shared<spdlog::async_logger>(
        "peer", std::make_shared<spdlog::sinks::basic_file_sink_st>(scratch.path("run.log")), pool,
        spdlog::async_overflow_policy::overrun_oldest);
    measure(samples[1], lines, [&](int job, double angle) {
      logger->info("job {} in {}: angle {:.3f}", job, "tracking", angle);
    });
    measure(samples[2], lines, [](int /*job*/, double /*angle*/) {});
  }
  for (const double share : {0.5, 0.99, 0.999}) {
    const Duration own = quantile(samples[0], share);
    const Duration peer = quantile(samples[1], share);
    table.rows.push_back({fmt::format("{} a job, p{:g}", lines, 100 * share), show(own), show(peer),
                          fmt::format("{:.3f}", ratio(own, peer)), show(quantile(samples[2], share))});
  }
}

}  // namespace
}  // namespace bench

int main() {
  return bench::guarded([] {
    takt::Table table{1, {{"lines", "takt", "spdlog", "ratio", "the clock alone"}}};
    for (const int lines : {1, 20}) bench::compare(table, lines);
    std::cout << table << "goal: 0.1 at p99.9\n";
  });
}
