#include <takt/takt.hpp>

int main() {
  using namespace std::chrono_literals;
  takt::Executor executor{takt::load("configs/samples/robot.yaml")};
  executor.on("control", [] { /* drive the motors */ });
  executor.on("estimate", [] { /* read the sensors */ });
  executor.on("plan", [] { /* choose a path */ });
  std::cout << executor.run_for(3s);
}
