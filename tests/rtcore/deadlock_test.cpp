#include <latch>
#include <map>

#include "locks/banker.hpp"
#include "locks/reduction.hpp"
#include "support/common.hpp"
#include "support/process.hpp"
#include "support/warnings.hpp"

namespace takt::test {
namespace {

using detail::Holding;
using detail::Units;

/// Every thread has a stake in both of two pools, each of two kinds.
WaitGraph random_graph(std::mt19937_64& dice, bool has_claims) {
  const auto up_to = [&](std::int64_t most) {
    return static_cast<std::int64_t>(dice() % static_cast<std::uint64_t>(most + 1));
  };
  WaitGraph graph;
  std::array<Units, 2> free{};
  for (Units& units : free) graph.capacities.push_back(units = {1 + up_to(3), up_to(3)});
  for (std::size_t thread = 0, count = 2 + dice() % 4; thread < count; ++thread) {
    const std::size_t asks = dice() % 2;
    graph.threads.push_back({graph.stakes.size() + asks});
    for (std::size_t pool = 0; pool < 2; ++pool) {
      Holding holding;
      for (std::size_t kind = 0; kind < 2; ++kind) {
        free.at(pool)[kind] -= holding.held[kind] = up_to(free.at(pool)[kind]);
        const std::int64_t room = graph.capacities[pool][kind] - holding.held[kind];
        if (has_claims) holding.claim[kind] = holding.held[kind] + up_to(room);
        if (pool == asks) graph.threads.back().wants[kind] = up_to(room);
      }
      graph.stakes.push_back({thread, pool, holding});
    }
  }
  return graph;
}

TEST(Detection, AgreesWithTryingEveryOrder) {
  std::mt19937_64 dice{1};
  std::map<bool, int> outcomes;
  for (int round = 0; round < 3000; ++round) {
    WaitGraph graph = random_graph(dice, false);
    std::vector<std::size_t> order(graph.threads.size());
    std::iota(order.begin(), order.end(), std::size_t{0});
    Flags expected(order.size(), true);
    do {
      auto free = graph.capacities;
      for (const auto& stake : graph.stakes)
        free[stake.pool] = detail::minus(free[stake.pool], stake.holding.held);
      for (const std::size_t thread : order) {
        if (!detail::fits(graph.threads[thread].wants, free[graph.threads[thread].asks % 2])) break;
        expected[thread] = false;
        for (const std::size_t pool : {0U, 1U})
          free[pool] = detail::plus(free[pool], graph.stakes[2 * thread + pool].holding.held);
      }
    } while (std::ranges::next_permutation(order).found);
    const Flags stuck = find_stuck(graph);
    ASSERT_EQ(stuck, expected) << round;
    const bool is_deadlocked = std::ranges::count(stuck, true) > 0;
    const auto victim = choose_victim(graph, stuck);
    EXPECT_EQ(victim && stuck[*victim], is_deadlocked);
    ++outcomes[is_deadlocked];
  }
  EXPECT_GT(std::min(outcomes[true], outcomes[false]), 500);
}

/// Whether some sequence of single grants lets all reach their claims.
bool can_all_finish(std::vector<Holding> holdings, const Units& free) {
  if (holdings.empty()) return true;
  for (std::size_t i = 0; i < holdings.size(); ++i) {
    auto next = holdings;
    if (holdings[i].held == holdings[i].claim) {
      next.erase(next.begin() + static_cast<std::ptrdiff_t>(i));
      return can_all_finish(next, detail::plus(free, holdings[i].held));
    }
    const std::size_t kind = holdings[i].held[0] < holdings[i].claim[0] ? 0 : 1;
    Units left = free;
    ++next[i].held[kind];
    if (--left[kind] >= 0 && can_all_finish(next, left)) return true;
  }
  return false;
}

TEST(Banker, AgreesWithExhaustiveSearch) {
  std::mt19937_64 dice{2};
  std::map<bool, int> outcomes;
  for (int round = 0; round < 3000; ++round) {
    const WaitGraph graph = random_graph(dice, true);
    std::vector<Holding> holdings;
    Units free = graph.capacities[0];
    for (std::size_t i = 0; i < graph.stakes.size(); i += 2)
      free = detail::minus(free, holdings.emplace_back(graph.stakes[i].holding).held);
    const auto for_each = [&](auto visit) { std::ranges::for_each(holdings, visit); };
    const bool is_safe = can_all_finish(holdings, free);
    ASSERT_EQ(detail::is_safe(free, for_each), is_safe) << round;
    ++outcomes[is_safe];

    Holding& last = holdings.back();
    if (!is_safe || last.held[0] == last.claim[0] || free[0] == 0) continue;
    const bool is_granted = detail::may_grant(last, {1}, free, {}, for_each);
    ++last.held[0];
    EXPECT_EQ(is_granted, can_all_finish(holdings, detail::minus(free, {1}))) << round;
  }
  EXPECT_GT(std::min(outcomes[true], outcomes[false]), 300);
}

class Philosophers : public testing::Test {
 protected:
  static constexpr std::size_t kSeats = 5;

  /// `eat(left, right, pause)` takes both forks, and calls `pause` with the first in hand. Returns how often
  /// it failed in a deadlock.
  template <class Eat>
  static int dine(Eat eat) {
    std::atomic<int> failures = 0;
    std::vector<std::jthread> seats;
    seats.reserve(kSeats);
    for (std::size_t seat = 0; seat < kSeats; ++seat) {
      seats.emplace_back([&, seat] {
        for (int meals = 0; meals < 10;) {
          try {
            eat(seat, (seat + 1) % kSeats, [] { std::this_thread::sleep_for(2ms); });
            ++meals;
          } catch (const Deadlock&) {
            ++failures;
          }
        }
      });
    }
    seats.clear();
    return failures;
  }

  Warnings warnings_;
  std::array<Mutex, kSeats> forks_;
};

TEST_F(Philosophers, FinishInAnOrder) {
  const int failures = dine([&](std::size_t left, std::size_t right, auto pause) {
    const std::scoped_lock first{forks_.at(std::min(left, right))};
    pause();
    const std::scoped_lock second{forks_.at(std::max(left, right))};
  });
  EXPECT_EQ(failures, 0);
  EXPECT_THAT(warnings_.texts(), IsEmpty());
}

TEST_F(Philosophers, FinishAllOrNothing) {
  const int failures = dine([&](std::size_t left, std::size_t right, auto pause) {
    const std::scoped_lock both{forks_.at(left), forks_.at(right)};
    pause();
  });
  EXPECT_EQ(failures, 0);
  EXPECT_THAT(warnings_.texts(), IsEmpty());
}

TEST_F(Philosophers, FinishWithABankerOrByRecovery) {
  const std::array<std::string_view, kSeats> names{"0", "1", "2", "3", "4"};
  Resources table{{"0", 1}, {"1", 1}, {"2", 1}, {"3", 1}, {"4", 1}};
  for (const int claim : {1, 0}) {
    const int failures = dine([&](std::size_t left, std::size_t right, auto pause) {
      Resources::Lease lease{table, {{names.at(left), claim}, {names.at(right), claim}}};
      lease.acquire({{names.at(left), 1}});
      pause();
      lease.acquire({{names.at(right), 1}});
    });
    if (claim == 1) {
      EXPECT_EQ(failures, 0);
    }
  }
}

TEST_F(Philosophers, FinishByRecoveryWithOneVictimForEachDeadlock) {
  std::latch seated{kSeats};
  const int failures = dine([&](std::size_t left, std::size_t right, auto pause) {
    const std::scoped_lock first{forks_.at(left)};
    if (!seated.try_wait()) seated.arrive_and_wait();
    pause();
    const std::scoped_lock second{forks_.at(right)};
  });
  EXPECT_GE(failures, 1);
  const auto texts = warnings_.texts();
  EXPECT_EQ(
      std::ranges::count_if(texts, [](const std::string& text) { return text.starts_with("Deadlock"); }),
      failures);
  EXPECT_THAT(texts, Contains(HasSubstr("so they can deadlock")));
}

TEST(Recovery, LeastUrgentTaskFailsAndTheOthersGoOn) {
  const Warnings warnings;
  TaskSet set = set_of({periodic("urgent", 1ms, 1s, 1min), periodic("lax \"one\"", 1ms, 1s, 2min),
                        periodic("bystander", 1ms, 1s, 3min)},
                       Scheduler::none);
  set.tasks[0].locks = set.tasks[2].locks = {{"map", 1ms}};
  set.tasks[1].on_error = OnError::stop_task;
  Executor executor{set};
  Resources pool{{"buffers", 3}};
  std::latch holding{3};
  executor.on("urgent", [&] {
    const std::scoped_lock guard{executor.mutex("map")};
    holding.arrive_and_wait();
    Resources::Lease{pool}.acquire({{"buffers", 2}});
  });
  executor.on(set.tasks[1].name, [&] {
    Resources::Lease lease{pool};
    lease.acquire({{"buffers", 2}});
    holding.arrive_and_wait();
    const std::scoped_lock guard{executor.mutex("map")};
  });
  executor.on("bystander", [&] {
    holding.arrive_and_wait();
    const std::scoped_lock guard{executor.mutex("map")};
  });
  const Report report = executor.run_for(1ms);
  EXPECT_EQ(report.tasks[0].completed + report.tasks[2].completed, 2);
  EXPECT_EQ(report.tasks[1].completed, 0);
  EXPECT_EQ(pool.available("buffers"), 3);
  EXPECT_THAT(warnings.texts(), Contains(AllOf(HasSubstr("urgent holds map and wants 2 of buffers"),
                                               HasSubstr("lax \"one\" holds 2 of buffers and wants map"),
                                               HasSubstr("The request of lax \"one\" fails"))));
  ASSERT_EQ(report.deadlocks.size(), 1);
  if (!is_installed("dot")) GTEST_SKIP() << "needs Graphviz";
  const Scratch scratch;
  const Outcome drawn = run({"dot", "-Tsvg", scratch.write("deadlock.dot", report.deadlocks[0])});
  EXPECT_EQ(drawn.err, "");
  EXPECT_THAT(drawn.out, AllOf(HasSubstr("lax &quot;one&quot;"), HasSubstr("buffers (3)")));
}

TEST(Resources, CycleWithAUnitToSpareIsNoDeadlock) {
  Resources pool{{"a", 2}, {"b", 1}};
  std::latch holding{3};
  const auto take = [&](std::string_view first, std::string_view second) {
    Resources::Lease lease{pool};
    lease.acquire({{first, 1}});
    holding.arrive_and_wait();
    EXPECT_NO_THROW(lease.acquire({{second, 1}}));
  };
  const std::jthread one{take, "a", "b"};
  const std::jthread other{take, "b", "a"};
  Resources::Lease outside{pool};
  outside.acquire({{"a", 1}});
  holding.arrive_and_wait();
  std::this_thread::sleep_for(60ms);
}

TEST(Resources, GrantsOnlyWhatLeavesASafeOrder) {
  Resources pool{{"tapes", 3}};
  Resources::Lease a{pool, {{"tapes", 3}}};
  Resources::Lease b{pool, {{"tapes", 3}}};
  EXPECT_TRUE(a.try_acquire({{"tapes", 1}}));
  EXPECT_FALSE(b.try_acquire_for({{"tapes", 1}}, 1ms));
  EXPECT_TRUE(a.try_acquire({{"tapes", 2}}));
  a.release({{"tapes", 3}});
  EXPECT_TRUE(b.try_acquire({{"tapes", 1}}));
  EXPECT_THAT(error_from([&] { b.acquire({{"tapes", 3}}); }),
              HasSubstr("4 of tapes is more than the lease's claim, 3"));
  EXPECT_THAT(error_from([&] { b.release({{"tapes", 2}}); }), HasSubstr("more than the lease holds"));
  EXPECT_THAT(error_from([&] { b.acquire({{"tape", 1}}); }), HasSubstr("no kind named"));
  EXPECT_THAT(error_from([&] { Resources::Lease{pool, {{"tapes", 4}}}; }),
              HasSubstr("more than the pool has"));
}

TEST(Resources, SmallRequestsWaitBehindALargeOneUnlessThatWouldDeadlock) {
  Resources pool{{"units", 4}};
  Mutex mutex;
  std::unique_lock guard{mutex};
  const std::jthread holder{[&] {
    Resources::Lease lease{pool};
    lease.acquire({{"units", 1}});
    const std::scoped_lock inner{mutex};
  }};
  ASSERT_TRUE(eventually([&] { return pool.available("units") == 3; }));
  const std::jthread large{[&] { Resources::Lease{pool}.acquire({{"units", 4}}); }};
  EXPECT_TRUE(eventually([&] { return !Resources::Lease{pool}.try_acquire({{"units", 1}}); }));
  // The large one waits for the holder, which waits for this thread.
  EXPECT_NO_THROW(Resources::Lease{pool}.acquire({{"units", 1}}));
  guard.unlock();
}

TEST(Resources, ProducerThatHasLentEverythingIsNotDeadlocked) {
  Resources pool{{"buffers", 2}};
  Queue<Resources::Loan> queue;
  const std::jthread consumer{[&] {
    std::this_thread::sleep_for(50ms);
    EXPECT_TRUE(eventually([&] { return queue.pop().has_value(); }));
  }};
  Resources::Lease lease{pool};
  for (int frame = 0; frame < 3; ++frame) {
    lease.acquire({{"buffers", 1}});
    EXPECT_TRUE(queue.push(lease.lend({{"buffers", 1}})));
  }
  EXPECT_EQ(pool.available("buffers"), 0);
}

}  // namespace
}  // namespace takt::test
