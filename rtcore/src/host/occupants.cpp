#include "host/occupants.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"

namespace takt {

std::string describe_process(pid_t process) {
  return fmt::format("process {} ({})", process, status_of({process, process}).name);
}

std::vector<std::string> deadline_threads_on(const std::vector<int>& cores, bool partitioned) {
  std::vector<std::string> found;
  for (const ThreadId id : all_threads()) {
    const Reservation reserved = policy_of(id.thread).reservation;
    if (reserved.period == Duration::zero()) continue;
    const ThreadStatus status = status_of(id);
    const std::vector<int> allowed = affinity(id.thread);
    const auto core = std::ranges::find_if(cores, [&](int candidate) {
      // The kernel books a thread's bandwidth where it last ran.
      if (partitioned)
        return status.core == candidate || (allowed.size() == 1 && allowed.front() == candidate);
      return std::ranges::count(allowed, candidate) > 0;
    });
    if (core == cores.end()) continue;
    found.push_back(
        fmt::format("thread {} ({}) of {} holds {} of every {} under SCHED_DEADLINE and can run on core {}",
                    id.thread, status.name, describe_process(id.process), to_short_string(reserved.runtime),
                    to_short_string(reserved.period), *core));
  }
  return found;
}

}  // namespace takt
