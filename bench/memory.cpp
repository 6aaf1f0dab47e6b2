// Resident memory of a program with ten tasks, all of it locked, over half a minute.

#include <thread>

#include "bench.hpp"
#include "linux/file.hpp"

namespace bench {
namespace {

std::string status_mb(const std::string& field) {
  const std::string status = takt::read_text("/proc/self/status");
  return fmt::format("{:.2f} MB", std::stod(status.substr(status.find(field) + field.size())) * 1024 / 1e6);
}

void watch() {
  takt::TaskSet set;
  for (int i = 0; i < 10; ++i)
    set.tasks.push_back({.name = std::to_string(i), .period = (i + 2) * 1ms, .wcet = 50us});
  takt::Executor executor{set};
  takt::bind_stand_ins(executor);
  executor.start();
  const auto start = Clock::now();
  takt::Table table{1, {{"after", "resident"}}};
  for (const Duration time : {1s, 10s, 20s, 30s}) {
    std::this_thread::sleep_until(start + time);
    table.rows.push_back({show(time), status_mb("VmRSS:")});
  }
  executor.stop();
  std::cout << table << "goal: under 48 MB, and flat\n";
}

}  // namespace
}  // namespace bench

int main() { return bench::guarded(bench::watch); }
