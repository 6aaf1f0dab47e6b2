// usage: servo examples/servo/servo.yaml run.mcap [PORT]. It runs until Ctrl-C. To set a target and watch the
// position and speed, run `nc -u 127.0.0.1 9870` and type a number.

#include <csignal>

#include <takt/takt.hpp>

#include "link.hpp"

namespace {

takt::Executor* running = nullptr;

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 3) throw std::invalid_argument{"usage: servo TASK_FILE RECORDING [PORT]"};
  takt::Executor executor{takt::load(argv[1])};
  takt::Server network{executor, "network"};
  takt::Server logging{executor, "logging"};
  takt::Recorder recorder{logging, argv[2], {.echo = true}};
  const auto trace = recorder.series("servo", "target", "position", "speed", "torque");
  servo::Link link{network, recorder, static_cast<std::uint16_t>(argc > 3 ? std::stoul(argv[3]) : 9870)};
  servo::Plant plant;

  executor.on("control", [&](takt::Job& job) {
    const servo::State state = plant.sense();
    const double target = link.target();
    const double torque = servo::torque_for(state, target);
    plant.drive(torque, 0.001);
    recorder.write(trace, {target, state.position, state.speed, torque}, job.release);
    if (job.index % 20 == 0) link.publish(state);
  });

  running = &executor;
  std::signal(SIGINT, [](int) { running->request_stop(); });
  recorder.log("listening on port {}", link.port());
  std::cout << executor.run();
  std::signal(SIGINT, SIG_DFL);
  const auto [written, dropped, error] = recorder.close();
  std::cout << "\nrecorded " << written << ", dropped " << dropped << '\n';
  return error ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
