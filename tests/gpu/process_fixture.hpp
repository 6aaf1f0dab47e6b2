#pragma once

#include "protocol/arbiter_connection.hpp"
#include "support/common.hpp"
#include "support/gpu_programs.hpp"

namespace takt::test {

/// Real processes on the fake driver. What depends on time is tested in the guest.
class GpuProcesses : public testing::Test, protected GpuPrograms {
 protected:
  [[nodiscard]] std::size_t count_clients() const { return status()["clients"].size(); }

  /// The requests and the used time of the client that joined last.
  [[nodiscard]] std::pair<std::uint64_t, Duration> account() const {
    gpu::ArbiterConnection connection{address(), {.needs_slot = 0}};
    EXPECT_EQ(connection.join().answer, gpu::ConnectResponse::kAccepted);
    std::this_thread::sleep_for(100ms);
    const gpu::ClientState& part = connection.get_mapping().get_client_state(
        static_cast<std::size_t>(
            std::bit_width(connection.get_mapping().get_arbiter_state().connected_mask.load()) - 1) %
        gpu::kMaxClientCount);
    return {part.requests.load(), Duration{part.used.load()}};
  }

  [[nodiscard]] bool makes_progress() const {
    const auto requests = [&] { return status()["clients"].back().value("requests", 0); };
    return eventually([&] { return count_clients() > 0; }) &&
           eventually([&, before = requests()] { return requests() > before + 20; });
  }

  [[nodiscard]] std::string task_file(const std::string& name, const std::string& budget) const {
    return scratch.write(name + ".yaml", fmt::format("platform: {{scheduler: none}}\ntasks: [{{name: {}, "
                                                     "period: 100ms, wcet: 1ms, gpu: {{budget: {}}}}}]",
                                                     name, budget));
  }
};

}  // namespace takt::test
