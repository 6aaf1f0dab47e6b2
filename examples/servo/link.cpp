#include "link.hpp"

#include <charconv>
#include <cmath>

#include <boost/asio/co_spawn.hpp>
#include <boost/asio/use_awaitable.hpp>

namespace servo {

namespace asio = boost::asio;
using asio::ip::udp;

Link::Link(takt::Server& server, takt::Recorder& recorder, std::uint16_t port)
    : server_{server},
      recorder_{recorder},
      socket_{server.get_executor(), {asio::ip::address_v4::loopback(), port}} {
  socket_.non_blocking(true);
  // What a handler throws stops the run, as a task's exception does.
  asio::co_spawn(server.get_executor(), listen(), [](const std::exception_ptr& error) {
    if (error) std::rethrow_exception(error);
  });
}

asio::awaitable<void> Link::listen() {
  std::array<char, 64> text{};
  for (udp::endpoint sender;;) {
    const std::size_t size =
        co_await socket_.async_receive_from(asio::buffer(text), sender, asio::use_awaitable);
    double target = std::numeric_limits<double>::quiet_NaN();
    std::from_chars(text.data(), text.data() + size, target);
    if (std::isfinite(target)) {
      target_.write(target);
      operator_ = sender;
      recorder_.log("new target {}", target);
    } else {
      recorder_.log(takt::Recorder::Level::warning, "not a number: {}", std::string_view{text.data(), size});
    }
  }
}

void Link::publish(const State& state) {
  server_.post([this, state] {
    const std::string line = fmt::format("{:.4f} {:.4f}\n", state.position, state.speed);
    boost::system::error_code lost;  // The next one is as good.
    if (operator_) std::ignore = socket_.send_to(asio::buffer(line), *operator_, 0, lost);
  });
}

}  // namespace servo
