#pragma once

namespace takt::gpu {

/// PTX that keeps its threads busy for a number of nanoseconds.
/// It adds up the timer's steps, each of at most 20us, so that time in which another process had the device
/// does not count.
inline constexpr const char* kOccupyKernel = R"(
.version 6.0
.target sm_53
.address_size 64
.visible .entry takt_occupy(.param .u64 length) {
  .reg .s64 %left, %last, %now, %step;
  .reg .pred %more;
  ld.param.u64 %left, [length];
  mov.u64 %last, %globaltimer;
again:
  mov.u64 %now, %globaltimer;
  sub.s64 %step, %now, %last;
  mov.u64 %last, %now;
  min.u64 %step, %step, 20000;
  sub.s64 %left, %left, %step;
  setp.gt.s64 %more, %left, 0;
  @%more bra again;
  ret;
}
)";

}  // namespace takt::gpu
