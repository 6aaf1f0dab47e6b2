#include <fmt/format.h>

#include <takt/executor.hpp>
#include <takt/machine.hpp>

#include "linux/scheduling.hpp"

namespace takt {

Measurement measure_platform(Duration duration, const std::vector<int>& cores) {
  using namespace std::chrono_literals;
  // A core's lone lane, with a wcet that leaves it budget to spare. After a delay it picks up from the next
  // release.
  const Task probe{.name = "probe", .period = 1ms, .wcet = 100us};
  TaskSet set;
  set.platform.cores = cores;
  for (const int core : cores) {
    set.tasks.push_back(probe);
    set.tasks.back().name = fmt::format("probe{}", core);
    set.tasks.back().core = core;
  }
  if (cores.empty()) set.tasks.push_back(probe);

  struct alignas(64) Span {
    Duration first{};
    Duration last{};
  };
  std::vector<Span> spans(set.tasks.size());
  Executor executor{set};
  for (std::size_t i = 0; i < spans.size(); ++i) {
    executor.on(set.tasks[i].name, [&span = spans[i]](Job& job) {
      span.last = cpu_time();
      if (job.index == 0) span.first = span.last;
    });
  }
  const Report report = executor.run_for(std::max<Duration>(duration, 10ms));

  Measurement result{.scheduler = report.scheduler};
  for (std::size_t i = 0; i < spans.size(); ++i) {
    const TaskReport& task = report.tasks[i];
    result.wakeups += task.completed;
    result.longest_delay = std::max(result.longest_delay, task.latency.max);
    const auto gaps = static_cast<std::int64_t>(std::max<std::uint64_t>(task.completed, 2) - 1);
    result.mean_cost = std::max(result.mean_cost, (spans[i].last - spans[i].first) / gaps);
  }
  result.latency = round_up(std::chrono::ceil<std::chrono::microseconds>(result.longest_delay * 5 / 4));
  result.overhead = round_up(std::chrono::ceil<std::chrono::microseconds>(result.mean_cost * 5 / 4));
  return result;
}

}  // namespace takt
