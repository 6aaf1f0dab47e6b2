#include <nlohmann/json.hpp>

#include <fstream>
#include <numeric>

#include <takt/fixed_priority.hpp>
#include <takt/global_edf.hpp>

#include "support/common.hpp"
#include "support/textbook.hpp"

namespace takt::test {
namespace {

using textbook::Machine;
using textbook::Tasks;

/// Small enough for brute force, with utilization at most `cores`.
Tasks tiny_tasks(std::mt19937_64& random, std::size_t most, std::int64_t longest_deadline,
                 std::int64_t cores = 1) {
  constexpr std::array<std::int64_t, 6> kPeriods{3, 4, 6, 8, 12, 12};
  const auto from_one_to = [&](std::int64_t n) {
    return 1 + static_cast<std::int64_t>(random() % static_cast<std::uint64_t>(n));
  };
  for (;;) {
    Tasks tasks(2 + random() % (most - 1));
    std::int64_t work = 0;
    for (auto& [wcet, deadline, period] : tasks) {
      period = kPeriods.at(random() % kPeriods.size());
      wcet = from_one_to(period / 2 + 1);
      deadline = from_one_to(longest_deadline * period);
      work += wcet * (24 / period);
    }
    if (work <= 24 * cores) return tasks;
  }
}

bool meets_deadlines(const Tasks& tasks, const Machine& machine) {
  for (std::size_t i = 0; i < tasks.size(); ++i) {
    if (textbook::brute_force_response(tasks, i, machine) > tasks[i].deadline) return false;
  }
  return true;
}

Verdict verdict_of(const Workload& workload) {
  Effort effort;
  return demand_test(workload, effort).verdict;
}

Verdict as_verdict(bool feasible) { return feasible ? Verdict::schedulable : Verdict::unschedulable; }

TEST(Edf, KnownSetsGetTheirVerdictsAndResponseTimes) {
  std::ifstream lines{source_path("tests/data/edf_cases.jsonl")};
  int count = 0;
  for (std::string line; std::getline(lines, line); ++count) {
    const auto known = nlohmann::json::parse(line);
    const auto time = [](const nlohmann::json& microseconds) {
      return Duration{1000 * microseconds.get<std::int64_t>()};
    };
    TaskSet set;
    for (const auto& task : known["tasks"]) {
      set.tasks.push_back(periodic(std::to_string(set.tasks.size()), time(task["wcet"]), time(task["period"]),
                                   time(task["deadline"])));
    }
    const Plan plan = analyze(set, {.ideal = true});
    EXPECT_EQ(plan.verdict, as_verdict(known["feasible"])) << known["id"];
    for (std::size_t i = 0; i < known["wcrt"].size(); ++i) {
      EXPECT_EQ(plan.tasks[i].response, time(known["wcrt"][i])) << known["id"] << " task " << i;
    }
  }
  EXPECT_EQ(count, 109);
}

TEST(Edf, VerdictsAndResponseTimesAgreeWithBruteForce) {
  std::mt19937_64 random{1};
  int feasible = 0;
  for (int round = 0; round < 200; ++round) {
    const Tasks tasks = tiny_tasks(random, 3, 2);
    const bool holds = meets_deadlines(tasks, {});
    feasible += holds ? 1 : 0;
    ASSERT_EQ(verdict_of(textbook::as_workload(tasks)), as_verdict(holds)) << round;
    Effort effort;
    const auto responses = response_times(textbook::as_workload(tasks), effort);
    for (std::size_t i = 0; i < tasks.size(); ++i) {
      ASSERT_EQ(responses[i], Duration{textbook::brute_force_response(tasks, i)}) << round;
    }
  }
  EXPECT_THAT(feasible, AllOf(testing::Gt(40), testing::Lt(180)));
}

TEST(Edf, LargerSetsAgreeWithTheTextbookAlgorithms) {
  std::mt19937_64 random{2};
  for (int round = 0; round < 200; ++round) {
    const Tasks tasks =
        textbook::random_tasks(random, 2 + random() % 10, 0.7 + 0.00135 * round, 1e3, 5e4, 0.3);
    ASSERT_EQ(verdict_of(textbook::as_workload(tasks)), as_verdict(textbook::edf_feasible(tasks))) << round;
    Effort effort;
    const auto responses = response_times(textbook::as_workload(tasks), effort);
    for (std::size_t i = 0; i < tasks.size(); ++i)
      ASSERT_EQ(responses[i], Duration{textbook::edf_response(tasks, i)}) << round;
  }
}

TEST(Edf, NonPreemptiveTestAgreesWithBruteForce) {
  std::mt19937_64 random{3};
  int hurt_by_blocking = 0;
  for (int round = 0; round < 300; ++round) {
    const Tasks tasks = tiny_tasks(random, 3, 2);
    Workload workload = textbook::as_workload(tasks);
    const Verdict preemptive = verdict_of(workload);
    workload.preemptive = false;
    ASSERT_EQ(verdict_of(workload), as_verdict(meets_deadlines(tasks, {.preemptive = false}))) << round;
    hurt_by_blocking += verdict_of(workload) != preemptive ? 1 : 0;
    Effort effort;
    ASSERT_GE(response_times(workload, effort)[0],
              Duration{textbook::brute_force_response(tasks, 0, {.preemptive = false})});
  }
  EXPECT_GT(hurt_by_blocking, 10);
}

TEST(Edf, UtilizationAndDensity) {
  const Workload workload = textbook::as_workload({{1, 2, 4}, {1, 16, 8}});
  EXPECT_DOUBLE_EQ(utilization(workload), 0.375);
  EXPECT_DOUBLE_EQ(density(workload), 0.625);
}

TEST(Edf, UtilizationIsComparedWithOneExactly) {
  // These sum to 1 ± 1 / (p × q), far below what floating point or 64 bits of fraction can tell from 1.
  constexpr std::int64_t kP = 2'000'000'000'000'001;
  constexpr std::int64_t kQ = kP + 1;
  EXPECT_EQ(verdict_of(textbook::as_workload({{1, kP, kP}, {kQ - 1, kQ, kQ}})), Verdict::unschedulable);
  EXPECT_EQ(verdict_of(textbook::as_workload({{kP - 1, kP, kP}, {1, kQ, kQ}})), Verdict::schedulable);
  EXPECT_EQ(verdict_of(textbook::as_workload(Tasks(3000, {1, 3000, 3000}))), Verdict::schedulable);
  EXPECT_EQ(verdict_of(textbook::as_workload(Tasks(3001, {1, 3000, 3000}))), Verdict::unschedulable);
}

TEST(Edf, HugeHyperperiodsGetAnAnswerOrUnknown) {
  const std::vector<std::int64_t> primes{1'000'003, 1'000'033, 1'000'037, 1'000'039,
                                         1'000'081, 1'000'099, 1'000'117, 1'000'121};
  Tasks tasks;
  for (const std::int64_t prime : primes) tasks.push_back({prime, 8 * prime, 8 * prime});
  EXPECT_EQ(verdict_of(textbook::as_workload(tasks)), Verdict::schedulable);

  // At a utilization of exactly 1, a miss could lie anywhere in a hyperperiod of 160 bits.
  tasks[0].deadline -= 1;
  Effort little{1'000'000};
  EXPECT_EQ(demand_test(textbook::as_workload(tasks), little).verdict, Verdict::unknown);
  tasks[0].deadline = tasks[1].deadline = 2'000'000;
  EXPECT_EQ(verdict_of(textbook::as_workload(tasks)), Verdict::unschedulable);
}

TEST(FixedPriority, ResponseTimesAgreeWithBruteForce) {
  std::mt19937_64 random{4};
  for (int round = 0; round < 200; ++round) {
    const Tasks tasks = tiny_tasks(random, 3, 1);
    std::vector<Interference> higher;
    for (std::size_t i = 0; i + 1 < tasks.size(); ++i)
      higher.push_back({Duration{tasks[i].wcet}, Duration{tasks[i].period}});
    const Duration limit{tasks.back().period};
    const Duration truth{
        textbook::brute_force_response(tasks, higher.size(), {.order = Machine::Order::position})};
    Effort effort;
    EXPECT_EQ(fixed_priority_response(Duration{tasks.back().wcet}, higher, limit, effort),
              truth <= limit ? std::optional{truth} : std::nullopt)
        << round;
  }
}

TEST(GlobalEdf, WhatEitherTestAdmitsHoldsUnderBruteForce) {
  std::mt19937_64 random{5};
  int by_density = 0;
  int by_response_only = 0;
  for (int round = 0; round < 500; ++round) {
    Tasks tasks = tiny_tasks(random, 3, 1, 2);
    if (tasks.size() < 3) continue;
    const auto loads = textbook::as_workload(tasks).loads;
    Effort effort;
    const bool dense = global_density_test(loads, 2);
    const auto responses = global_response_times(loads, 2, effort);
    by_density += dense ? 1 : 0;
    by_response_only += responses && !dense ? 1 : 0;
    for (std::size_t i = 0; i < tasks.size() && (dense || responses); ++i) {
      ASSERT_LE(textbook::brute_force_response(tasks, i, {.cores = 2}),
                responses ? (*responses)[i].count() : tasks[i].deadline)
          << round;
    }
  }
  EXPECT_GT(by_density, 3);
  EXPECT_GT(by_response_only, 10);
}

}  // namespace
}  // namespace takt::test
