#pragma once

#include <cstdint>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

namespace takt {

/// While this lives, the calling thread treats subnormal numbers as zero, which some processors need a
/// hundred times as long for.
class FlushToZero {
 public:
  FlushToZero() noexcept : before_{read()} { write(before_ | kBits); }
  FlushToZero(const FlushToZero&) = delete;
  FlushToZero& operator=(const FlushToZero&) = delete;
  ~FlushToZero() { write(before_); }

 private:
#if defined(__x86_64__)
  using Register = unsigned;
  static constexpr Register kBits = 0x8040;  // MXCSR: flush to zero, and denormals are zero.
  static Register read() noexcept { return _mm_getcsr(); }
  static void write(Register value) noexcept { _mm_setcsr(value); }
#elif defined(__aarch64__)
  using Register = std::uint64_t;
  static constexpr Register kBits = Register{1} << 24;  // FPCR.FZ
  static Register read() noexcept {
    Register value = 0;
    asm volatile("mrs %0, fpcr" : "=r"(value));
    return value;
  }
  static void write(Register value) noexcept { asm volatile("msr fpcr, %0" : : "r"(value)); }
#else
#error "takt supports x86-64 and arm64"
#endif

  Register before_;
};

}  // namespace takt
