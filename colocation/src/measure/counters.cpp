#include "measure/counters.hpp"

#include <linux/perf_event.h>
#include <sys/syscall.h>

namespace takt::colocation {
namespace {

Descriptor open_counter(pid_t thread, std::uint64_t event, int leader) {
  perf_event_attr attributes{};
  attributes.type = PERF_TYPE_HARDWARE;
  attributes.size = sizeof attributes;
  attributes.config = event;
  attributes.inherit = attributes.exclude_kernel = attributes.exclude_hv = 1;
  return Descriptor{static_cast<int>(
      ::syscall(SYS_perf_event_open, &attributes, thread, -1, leader, PERF_FLAG_FD_CLOEXEC))};
}

std::uint64_t count_in(const Descriptor& counter) {
  std::uint64_t count = 0;
  return counter && ::read(counter.get(), &count, sizeof count) == sizeof count ? count : 0;
}

}  // namespace

/// As a group they count at the same times, even where the kernel has to share the hardware.
Counters::Counters(pid_t thread)
    : cycles_{open_counter(thread, PERF_COUNT_HW_CPU_CYCLES, -1)},
      instructions_{open_counter(thread, PERF_COUNT_HW_INSTRUCTIONS, cycles_.get())} {}

double Counters::take_cpi() {
  const auto [cycles, instructions] = std::exchange(last_, {count_in(cycles_), count_in(instructions_)});
  return last_.second > instructions
             ? static_cast<double>(last_.first - cycles) / static_cast<double>(last_.second - instructions)
             : 0;
}

}  // namespace takt::colocation
