#include <takt/colocate.hpp>
#include <takt/profile.hpp>

#include "guest/cgroup_v1.hpp"
#include "guest/work.hpp"
#include "support/batch.hpp"

namespace takt::test {
namespace {

class Governed : public testing::TestWithParam<int> {
 protected:
  void SetUp() override {
    if (GetParam() == 1) switch_to_cgroup_v1();
  }

  /// The emulator has no caches, so the task slows itself: by `sensitivity` times the batch work's CPU time
  /// in recent periods. Returns its misses, and the share of the machine that the work got once it had
  /// settled.
  static std::pair<std::uint64_t, double> run_beside(bool is_governed, double sensitivity) {
    Executor executor{set_of({periodic("control", 3ms, 10ms, 4ms)}, Scheduler::deadline)};
    std::atomic<pid_t> neighbour{0};
    executor.on("control", [&, last = 0ns, recent = 0ns]() mutable {
      const Duration cpu = neighbour > 0 ? Spinners::cpu_of(neighbour) : 0ns;
      recent += (last > 0ns ? cpu - last - recent : 0ns) / 3;
      last = cpu;
      compute(2ms + std::chrono::duration_cast<Duration>(recent * sensitivity));
    });
    executor.start();
    const Spinners spinners{1};
    std::optional<Process> free;
    if (!is_governed) free.emplace(spinners.command());
    const std::jthread governor{[&](const std::stop_token& stop) {
      if (is_governed) colocation::colocate({.command = spinners.command(), .stop = stop});
    }};
    neighbour = spinners.processes().at(0);
    std::this_thread::sleep_for(is_governed ? 1s : 0s);
    const Duration before = Spinners::cpu_of(neighbour);
    std::this_thread::sleep_for(1s);
    const double share = std::chrono::duration<double>(Spinners::cpu_of(neighbour) - before).count();
    return {executor.stop().tasks[0].missed, share};
  }
};

TEST_P(Governed, HarmlessWorkGetsAllThatTheTasksLeave) {
  const auto [misses, share] = run_beside(true, 0);
  EXPECT_EQ(misses, 0);
  EXPECT_GT(share, 0.95 * 0.8);
}

TEST_P(Governed, HarmfulWorkIsHeldBackBeforeAnyMiss) {
  EXPECT_GT(run_beside(false, 0.5).first, 10);
  // At a share of 0.4 the task would reach its deadline.
  const auto [misses, share] = run_beside(true, 0.5);
  EXPECT_EQ(misses, 0);
  EXPECT_THAT(share, AllOf(testing::Gt(0.15), testing::Lt(0.4)));
}

// The reporter counts the runnable threads of the whole machine, so this needs one with no other load.
TEST(CgroupV2Pressure, ReporterSeesBusyCores) {
  const auto get_cpu_pressure = [](const colocation::Profile& profile) {
    return profile.pressure ? (*profile.pressure)[static_cast<std::size_t>(colocation::Resource::cpu)].value
                            : -1;
  };
  const colocation::Profile busy =
      colocation::measure_pressure({.command = {"sh", "-c", "while :; do :; done"}, .duration = 1ms});
  EXPECT_GT(get_cpu_pressure(busy), 0.9);
  EXPECT_THAT(busy.notes, IsEmpty());
  EXPECT_EQ(get_cpu_pressure(colocation::measure_pressure({.command = {"sleep", "100"}, .duration = 1ms})),
            0);
}

INSTANTIATE_TEST_SUITE_P(CgroupV2, Governed, testing::Values(2));
INSTANTIATE_TEST_SUITE_P(CgroupV1, Governed, testing::Values(1));

}  // namespace
}  // namespace takt::test
