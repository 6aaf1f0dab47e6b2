// Round trips of a TCP echo server on loopback for each CPU second of its thread: inside a takt::Server under
// SCHED_DEADLINE with a core to itself, against a plain io_context on the same core.

#include <thread>

#include <takt/server.hpp>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "host/claim.hpp"
#include "soft.hpp"

namespace bench {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

asio::awaitable<void> echo(tcp::socket peer) {
  for (std::array<char, 1024> data{};;) {
    const std::size_t size = co_await peer.async_read_some(asio::buffer(data), asio::use_awaitable);
    co_await asio::async_write(peer, asio::buffer(data, size), asio::use_awaitable);
  }
}

/// Connects the clients before the server runs.
class Clients {
 public:
  Clients(asio::io_context& server, int count) {
    tcp::acceptor acceptor{server, {asio::ip::address_v4::loopback(), 0}};
    while (std::ssize(sockets_) < count) {
      sockets_.emplace_back(io_).connect(acceptor.local_endpoint());
      asio::co_spawn(server, echo(acceptor.accept()), asio::detached);
    }
  }

  /// Returns the number of round trips.
  double talk() {
    const Pinned here{first_core()};
    std::array<char, 64> data{};
    double trips = 0;
    for (const auto end = Clock::now() + 400ms; Clock::now() < end;
         trips += static_cast<double>(sockets_.size())) {
      for (tcp::socket& socket : sockets_) asio::write(socket, asio::buffer(data));
      for (tcp::socket& socket : sockets_) asio::read(socket, asio::buffer(data));
    }
    return trips;
  }

 private:
  asio::io_context io_;
  std::vector<tcp::socket> sockets_;
};

double in_server(int count) {
  takt::Executor executor{lone_server(takt::Scheduler::deadline)};
  takt::Server server{executor, "soft"};
  Clients clients{server.context(), count};
  executor.start();
  std::this_thread::sleep_for(50ms);
  const double trips = clients.talk();
  return trips / ratio(executor.stop().servers[0].cpu, 1s);
}

double plain(int count, bool reserved) {
  const takt::Plan plan = takt::analyze(lone_server(takt::Scheduler::deadline));
  const auto claim = reserved ? std::make_unique<takt::Claim>(plan) : nullptr;
  asio::io_context io{1};
  Clients clients{io, count};
  Duration cpu{};
  std::jthread runner{[&] {
    if (reserved) {
      takt::require(claim->enter(last_core()), "enter the core");
      takt::require(takt::set_deadline(plan.lanes.front().reservation), "reserve");
    } else {
      takt::require(takt::set_affinity({&all_cores().back(), 1}), "enter the core");
    }
    io.run();
    cpu = takt::cpu_time();
  }};
  const double trips = clients.talk();
  io.stop();
  runner.join();
  return trips / ratio(cpu, 1s);
}

}  // namespace
}  // namespace bench

int main() {
  using namespace bench;
  return guarded([] {
    takt::Table table{
        1, {{"clients", "in a server", "of a plain io_context", "of one with the same reservation"}}};
    for (const int count : {1, 32}) {
      std::array<std::vector<double>, 3> rounds;
      for (int round = 0; round < 15; ++round) {
        rounds[0].push_back(in_server(count));
        rounds[1].push_back(100 * rounds[0].back() / plain(count, false));
        rounds[2].push_back(100 * rounds[0].back() / plain(count, true));
      }
      table.rows.push_back({std::to_string(count), fmt::format("{:.0f}", quantile(rounds[0], 0.5)),
                            fmt::format("{:.0f}%", quantile(rounds[1], 0.5)),
                            fmt::format("{:.0f}%", quantile(rounds[2], 0.5))});
    }
    std::cout << table << "goal: 90%\n";
  });
}
