#include <takt/gpu_analysis.hpp>

#include "arithmetic.hpp"

namespace takt {

/// The last request is priced whole, so that it starts at least its longest length before the deadline.
GpuWait gpu_wait_alone(const GpuClaim& claim, const GpuPlatform& platform) {
  const Duration work = std::min(scale(claim.piece, claim.pieces, 1), claim.budget + claim.piece);
  const Duration overheads = scale(gpu_price(claim.piece, platform) - claim.piece, claim.pieces, 1);
  return {std::min(work + overheads + gpu_price(platform.longest_request, platform) + kGpuLead, kNever),
          claim.pieces};
}

/// Each other task counts with all its jobs that can overlap this one. A task whose deadline is at least
/// twice as long never comes first, so it gets in one request while each of the job's is on the device, and
/// one while each waits at the gate.
GpuWait gpu_wait(std::span<const GpuClaim> claims, std::size_t index, const GpuPlatform& platform) {
  const GpuClaim& own = claims[index];
  const auto requests_meanwhile = [&](const GpuClaim& other) {
    return Wide{ceil_div(own.deadline + other.deadline, other.period)} * other.pieces;
  };
  const auto is_behind = [&](const GpuClaim& other) { return other.deadline >= 2 * own.deadline; };
  Wide awaited = 0;
  for (const GpuClaim& other : claims) {
    if (&other != &own && !is_behind(other)) awaited += requests_meanwhile(other);
  }
  Duration time = gpu_wait_alone(own, platform).time;
  Wide slipped = 0;
  for (const GpuClaim& other : claims) {
    if (&other == &own) continue;
    const Wide count =
        std::min(requests_meanwhile(other),
                 is_behind(other) ? own.pieces + std::min(awaited, Wide{own.pieces}) : awaited);
    slipped += is_behind(other) ? count : 0;
    time = std::min(time + scale(gpu_price(other.piece, platform), count, 1), kNever);
  }
  return {time, saturate(own.pieces + awaited + std::min(awaited, slipped)).count()};
}

}  // namespace takt
