#include <netinet/in.h>
#include <sys/socket.h>

#include <csignal>

#include "linux/file.hpp"
#include "support/common.hpp"
#include "support/process.hpp"

namespace takt::test {
namespace {

TEST(Servo, FollowsACommandOverUdpAndRecordsIt) {
  const std::string file = source_path("examples/servo/servo.yaml");
  EXPECT_EQ(analyze(load(file)).scheduler, Scheduler::deadline);
  const Scratch scratch;
  Process servo{{TAKT_EXAMPLES "/servo",
                 scratch.write("servo.yaml", contents(file) + "platform: {scheduler: none}\n"),
                 scratch.path("run.mcap"), "0"}};
  ASSERT_TRUE(eventually([&] { return servo.errors_so_far().ends_with('\n'); }));
  const std::string greeting = servo.errors_so_far();
  const auto port = static_cast<std::uint16_t>(std::stoi(greeting.substr(greeting.rfind(' '))));

  const Descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0)};
  const sockaddr_in address{AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}, {}};
  if (socket.get() < 0) FAIL() << "no socket";
  ASSERT_EQ(::connect(socket.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  for (const std::string_view command : {"nan", "1.5\n"})
    ::send(socket.get(), command.data(), command.size(), 0);
  EXPECT_TRUE(eventually([&] {
    std::array<char, 64> line{};
    return ::recv(socket.get(), line.data(), line.size() - 1, 0) > 0 &&
           std::abs(std::stod(line.data()) - 1.5) < 0.01;
  }));

  const Outcome outcome = servo.stop(SIGINT);
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.out, HasSubstr("dropped 0"));
  EXPECT_THAT(outcome.err, HasSubstr("warning: not a number: nan\nnew target 1.5\n"));
  EXPECT_THAT(contents(scratch.path("run.mcap")), HasSubstr(R"({"target":1.5,"position":1.4)"));
}

}  // namespace
}  // namespace takt::test
