#include <takt/server.hpp>

// After takt's header, which gives Boost 1.74 what it lacks.
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "servers/soft.hpp"
#include "support/kernel_view.hpp"

namespace takt::test {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;

asio::awaitable<void> answer_slowly(tcp::acceptor& acceptor, std::atomic<pid_t>& thread) {
  tcp::socket peer = co_await acceptor.async_accept(asio::use_awaitable);
  std::array<char, 4> text{};
  co_await asio::async_read(peer, asio::buffer(text), asio::use_awaitable);
  asio::steady_timer timer{peer.get_executor(), 1ms};
  co_await timer.async_wait(asio::use_awaitable);
  thread = ::gettid();
  co_await asio::async_write(peer, asio::buffer(text), asio::use_awaitable);
}

TEST(Asio, SocketsTimersStrandsAndCoroutinesRunOnTheLaneDespiteAFloodOfJobs) {
  Executor executor{with_server()};
  Server server{executor, "soft"};
  tcp::acceptor acceptor{server.get_executor(), {asio::ip::address_v4::loopback(), 0}};
  const tcp::endpoint address = acceptor.local_endpoint();
  std::atomic<pid_t> thread = 0;
  asio::co_spawn(asio::make_strand(server.get_executor()), answer_slowly(acceptor, thread), asio::detached);
  const std::function<void()> flood = [&] { server.post([&] { flood(); }); };
  flood();
  executor.start();

  asio::io_context own;
  tcp::socket client{own};
  client.connect(address);
  asio::write(client, asio::buffer("ping", 4));
  std::string answer(4, ' ');
  asio::read(client, asio::buffer(answer));
  EXPECT_EQ(answer, "ping");
  EXPECT_EQ(thread, named_threads().at("soft"));
  EXPECT_GT(executor.stop().servers[0].completed, 0);
}

TEST(Asio, JobsRunDespiteAFloodOfHandlersOrAStoppedContext) {
  Executor executor{with_server()};
  Server server{executor, "soft"};
  std::atomic<int> handlers = 0;
  const std::function<void()> flood = [&] {
    if (++handlers == 10) server.context().stop();
    asio::post(server.get_executor(), [&] { flood(); });
  };
  flood();
  executor.start();
  EXPECT_TRUE(eventually([&] { return handlers > 100; }));
  server.post([] {});
  EXPECT_TRUE(eventually([&] { return executor.report().servers[0].completed == 1; }));
  executor.stop();
}

}  // namespace
}  // namespace takt::test
