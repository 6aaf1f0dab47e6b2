#include "support/textbook.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <tuple>

namespace takt::textbook {
namespace {

std::int64_t released_before(const Sporadic& task, std::int64_t time) {
  return (time + task.period - 1) / task.period;
}

std::int64_t due_by(const Sporadic& task, std::int64_t time) {
  return time < task.deadline ? 0 : (time - task.deadline) / task.period + 1;
}

}  // namespace

Workload as_workload(const Tasks& tasks) {
  Workload workload;
  for (const auto& [wcet, deadline, period] : tasks) {
    workload.loads.push_back({Duration{wcet}, Duration{deadline}, Duration{period}});
  }
  return workload;
}

std::int64_t busy_period(const Tasks& tasks) {
  for (std::int64_t length = 1;;) {
    std::int64_t work = 0;
    for (const Sporadic& task : tasks) work += task.wcet * released_before(task, length);
    if (work == length) return length;
    length = work;
  }
}

bool edf_feasible(const Tasks& tasks) {
  const std::int64_t horizon = busy_period(tasks);
  for (const Sporadic& task : tasks) {
    for (std::int64_t time = task.deadline; time <= horizon; time += task.period) {
      std::int64_t demand = 0;
      for (const Sporadic& other : tasks) demand += other.wcet * due_by(other, time);
      if (demand > time) return false;
    }
  }
  return true;
}

std::int64_t edf_response(const Tasks& tasks, std::size_t index) {
  const Sporadic& own = tasks[index];
  const std::int64_t horizon = busy_period(tasks);
  std::int64_t worst = own.wcet;
  for (const Sporadic& met : tasks) {
    for (std::int64_t arrival = met.deadline - own.deadline; arrival < horizon; arrival += met.period) {
      for (std::int64_t end = 1; arrival >= 0;) {
        std::int64_t work = own.wcet * (arrival / own.period + 1);
        for (const Sporadic& other : tasks) {
          if (&other != &own)
            work += other.wcet * std::min(released_before(other, end), due_by(other, arrival + own.deadline));
        }
        worst = std::max(worst, work - arrival);
        if (work <= end) break;
        end = work;
      }
    }
  }
  return worst;
}

std::int64_t tick_by_tick(const Tasks& tasks, const std::vector<std::int64_t>& offsets, std::size_t index,
                          std::int64_t ticks, const Machine& machine) {
  std::vector<std::int64_t> release = offsets;  // Of each task's oldest unfinished job.
  std::vector<std::int64_t> done(tasks.size());
  std::vector<std::size_t> ready;
  std::int64_t worst = 0;
  for (std::int64_t now = 0; now < ticks; ++now) {
    ready.clear();
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      if (release[i] <= now) ready.push_back(i);
    }
    std::ranges::sort(ready, {}, [&](std::size_t i) {
      const std::int64_t urgency = machine.order == Machine::Order::deadline ? release[i] + tasks[i].deadline
                                                                             : static_cast<std::int64_t>(i);
      return std::tuple{machine.preemptive || done[i] == 0, urgency, i == index, i};
    });
    if (release[index] <= now) worst = std::max(worst, now + 1 - release[index]);
    ready.resize(std::min(ready.size(), machine.cores));
    for (const std::size_t i : ready) {
      if (++done[i] < tasks[i].wcet) continue;
      done[i] = 0;
      release[i] += tasks[i].period;
    }
  }
  return worst;
}

std::int64_t brute_force_response(const Tasks& tasks, std::size_t index, const Machine& machine) {
  std::int64_t cycle = 1;
  for (const Sporadic& task : tasks) cycle = std::lcm(cycle, task.period);
  std::vector<std::int64_t> offsets(tasks.size());
  for (std::int64_t worst = 0;;) {
    worst = std::max(worst, tick_by_tick(tasks, offsets, index, 3 * cycle + 40, machine));
    std::size_t digit = 0;
    while (digit < tasks.size() && ++offsets[digit] == tasks[digit].period) offsets[digit++] = 0;
    if (digit == tasks.size()) return worst;
  }
}

Tasks random_tasks(std::mt19937_64& random, std::size_t count, double utilization, double least_period,
                   double most_period, double tightest) {
  const auto unit = [&] { return std::ldexp(static_cast<double>(random() >> 11U), -53); };
  Tasks tasks;
  for (std::size_t left = count; left > 0; --left) {
    const double rest = left > 1 ? utilization * std::pow(unit(), 1 / static_cast<double>(left - 1)) : 0;
    const double period = std::round(least_period * std::pow(most_period / least_period, unit()));
    const double wcet = std::max(std::floor((utilization - rest) * period), 1.0);
    const double deadline = std::max(std::round(period * (tightest + (1 - tightest) * unit())), wcet);
    tasks.push_back({std::llround(wcet), std::llround(deadline), std::llround(period)});
    utilization = rest;
  }
  return tasks;
}

}  // namespace takt::textbook
