#pragma once

#include <takt/latest.hpp>
#include <takt/recorder.hpp>
#include <takt/server.hpp>

// After takt's header, which gives Boost 1.74 what it lacks.
#include <boost/asio/awaitable.hpp>
#include <boost/asio/ip/udp.hpp>

#include "plant.hpp"

namespace servo {

/// The operator's side, on loopback. A datagram with a number sets the target, and its sender then gets the
/// telemetry. All of it runs on one server, so it needs no lock.
class Link {
 public:
  /// Port 0 takes any that is free.
  Link(takt::Server& server, takt::Recorder& recorder, std::uint16_t port);

  [[nodiscard]] std::uint16_t port() const { return socket_.local_endpoint().port(); }

  /// These two are safe in a task.
  [[nodiscard]] double target() const { return target_.read(); }
  void publish(const State& state);

 private:
  boost::asio::awaitable<void> listen();

  takt::Server& server_;
  takt::Recorder& recorder_;
  boost::asio::ip::udp::socket socket_;
  std::optional<boost::asio::ip::udp::endpoint> operator_;
  takt::Latest<double> target_;
};

}  // namespace servo
