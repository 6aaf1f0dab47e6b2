#include <takt/takt.hpp>

int main() {
  using namespace std::chrono_literals;
  takt::Executor executor{takt::parse(
      "platform: {scheduler: none}\ntasks: [{name: control, rate: 1kHz, wcet: 1us, deadline: 1min}]")};
  executor.on("control", [] {});
  const takt::Report report = executor.run_for(10ms);
  std::cout << report;
  return report.tasks.at(0).completed == 10 ? 0 : 1;
}
