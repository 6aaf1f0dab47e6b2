// A task that takes its input from Cyclone DDS, the middleware under ROS 2. DDS allocates and takes locks
// without inheritance, so no job calls it: its own thread writes a channel, and that releases the task.

#include <command.h>
#include <dds/dds.h>

#include <thread>

#include <takt/takt.hpp>

namespace {

using namespace std::chrono_literals;

constexpr dds_domainid_t kDomain = 42;
constexpr const char* kLoopbackOnly = R"(
  <General><Interfaces><NetworkInterface address="127.0.0.1"/></Interfaces><AllowMulticast>false</AllowMulticast></General>
  <Discovery><ParticipantIndex>auto</ParticipantIndex><Peers><Peer address="127.0.0.1"/></Peers></Discovery>)";

dds_entity_t checked(dds_entity_t entity) {
  return entity >= 0 ? entity : throw std::runtime_error{dds_strretcode(entity)};
}

void on_data(dds_entity_t reader, void* channel) {
  Command command{};
  void* sample = &command;
  for (dds_sample_info_t info{}; dds_take(reader, &sample, &info, 1, 1) > 0;) {
    if (info.valid_data) static_cast<takt::Latest<Command>*>(channel)->write(command);
  }
}

/// Deleting it ends DDS's threads.
struct Domain {
  Domain() = default;
  Domain(const Domain&) = delete;
  Domain& operator=(const Domain&) = delete;
  ~Domain() { dds_delete(entity); }

  dds_entity_t entity = checked(dds_create_domain(kDomain, kLoopbackOnly));
};

}  // namespace

int main() try {
  takt::Latest<Command> commands;
  takt::Executor executor{takt::parse(
      "tasks: [{name: drive, trigger: event, period: 10ms, jitter: 5ms, wcet: 200us, timeout: 500ms}]")};
  double speed = 0;
  executor.release_on("drive", commands);
  executor.on("drive", [&] { speed = commands.read().speed; });

  const Domain domain;
  const dds_entity_t participant = checked(dds_create_participant(kDomain, nullptr, nullptr));
  const dds_entity_t topic =
      checked(dds_create_topic(participant, &Command_desc, "command", nullptr, nullptr));
  const std::unique_ptr<dds_listener_t, void (*)(dds_listener_t*)> listener{dds_create_listener(&commands),
                                                                            dds_delete_listener};
  dds_lset_data_available(listener.get(), on_data);
  checked(dds_create_reader(participant, topic, nullptr, listener.get()));

  // In a robot, another node would publish.
  const dds_entity_t writer = checked(dds_create_writer(participant, topic, nullptr, nullptr));
  executor.start();
  for (int step = 1; step <= 50; ++step) {
    const Command command{0.1 * step};
    checked(dds_write(writer, &command));
    std::this_thread::sleep_for(step < 50 ? 10ms : 200ms);
  }
  std::cout << executor.stop() << "the last speed was " << speed << '\n';
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 2;
}
