// usage: pathfinder examples/pathfinder/pathfinder.yaml
//
// The weather task takes a lock, the urgent bus task waits for it, and the radio, which takes no lock at all,
// preempts the holder. On Mars a watchdog then reset the lander.

#include <ctime>

#include <takt/takt.hpp>

namespace {

using namespace std::chrono_literals;

void compute(takt::Duration length) {
  const auto used = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return time.tv_sec * 1s + time.tv_nsec * 1ns;
  };
  for (const takt::Duration end = used() + length; used() < end;) {
    for (int count = 0; count < 5000; ++count) asm volatile("nop");
  }
}

template <class Mutex>
void fly(const char* title, takt::Executor& executor, Mutex& pipe) {
  executor.on("bus", [&] {
    const std::scoped_lock guard{pipe};
    compute(500us);
  });
  executor.on("radio", [] { compute(60ms); });
  executor.on("weather", [&] {
    const std::scoped_lock guard{pipe};
    compute(8ms);
  });
  const takt::TaskReport bus = executor.run_for(1s).tasks[0];
  std::cout << title << "bus missed " << bus.missed << " of " << bus.released << " deadlines, and took up to "
            << takt::to_short_string(bus.response.max) << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument{"usage: pathfinder TASK_FILE"};
  const takt::TaskSet tasks = takt::load(argv[1]);
  std::mutex plain;
  takt::Executor first{tasks};
  fly("std::mutex:  ", first, plain);
  takt::Executor second{tasks};
  fly("takt::Mutex: ", second, second.mutex("pipe"));
  return 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
