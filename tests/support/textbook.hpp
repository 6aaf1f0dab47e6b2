#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <vector>

#include <takt/edf.hpp>

/// Plain, slow algorithms that share no code with takt. The tests use them as oracles, and bench/ as peers.
namespace takt::textbook {

struct Sporadic {
  std::int64_t wcet = 0;
  std::int64_t deadline = 0;
  std::int64_t period = 0;
};
using Tasks = std::vector<Sporadic>;

Workload as_workload(const Tasks& tasks);

/// The length of the synchronous busy period. Utilization must be at most 1.
std::int64_t busy_period(const Tasks& tasks);

/// Checks the demand at every deadline of the busy period (Baruah, Rosier and Howell, 1990).
bool edf_feasible(const Tasks& tasks);

/// Tries every offset at which a deadline meets another (Spuri, 1996).
std::int64_t edf_response(const Tasks& tasks, std::size_t index);

struct Machine {
  enum class Order { deadline, position };
  Order order = Order::deadline;
  bool preemptive = true;
  std::size_t cores = 1;
};

/// Runs the tasks tick by tick from the given first releases, and returns the longest response of task
/// `index`, against which ties go. A job that has not ended counts with its age.
std::int64_t tick_by_tick(const Tasks& tasks, const std::vector<std::int64_t>& offsets, std::size_t index,
                          std::int64_t ticks, const Machine& machine = {});

/// The same over every combination of first releases below the periods.
std::int64_t brute_force_response(const Tasks& tasks, std::size_t index, const Machine& machine = {});

/// Utilizations by UUniFast (Bini and Buttazzo, 2005), periods even in their logarithm, and deadlines even
/// from `tightest` × period to the period.
Tasks random_tasks(std::mt19937_64& random, std::size_t count, double utilization, double least_period,
                   double most_period, double tightest = 1);

}  // namespace takt::textbook
