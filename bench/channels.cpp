// Latest and Queue against a priority-inheriting mutex around the same data, and Queue against
// Boost.Lockfree's queue, which also serves several producers and consumers.

#include <boost/circular_buffer.hpp>
#include <boost/lockfree/queue.hpp>

#include <mutex>
#include <thread>

#include "bench.hpp"
#include "inheriting_mutex.hpp"
#include "linux/file.hpp"
#include "linux/scheduling.hpp"

namespace bench {
namespace {

constexpr std::size_t kCapacity = 256;
constexpr int kMessages = 100'000;

// Each contestant has `put` and `get`, which say whether a value moved.

template <class T>
struct TaktLatest {
  takt::Latest<T> channel;
  bool put(const T& value) { return channel.write(value); }
  bool get(T& value) {
    new (&value) T{channel.read()};  // As `const T value = channel.read()` does, with no second copy.
    return true;
  }
};

template <class T>
struct LockedLatest {
  InheritingMutex mutex;
  T newest{};
  takt::TimePoint written;
  bool put(const T& value) {
    const takt::TimePoint now = Clock::now();
    const std::scoped_lock guard{mutex};
    newest = value;
    written = now;
    return true;
  }
  bool get(T& value) {
    const std::scoped_lock guard{mutex};
    value = newest;
    return true;
  }
};

template <class T>
struct TaktQueue {
  takt::Queue<T> channel{kCapacity};
  bool put(const T& value) { return channel.push(value); }
  bool get(T& value) { return channel.pop(value); }
};

template <class T>
struct LockedQueue {
  InheritingMutex mutex;
  boost::circular_buffer<T> ring{kCapacity};
  bool put(const T& value) {
    const std::scoped_lock guard{mutex};
    if (ring.full()) return false;
    ring.push_back(value);
    return true;
  }
  bool get(T& value) {
    const std::scoped_lock guard{mutex};
    if (ring.empty()) return false;
    value = ring.front();
    ring.pop_front();
    return true;
  }
};

template <class T>
struct BoostQueue {
  boost::lockfree::queue<T, boost::lockfree::capacity<kCapacity>> channel;
  bool put(const T& value) { return channel.push(value); }
  bool get(T& value) { return channel.pop(value); }
};

/// For one value to be put and got: by one thread, or by two on different cores at once.
template <template <class> class Channel, std::size_t Bytes>
Duration time_per_value(bool across_cores) {
  using Value = std::array<char, Bytes>;
  const auto channel = std::make_unique<Channel<Value>>();
  const std::vector<int> cores = takt::affinity();
  const auto work = [&](std::size_t core, bool puts, bool gets) {
    std::ignore = takt::set_affinity({&cores.at(core), 1});
    Value value{};
    for (int count = 0; count < kMessages; ++count) {
      while (puts && !channel->put(value)) {
      }
      while (gets && !channel->get(value)) {
      }
      asm volatile("" : : "r"(value.data()) : "memory");
    }
  };
  const auto start = Clock::now();
  {
    const std::jthread first{work, 0, true, !across_cores};
    const std::jthread second = across_cores ? std::jthread{work, 1, false, true} : std::jthread{};
  }
  return (Clock::now() - start) / kMessages;
}

template <std::size_t Bytes>
void add_rows(takt::Table& table) {
  for (const bool across_cores : {true, false}) {
    std::array<std::vector<Duration>, 5> times;
    for (int round = 0; round < 5; ++round) {
      times[0].push_back(time_per_value<TaktLatest, Bytes>(across_cores));
      times[1].push_back(time_per_value<LockedLatest, Bytes>(across_cores));
      times[2].push_back(time_per_value<TaktQueue, Bytes>(across_cores));
      times[3].push_back(time_per_value<LockedQueue, Bytes>(across_cores));
      times[4].push_back(time_per_value<BoostQueue, Bytes>(across_cores));
    }
    const auto median = [&](std::size_t i) { return quantile(times.at(i), 0.5); };
    const auto peer = [&](std::size_t i, std::size_t own) {
      return fmt::format("{} ({:.1f}x)", show(median(i)), ratio(median(i), median(own)));
    };
    table.rows.push_back({fmt::format("{} B, {}", Bytes, across_cores ? "two cores" : "one thread"),
                          show(median(0)), peer(1, 0), show(median(2)), peer(3, 2), peer(4, 2)});
  }
}

}  // namespace
}  // namespace bench

int main() {
  return bench::guarded([] {
    takt::Table table{1, {{"", "Latest", "PI mutex", "Queue", "PI mutex", "Boost.Lockfree"}}};
    bench::add_rows<64>(table);
    bench::add_rows<4096>(table);
    std::cout << table << "goals: 2x a PI mutex, and 1x Boost.Lockfree\n";
  });
}
