#include "support/common.hpp"

namespace takt::test {
namespace {

/// Torn unless all its words agree.
struct Message {
  std::array<std::uint64_t, 32> words{};

  static Message from(std::uint64_t sender, std::uint64_t number) {
    Message message;
    message.words.fill(number * 8 + sender);
    return message;
  }
  [[nodiscard]] bool is_whole() const { return std::ranges::count(words, words[0]) == std::ssize(words); }
  [[nodiscard]] std::uint64_t sender() const { return words[0] % 8; }
  [[nodiscard]] std::uint64_t number() const { return words[0] / 8; }
};

/// Runs a test's code in the middle of being copied, as if another thread had preempted the copy.
struct Interrupted {
  static inline std::function<void()> during_copy;

  explicit Interrupted(int number = 0) : value{number} {}
  Interrupted(const Interrupted& other) { *this = other; }
  ~Interrupted() = default;
  Interrupted& operator=(const Interrupted& other) {
    if (this == &other) return *this;
    if (const auto action = std::exchange(during_copy, nullptr)) action();
    value = other.value;
    return *this;
  }

  int value = 0;
};

template <class Body>
void on_threads(std::uint64_t count, Body body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (std::uint64_t id = 0; id < count; ++id) threads.emplace_back(body, id);
}

TEST(Latest, GivesTheNewestValueAndItsAge) {
  Latest<std::string> latest{"none"};
  EXPECT_EQ(latest.read(), "none");
  EXPECT_EQ(latest.sample().age(), Duration::max());
  latest.write("old");
  latest.write("new", TimePoint{5s});
  EXPECT_EQ(latest.sample().value, "new");
  EXPECT_EQ(latest.sample().age(TimePoint{7s}), 2s);
}

TEST(Latest, PreemptedReaderOrWriterHoldsNobodyUp) {
  Latest<Interrupted> latest{Interrupted{1}, 2};
  const auto write_and_read = [&] {
    for (int value = 10; value < 20; ++value) {
      EXPECT_TRUE(latest.write(Interrupted{value}));
      EXPECT_EQ(latest.read().value, value);
    }
  };
  Interrupted::during_copy = write_and_read;
  EXPECT_EQ(latest.read().value, 1);
  Interrupted::during_copy = write_and_read;
  latest.write(Interrupted{2});
  EXPECT_EQ(latest.read().value, 2);
}

TEST(Latest, SurvivesAThrowAndSaysWhenTooManyAreInside) {
  Latest<Interrupted> latest{Interrupted{1}, 1};
  Interrupted::during_copy = [] { throw std::bad_alloc{}; };
  EXPECT_THROW(latest.write(Interrupted{2}), std::bad_alloc);
  EXPECT_EQ(latest.read().value, 1);
  Interrupted::during_copy = [&] { EXPECT_FALSE(latest.write(Interrupted{3})); };
  EXPECT_TRUE(latest.write(Interrupted{4}));
  EXPECT_EQ(latest.read().value, 4);
}

TEST(Latest, UnderStressNoValueIsTornOrGoesBack) {
  constexpr std::uint64_t kWriters = 2;
  constexpr std::uint64_t kWrites = 50'000;
  Latest<Message> latest{{}, 5};
  std::atomic<std::uint64_t> writing = kWriters;
  std::atomic<int> faults = 0;
  on_threads(5, [&](std::uint64_t id) {
    std::array<std::uint64_t, kWriters> newest{};
    for (std::uint64_t number = 1; id < kWriters ? number <= kWrites : writing > 0; ++number) {
      if (id < kWriters) newest.at(id) = number;
      if (id < kWriters && !latest.write(Message::from(id, number))) ++faults;
      const Message seen = latest.read();
      if (!seen.is_whole() || seen.number() < std::exchange(newest.at(seen.sender()), seen.number()))
        ++faults;
    }
    if (id < kWriters) --writing;
  });
  EXPECT_EQ(faults, 0);
  EXPECT_EQ(latest.read().number(), kWrites);
}

TEST(Queue, KeepsOrderAndSaysWhenItIsFull) {
  Queue<std::unique_ptr<int>> queue{3};
  for (int lap = 0; lap < 5; ++lap) {
    for (int value = 0; value < 3; ++value) EXPECT_TRUE(queue.push(std::make_unique<int>(value)));
    EXPECT_FALSE(queue.push(nullptr));
    for (int value = 0; value < 3; ++value)
      EXPECT_THAT(queue.pop(), testing::Optional(testing::Pointee(value)));
    EXPECT_EQ(queue.pop(), std::nullopt);
  }
  EXPECT_EQ(queue.refused(), 5);
}

TEST(Queue, PreemptedProducerOrConsumerHoldsNobodyUp) {
  Queue<Interrupted> queue{2};
  const auto next = [&] { return queue.pop().value_or(Interrupted{-1}).value; };
  const auto pass_others_through = [&] {
    for (int value = 10; value < 20; ++value) {
      EXPECT_TRUE(queue.push(Interrupted{value}));
      EXPECT_EQ(next(), value);
    }
  };
  Interrupted::during_copy = pass_others_through;
  EXPECT_TRUE(queue.push(Interrupted{1}));
  Interrupted::during_copy = pass_others_through;
  EXPECT_EQ(next(), 1);
}

TEST(Queue, ThrowLosesNoPlace) {
  Queue<Interrupted> queue{1};
  Interrupted::during_copy = [] { throw std::bad_alloc{}; };
  EXPECT_THROW(std::ignore = queue.push(Interrupted{1}), std::bad_alloc);
  EXPECT_FALSE(queue.pop());
  EXPECT_TRUE(queue.push(Interrupted{2}));
  Interrupted popped;
  EXPECT_TRUE(queue.pop(popped));
  EXPECT_EQ(popped.value, 2);
  EXPECT_FALSE(queue.pop(popped));
}

TEST(Queue, UnderStressNoValueIsTornLostRepeatedOrReordered) {
  constexpr std::uint64_t kProducers = 3;
  constexpr std::uint64_t kEach = 30'000;
  Queue<Message> queue{7};
  std::vector<std::atomic<int>> received(kProducers * kEach);
  std::atomic<std::uint64_t> producing = kProducers;
  std::atomic<int> faults = 0;
  const auto produce = [&](std::uint64_t id) {
    for (std::uint64_t number = 1; number <= kEach; ++number) {
      while (!queue.push(Message::from(id, number))) std::this_thread::yield();
    }
    --producing;
  };
  const auto consume = [&] {
    std::array<std::uint64_t, kProducers> last{};
    for (bool more = true; more; std::this_thread::yield()) {
      more = producing > 0;
      while (const auto seen = queue.pop()) {
        if (!seen->is_whole() || seen->number() <= std::exchange(last.at(seen->sender()), seen->number()))
          ++faults;
        ++received.at(seen->sender() * kEach + seen->number() - 1);
      }
    }
  };
  on_threads(2 * kProducers, [&](std::uint64_t id) { id < kProducers ? produce(id) : consume(); });
  EXPECT_EQ(faults, 0);
  EXPECT_TRUE(std::ranges::all_of(received, [](const std::atomic<int>& count) { return count == 1; }));
}

}  // namespace
}  // namespace takt::test
