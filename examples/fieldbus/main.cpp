// usage: fieldbus examples/fieldbus/fieldbus.yaml [FAULTY_CYCLE]. It runs until Ctrl-C, or until that cycle
// throws.

#include <csignal>

#include <takt/takt.hpp>

#include "controller.hpp"

namespace {

takt::Executor* running = nullptr;

void print(const fieldbus::SimulatedBus::Log& log) {
  std::cout << "\nspeed " << log.speed << "\ngreatest torque " << log.greatest_torque << "\nlast torque "
            << log.last_torque << "\nworst offset from the bus's cycle " << takt::to_string(log.worst_offset)
            << '\n';
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 2) throw std::invalid_argument{"usage: fieldbus TASK_FILE [FAULTY_CYCLE]"};
  fieldbus::SimulatedBus bus;
  fieldbus::Controller controller{bus};
  if (argc > 2) controller.faulty_cycle = std::stoull(argv[2]);
  takt::Executor executor{takt::load(argv[1])};
  controller.bind(executor);

  running = &executor;
  std::signal(SIGINT, [](int) { running->request_stop(); });
  int status = 0;
  try {
    executor.run();
  } catch (const takt::Error& error) {
    std::cerr << error.what() << '\n';
    status = 1;
  }
  std::signal(SIGINT, SIG_DFL);
  std::cout << executor.report();
  print(bus.log());
  return status;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
