// What tracepoints cost a job, and how fast a long trace is read.

#include <takt/trace.hpp>
#include <takt/trace_session.hpp>

#include "bench.hpp"
#include "support/process.hpp"

namespace bench {
namespace {

using takt::test::run;

/// CPU time per job. With so many tasks to a wake-up, little else hides the tracepoints.
Duration run_jobs(Duration length, const std::string& folder) {
  takt::TaskSet set;
  set.platform.lanes = takt::Lanes::per_core;
  for (int i = 0; i < 500; ++i) set.tasks.push_back({.name = std::to_string(i), .period = 1ms, .wcet = 1us});
  takt::Executor executor{set};
  for (const takt::Task& task : set.tasks) executor.on(task.name, [] {});
  std::optional<takt::TraceSession> session;
  if (!folder.empty()) session.emplace(executor, folder);
  const takt::Report report = executor.run_for(length);
  std::int64_t jobs = 0;
  for (const takt::TaskReport& task : report.tasks) jobs += static_cast<std::int64_t>(task.completed);
  return report.cpu.value_or(0ns) / jobs;
}

void compare_costs(const std::string& self) {
  std::array<std::vector<Duration>, 3> times;
  for (int round = 0; round < 11; ++round) {
    const takt::test::Scratch scratch;
    times[0].emplace_back(std::stol(run({self + "_bare", "jobs"}).out));
    times[1].emplace_back(std::stol(run({self, "jobs"}).out));
    times[2].push_back(run_jobs(500ms, scratch.path("trace")));
  }
  takt::Table table{1, {{"CPU time per job", "least", "median", "most"}}};
  for (std::size_t i = 0; const char* name : {"built without tracepoints", "no session", "recording"}) {
    table.rows.push_back(
        {name, show(quantile(times[i], 0)), show(quantile(times[i], 0.5)), show(quantile(times[i], 1))});
    ++i;
  }
  std::cout << table << "goals: no difference without a session, and under 1us while recording\n\n";
}

void compare_readers() {
  takt::Table table{1, {{"events", "takt trace", "its memory", "babeltrace2", "ratio"}}};
  for (const Duration length : {700ms, 7000ms}) {
    const takt::test::Scratch scratch;
    const std::string folder = scratch.path("trace");
    run_jobs(length, folder);
    std::string kilobytes;
    const Duration own =
        time_of([&] { kilobytes = run({"time", "-f", "%M", TAKT_COMMAND, "trace", folder}).err; });
    const Duration peer = time_of([&] { run({"sh", "-c", R"(babeltrace2 "$0" >/dev/null)", folder}); });
    table.rows.push_back({std::to_string(takt::read_trace(folder).events), show(own),
                          fmt::format("{:.1f} MB", std::stod(kilobytes) / 1024), show(peer),
                          fmt::format("{:.1f}", ratio(peer, own))});
  }
  std::cout << table << "goal: 2 at ten million, in flat memory\n";
}

}  // namespace
}  // namespace bench

int main(int count, char** arguments) {
  return bench::guarded([&] {
    if (count > 1) return void(std::cout << bench::run_jobs(std::chrono::milliseconds{500}, "").count());
    bench::compare_costs(arguments[0]);
    bench::compare_readers();
  });
}
