#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>

#include "support/common.hpp"
#include "support/warnings.hpp"

namespace takt::test {
namespace {

template <class Lock>
class AnyLock : public testing::Test {};
using Locks = testing::Types<Mutex, SpinLock>;
TYPED_TEST_SUITE(AnyLock, Locks, testing::internal::DefaultNameGenerator);

TYPED_TEST(AnyLock, ExcludesEveryOtherThread) {
  TypeParam lock;
  std::uint64_t count = 0;
  {
    std::vector<std::jthread> threads(4);
    for (std::jthread& thread : threads) {
      thread = std::jthread{[&] {
        for (int round = 0; round < 20'000; ++round) {
          const std::scoped_lock guard{lock};
          const std::uint64_t seen = count;
          if (round % 1000 == 0) std::this_thread::sleep_for(100us);
          count = seen + 1;
        }
      }};
    }
  }
  EXPECT_EQ(count, 80'000);
}

TYPED_TEST(AnyLock, RelockingAndUnlockingByAnotherThreadThrowAndLeaveItHeld) {
  const Warnings warnings;
  TypeParam lock;
  EXPECT_THROW(lock.unlock(), Error);
  lock.lock();
  EXPECT_THROW(lock.lock(), Error);
  EXPECT_FALSE(lock.try_lock());
  std::jthread{[&] {
    EXPECT_THAT(error_from([&] { lock.unlock(); }), HasSubstr("does not hold"));
    EXPECT_FALSE(lock.try_lock());
  }}.join();
  lock.unlock();
  EXPECT_TRUE(lock.try_lock());
  lock.unlock();
}

TEST(Mutex, ExceptionInsideASectionFreesIt) {
  Mutex mutex;
  const auto fail = [&] {
    const std::scoped_lock guard{mutex};
    throw std::runtime_error{"in the section"};
  };
  EXPECT_THROW(fail(), std::runtime_error);
  std::jthread{[&] {
    const std::unique_lock guard{mutex, std::try_to_lock};
    EXPECT_TRUE(guard.owns_lock() && !mutex.owner_died());
  }}.join();
}

TEST(Mutex, TimedLockingGivesUpOrGetsIt) {
  Mutex mutex;
  std::atomic<bool> has_given_up = false;
  mutex.lock();
  const std::jthread other{[&] {
    const TimePoint limit = Clock::now() + 20ms;
    EXPECT_FALSE(mutex.try_lock_until(limit));
    EXPECT_GE(Clock::now(), limit);
    has_given_up = true;
    EXPECT_TRUE(std::unique_lock(mutex, 1min).owns_lock());
  }};
  EXPECT_TRUE(eventually([&] { return has_given_up.load(); }));
  mutex.unlock();
}

TEST(Mutex, ThreadThatEndsLeavesAllItsLocksAndGlibcsToTheNext) {
  const Warnings warnings;
  std::array<Mutex, 3> ours;
  std::array<pthread_mutex_t, 2> theirs{};
  pthread_mutexattr_t robust{};
  pthread_mutexattr_init(&robust);
  pthread_mutexattr_setrobust(&robust, PTHREAD_MUTEX_ROBUST);
  for (pthread_mutex_t& mutex : theirs) pthread_mutex_init(&mutex, &robust);
  std::jthread{[&] {
    ours[0].lock();
    pthread_mutex_lock(&theirs[0]);
    ours[1].lock();
    pthread_mutex_lock(&theirs[1]);
    ours[2].lock();
    ours[1].unlock();
    pthread_mutex_unlock(&theirs[1]);
  }}.join();
  for (std::size_t i = 0; i < ours.size(); ++i) {
    const std::unique_lock guard{ours.at(i), std::try_to_lock};
    EXPECT_TRUE(guard.owns_lock());
    EXPECT_EQ(ours.at(i).owner_died(), i != 1);
  }
  EXPECT_EQ(pthread_mutex_trylock(&theirs[0]), EOWNERDEAD);
  pthread_mutex_unlock(&theirs[0]);
  EXPECT_THAT(warnings.texts(), ElementsAre(HasSubstr("died"), HasSubstr("died")));
}

class BetweenProcesses : public testing::Test {
 protected:
  struct Shared {
    Mutex mutex{"shared"};
    Mutex second{"second"};
    ConditionVariable changed;
    int stage = 0;
    std::atomic<bool> is_ready = false;
  };

  ~BetweenProcesses() override {
    std::destroy_at(shared_);
    ::munmap(shared_, sizeof(Shared));
  }

  template <class Body>
  static pid_t in_child(Body body) {
    const pid_t child = ::fork();
    if (child == 0) ::_exit(body());
    return child;
  }

  static int status_of(pid_t child) {
    int status = 0;
    ::waitpid(child, &status, 0);
    return status;
  }

  Warnings warnings_;
  Shared* shared_ =
      new (::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Shared;
};

TEST_F(BetweenProcesses, NextOwnerLearnsThatTheLastWasKilled) {
  for (const bool is_waiting : {true, false}) {
    const pid_t child = in_child([&] {
      shared_->mutex.lock();
      shared_->is_ready = true;
      return ::pause();
    });
    ASSERT_TRUE(eventually([&] { return shared_->is_ready.exchange(false); }));
    EXPECT_FALSE(shared_->mutex.try_lock());
    std::jthread killer{[&] {
      std::this_thread::sleep_for(20ms);
      ::kill(child, SIGKILL);
      status_of(child);
    }};
    if (!is_waiting) killer.join();
    for (const bool died : {true, false}) {
      const std::scoped_lock guard{shared_->mutex};
      EXPECT_EQ(shared_->mutex.owner_died(), died);
    }
  }
  EXPECT_THAT(warnings_.texts(), Contains(HasSubstr("The last holder of shared died")));
}

TEST_F(BetweenProcesses, ConditionVariablePassesTurns) {
  const auto play = [&](int side) {
    std::unique_lock guard{shared_->mutex};
    for (int round = 0; round < 200; ++round) {
      shared_->changed.wait(guard, [&] { return shared_->stage % 2 == side; });
      ++shared_->stage;
      shared_->changed.notify_one();
    }
    return 0;
  };
  const pid_t child = in_child([&] { return play(1); });
  play(0);
  EXPECT_EQ(status_of(child), 0);
  std::unique_lock guard{shared_->mutex};
  EXPECT_EQ(shared_->stage, 400);
  EXPECT_FALSE(shared_->changed.wait_for(guard, 1ms, [] { return false; }));
  EXPECT_TRUE(guard.owns_lock());
}

TEST_F(BetweenProcesses, DeadlockEndsToo) {
  const auto cross = [&](Mutex& first, Mutex& second) {
    try {
      const std::scoped_lock outer{first};
      if (!shared_->is_ready.exchange(true)) eventually([&] { return !shared_->is_ready; });
      shared_->is_ready = false;
      const std::scoped_lock inner{second};
      return 0;
    } catch (const Deadlock&) {
      return 1;
    }
  };
  const pid_t child = in_child([&] { return cross(shared_->second, shared_->mutex); });
  const int failed = cross(shared_->mutex, shared_->second);
  EXPECT_GE(failed + WEXITSTATUS(status_of(child)), 1);
}

TEST(LockOrder, BreachIsReportedTheFirstTimeWithNoDeadlock) {
  const Warnings warnings;
  Mutex a{"a"};
  Mutex b{"b"};
  Mutex c{"c"};
  const auto nest = [](Mutex& outer, Mutex& inner) {
    const std::scoped_lock first{outer};
    const std::scoped_lock second{inner};
  };
  nest(a, b);
  nest(b, c);
  nest(a, c);
  std::scoped_lock{c, b, a};  // NOLINT(bugprone-unused-raii): all or nothing can't deadlock.
  EXPECT_THAT(warnings.texts(), IsEmpty());
  nest(c, a);
  nest(c, a);
  EXPECT_THAT(warnings.texts(), ElementsAre(HasSubstr("took a while it held c")));
}

TEST(LockOrder, IsForgottenWithItsMutexes) {
  const Warnings warnings;
  Mutex lasting;
  for (int round = 0; round < 3000; ++round) {
    Mutex brief;
    const std::scoped_lock first{round % 2 == 0 ? lasting : brief};
    const std::scoped_lock second{round % 2 == 0 ? brief : lasting};
  }
  EXPECT_THAT(warnings.texts(), IsEmpty());
}

}  // namespace
}  // namespace takt::test
