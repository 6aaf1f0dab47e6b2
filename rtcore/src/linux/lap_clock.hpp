#pragma once

#include <cstdint>

#include <takt/time.hpp>

namespace takt {

/// CLOCK_MONOTONIC for one thread that reads it after each of many short jobs, where a reading costs more
/// than the rest of the job. For a few microseconds after a real reading it counts on from the processor's
/// cycle counter, which is right to some tens of nanoseconds. Anything longer or odder gets a real reading.
class LapClock {
 public:
  /// A real reading. The counter is read first, so that a preemption in between looks like a long lap.
  TimePoint read() noexcept {
    last_.cycles = cycles();
    return last_.time = Clock::now();
  }

  TimePoint lap() noexcept {
    const std::uint64_t passed = cycles() - last_.cycles;
    if (passed >= reach_) return read();
    return last_.time + Duration{(passed * rate_) >> kRateBits};
  }

  /// Learns the counter's rate from the readings since the last call. Call it just after `read`.
  void calibrate() noexcept {
    using namespace std::chrono_literals;
    constexpr std::uint64_t kMostCyclesToRead = 1000;
    const Duration baseline = last_.time - calibrated_.time;
    if (baseline < 5ms || cycles() - last_.cycles > kMostCyclesToRead) return;
    const std::uint64_t counted = last_.cycles - calibrated_.cycles;
    const bool usable = baseline < 1min && counted > 0 && calibrated_.cycles > 0;
    rate_ = usable ? (static_cast<std::uint64_t>(baseline.count()) << kRateBits) / counted : 0;
    reach_ = rate_ > 0 ? (static_cast<std::uint64_t>(Duration{10us}.count()) << kRateBits) / rate_ : 0;
    calibrated_ = last_;
  }

 private:
  struct Reading {
    std::uint64_t cycles = 0;
    TimePoint time{};
  };
  static constexpr unsigned kRateBits = 24;

  static std::uint64_t cycles() noexcept {
#if defined(__x86_64__)
    return __builtin_ia32_rdtsc();
#else
    std::uint64_t count = 0;
    asm volatile("mrs %0, cntvct_el0" : "=r"(count));
    return count;
#endif
  }

  Reading last_;
  Reading calibrated_;
  std::uint64_t rate_ = 0;   ///< Nanoseconds a cycle, in fixed point.
  std::uint64_t reach_ = 0;  ///< In cycles.
};

}  // namespace takt
