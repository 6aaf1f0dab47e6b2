#include <fmt/format.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <cmath>

#include <takt/profile.hpp>

#include "govern/pen.hpp"
#include "linux/scheduling.hpp"
#include "measure/specimen.hpp"
#include "user_command.hpp"

namespace takt::colocation {
namespace {

/// Runs a second. With a limit on memory, zero if it fails or takes ten times `usual`.
double speed_with(const ProfileOptions& options, std::vector<int> cores, std::uint64_t count,
                  std::optional<std::uint64_t> memory = {}, double usual = 0) {
  Specimen run{make_user_command(options.command, options.user)};
  std::optional<Pen> pen;
  // At idle priority, other work would slow only the runs with a memory limit, and the limit would be blamed.
  if (memory) pen.emplace(run.child.id(), memory, /*is_idle=*/false);
  cores.resize(count);
  require(set_affinity(cores, run.child.id()), "choose the command's cores");
  const TimePoint start = Clock::now();
  run.child.release();
  const std::optional<int> status =
      run.child.wait_for(memory ? Duration{std::llround(1e10 / usual)} : kLongestDuration);
  const std::chrono::duration<double> time = Clock::now() - start;
  if (status == 0) return 1 / time.count();
  if (!memory) throw Error{Error::Kind::input, run.errors.describe(options.command[0], status.value_or(-1))};
  run.child.send(SIGKILL);
  return 0;
}

}  // namespace

/// As in Synergy (Mohan and others, OSDI 2022), each resource is varied while the other is plentiful, and
/// bisection spends the runs where the speed changes.
Profile measure_scaling(const ProfileOptions& options) {
  constexpr double kAsFast = 0.9;
  constexpr int kMemoryRuns = 5;
  const std::vector<int> cores = affinity();
  const double most_runs = 3 + std::ceil(std::log2(cores.size())) + kMemoryRuns;
  int runs = 0;
  const auto tell = [&](const std::string& what) {
    if (options.on_progress) options.on_progress(runs++ / most_runs, what);
  };
  Profile result{this_hardware(), options.command};
  auto& [by_cores, by_memory] = result.scaling;
  const auto try_cores = [&, &points = by_cores](std::uint64_t count) {
    tell(fmt::format("{} of {} cores", count, cores.size()));
    return points.emplace_back(count, speed_with(options, cores, count)).second;
  };
  try_cores(cores.size());  // This one fills the page cache.
  by_cores.clear();
  const double full = try_cores(cores.size());
  for (std::uint64_t slow = 0, fast = cores.size(); slow + 1 < fast;) {
    const std::uint64_t count = slow == 0 ? 1 : (slow + fast) / 2;
    (try_cores(count) >= kAsFast * full ? fast : slow) = count;
  }

  struct sysinfo machine{};
  ::sysinfo(&machine);
  double slow = 8 << 20;
  double fast = static_cast<double>(machine.totalram) * machine.mem_unit;
  by_memory.emplace_back(fast, full);
  for (int run = 0; run < kMemoryRuns; ++run) {
    const std::uint64_t mebibytes = static_cast<std::uint64_t>(std::sqrt(slow * fast)) >> 20;
    tell(fmt::format("{} MiB", mebibytes));
    const double speed = speed_with(options, cores, cores.size(), mebibytes << 20, full);
    by_memory.emplace_back(mebibytes << 20, speed);
    (speed >= kAsFast * full ? fast : slow) = static_cast<double>(mebibytes << 20);
  }

  // More is never slower, and a difference within the noise is none.
  for (auto* points : {&by_cores, &by_memory}) {
    std::ranges::sort(*points);
    double best = 0;
    for (auto& [amount, speed] : *points)
      speed = best = std::max(best, speed >= kAsFast * full ? 1 : speed / full);
  }
  return result;
}

}  // namespace takt::colocation
