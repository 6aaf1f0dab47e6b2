#include <takt/gpu.hpp>
#include <takt/place.hpp>
#include <takt/profile.hpp>
#include <takt/recorder.hpp>
#include <takt/server.hpp>
#include <takt/takt.hpp>
#include <takt/top.hpp>

int main() {
  using namespace std::chrono_literals;
  takt::Executor executor{takt::parse("servers: [{name: logging, budget: 1ms, period: 10ms}]")};
  takt::Server logging{executor, "logging"};
  const takt::Gpu gpu{executor, {"simulated"}};
  const takt::Top top;
  takt::Recorder recorder{logging, "/dev/null"};
  logging.post([&] { recorder.log("served"); });
  executor.step(1ms);
  const takt::placement::Cluster cluster{{{"here", takt::colocation::this_hardware().cores}}, {{"job"}}};
  return recorder.close().written == 1 && place(cluster).jobs[0].host ? 0 : 1;
}
