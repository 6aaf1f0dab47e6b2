// A whole robot. It leaves a recording and a trace in a new FOLDER, and explains the miss that is planted in
// its first second. usage: robot examples/robot/robot.yaml FOLDER [TIME]. To watch its telemetry, run `nc -ul
// 127.0.0.1 9871`.

#include <takt/server.hpp>
// Asio's headers come after that one.
#include <csignal>

#include <takt/colocate.hpp>
#include <takt/gpu.hpp>
#include <takt/recorder.hpp>
#include <takt/takt.hpp>
#include <takt/trace.hpp>
#include <takt/trace_session.hpp>

#include <boost/asio/ip/udp.hpp>

#include "world.hpp"

namespace {

using namespace std::chrono_literals;
using boost::asio::ip::udp;

std::atomic<takt::Executor*> running{nullptr};

void find_gpu(takt::Executor& executor, std::optional<takt::Gpu>& gpu) try {
  gpu.emplace(executor);
} catch (const takt::Error& error) {
  std::cerr << error.what() << "; perception uses a simulated GPU\n";
  gpu.emplace(executor, takt::GpuOptions{"simulated"});
}

void run_batch_work(const std::stop_token& stop) try {
  std::cerr << "batch work: "
            << takt::colocation::colocate({.command = {"sha256sum", "/dev/zero"}, .stop = stop});
} catch (const takt::Error& error) {
  std::cerr << "no batch work: " << error.what() << '\n';
}

void dawdle() {
  const takt::Span span{"planted"};
  for (const takt::TimePoint end = takt::Clock::now() + 3ms; takt::Clock::now() < end;) {
  }
}

}  // namespace

int main(int count, char** words) try {
  if (count < 3) throw std::invalid_argument{"usage: robot TASK_FILE FOLDER [TIME]"};
  const std::filesystem::path folder = words[2];
  const takt::Duration length = takt::parse_duration(count > 3 ? words[3] : "3s");
  std::filesystem::create_directories(folder);

  robot::World world;
  takt::Latest<double> sighting;
  double estimate = 0;  // Behind the lock.
  std::atomic<double> heading{1};
  takt::Executor executor{takt::load(words[1])};
  takt::Mutex& state = executor.mutex("state");
  std::optional<takt::Gpu> gpu;
  find_gpu(executor, gpu);
  takt::Server telemetry{executor, "telemetry"};
  takt::Server logging{executor, "logging"};
  takt::Recorder recorder{logging, folder / "run.mcap"};
  const auto motion = recorder.series("motion", "position", "speed");
  udp::socket socket{telemetry.context(), {boost::asio::ip::address_v4::loopback(), 0}};
  socket.non_blocking(true);

  executor.on("perceive", [&] {
    if (gpu) gpu->occupy(4ms);
    sighting.write(world.position());
  });
  executor.on("estimate", [&] {
    const double seen = sighting.read();
    const std::scoped_lock guard{state};
    estimate += 0.2 * (seen - estimate);
  });
  executor.on("control", [&](takt::Job& job) {
    std::unique_lock lock{state};
    const double position = estimate;
    lock.unlock();
    const double speed = heading * (4 - 2 * heading * position);
    world.drive(speed);
    recorder.write(motion, {position, speed}, job.release);
    if (job.index == 300) dawdle();
    if (job.index % 50 != 0) return;
    telemetry.post([&socket, position] {
      boost::system::error_code nobody_listens;
      socket.send_to(boost::asio::buffer(fmt::format("{:.3f}\n", position)),
                     {boost::asio::ip::address_v4::loopback(), 9871}, 0, nobody_listens);
    });
  });
  executor.release_on("bumper", world.bumper());
  executor.on("bumper", [&] {
    std::array<char, 64> hits{};
    recorder.log("{} bumps at {:.2f}", ::read(world.bumper(), hits.data(), hits.size()), world.position());
    heading = world.position() > 0 ? -1 : 1;
  });

  // Of a long run, only the seconds before each miss are kept.
  takt::TraceSession trace{executor, folder / "trace", {.flight_recorder = length > 10s}};
  running = &executor;
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, [](int) { running.load()->request_stop(); });
  executor.start(length);
  std::jthread batch{run_batch_work};
  std::cout << executor.wait() << '\n';
  for (const int signal : {SIGINT, SIGTERM}) std::signal(signal, SIG_DFL);
  batch = {};
  trace.finish();
  if (length <= 10s || trace.saves() > 0) std::cout << takt::read_trace(folder / "trace");
  return recorder.close().error ? 1 : 0;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
