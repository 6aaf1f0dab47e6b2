#include <fmt/format.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <map>

#include <takt/status.hpp>

#include "linux/local_socket.hpp"
#include "linux/procfs.hpp"
#include "observe/board.hpp"
#include "observe/board_reader.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

void add_rates(ExecutorStatus& now, const ExecutorStatus& before) {
  const bool follows = before.tasks.size() == now.tasks.size() && before.servers.size() == now.servers.size();
  const double time = std::max(in_seconds(now.duration - (follows ? before.duration : 0ns)), 1e-9);
  for (std::size_t i = 0; i < now.tasks.size(); ++i)
    now.tasks[i].rate = static_cast<double>(now.tasks[i].counts.completed -
                                            (follows ? before.tasks[i].counts.completed : 0)) /
                        time;
  for (std::size_t i = 0; i < now.servers.size(); ++i) {
    ServerStatus& server = now.servers[i];
    const ServerReport then = follows ? before.servers[i].counts : ServerReport{};
    server.rate = static_cast<double>(server.counts.completed - then.completed) / time;
    server.budget_use = in_seconds(server.counts.cpu - then.cpu) / time * in_seconds(server.period) /
                        in_seconds(server.budget);
  }
}

}  // namespace

struct Top::State {
  struct Connection {
    Descriptor socket{};
    Descriptor memory{};
    ExecutorStatus last{};
    bool is_new = true;
  };

  std::map<std::string, Connection> connections;
  bool is_attentive = false;
  TimePoint next_search;

  void connect() {
    std::erase_if(connections, [](const auto& entry) { return has_hung_up(entry.second.socket); });
    if (is_attentive && Clock::now() < next_search) return;
    next_search = Clock::now() + 50ms;
    const std::string mark = fmt::format(" @{}", board::kSocketPrefix);
    for (const std::string& line : split(read_text("/proc/net/unix"), '\n')) {
      const std::size_t at = line.find(mark);
      const std::string name = at == std::string::npos ? "" : line.substr(at + 2);
      if (name.empty() || connections.contains(name)) continue;
      Descriptor socket = connect_to(name);
      const Peer peer = peer_of(socket);
      if (!socket || (peer.user != ::geteuid() && ::geteuid() != 0)) continue;
      if (is_attentive) ::send(socket.get(), "t", 1, MSG_NOSIGNAL);
      Connection& connection = connections[name];
      connection.socket = std::move(socket);
      connection.last = {peer.process, printable(read_text(fmt::format("/proc/{}/comm", peer.process))),
                         printable(name.substr(name.rfind('-') + 1))};
    }
  }
};

Top::Top(bool attentive) : state_{std::make_unique<State>()} { state_->is_attentive = attentive; }
Top::~Top() = default;

std::vector<ExecutorStatus> Top::sample() {
  state_->connect();
  std::vector<ExecutorStatus> all;
  const TimePoint limit = Clock::now() + 1s;
  for (auto& [name, connection] : state_->connections) {
    pollfd polled{connection.socket.get(), POLLIN, 0};
    if (std::exchange(connection.is_new, false) && !state_->is_attentive)
      ::poll(&polled, 1, static_cast<int>(std::max(limit - Clock::now(), 0ns) / 1ms));
    if (!connection.memory) connection.memory = receive_descriptor(connection.socket);
    ExecutorStatus& last = connection.last;
    for (int tries = 0; connection.memory && tries < 20; ++tries) {
      ExecutorStatus status{last.process, last.program, last.run};
      if (!read_board(connection.memory, status)) {
        ::poll(nullptr, 0, 1);
        continue;
      }
      if (status.duration > last.duration || last.duration == 0ns) {
        add_rates(status, last);
        last = std::move(status);
      }
      all.push_back(last);
      break;
    }
  }
  std::ranges::stable_sort(all, {}, &ExecutorStatus::process);
  return all;
}

}  // namespace takt
