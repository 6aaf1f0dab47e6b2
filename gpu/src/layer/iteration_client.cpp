#include "layer/iteration_client.hpp"

#include <dlfcn.h>

#include "layer/process.hpp"

namespace takt::gpu::layer {
namespace {

constexpr int kExitSystemError = 3;

/// Long enough to copy all of the device's memory at 1 GiB/s.
Duration compute_checkpoint_timeout() {
  std::size_t total_memory = 0;
  real_driver().cuDeviceTotalMem_v2(&total_memory, 0);
  return 1s * static_cast<std::int64_t>((total_memory >> 30U) + 1);
}

std::string format_seconds(Duration time) { return std::to_string(time / 1s) + " s"; }

}  // namespace

void IterationClient::publish_progress(ExecutionState execution_state) noexcept {
  progress_.execution_state = execution_state;
  mapping_.get_own_state().progress.set(progress_);
}

void IterationClient::pass_boundary(bool can_move) noexcept {
  const std::scoped_lock guard{mutex_};
  const bool must_wait = (mapping_.get_arbiter_state().suspend_mask & mapping_.get_own_bit()) != 0;
  // What it has queued belongs to this turn.
  if (must_wait) real_driver().cuCtxSynchronize();
  if (progress_.since == 0ns)
    progress_.can_evict = ::dlsym(real_library(), "cuCheckpointProcessLock") != nullptr ? 1 : 0;
  if (progress_.iterations++ > 0) progress_.busy += now() - progress_.since;
  progress_.can_move = can_move ? 1 : 0;
  wait_for_turn();
}

bool IterationClient::wait_for_memory() noexcept {
  const std::scoped_lock guard{mutex_};
  bool has_evictable_peer = false;
  for_each_client(
      mapping_.get_arbiter_state().connected_mask & ~mapping_.get_own_bit(), [&](std::size_t index) {
        const Progress peer = mapping_.get_client_state(index).progress.get();
        has_evictable_peer =
            has_evictable_peer || (peer.can_evict != 0 && peer.execution_state != ExecutionState::evicted);
      });
  if (!has_evictable_peer) return false;
  progress_.can_evict = progress_.needs_memory = 1;
  return wait_for_turn();
}

std::uint64_t IterationClient::hash_peer_progress() const {
  std::uint64_t hash = 0;
  for_each_client(
      mapping_.get_arbiter_state().connected_mask & ~mapping_.get_own_bit(), [&](std::size_t index) {
        const Progress peer = mapping_.get_client_state(index).progress.get();
        hash = combine_hash(hash, 4 * peer.iterations + static_cast<std::uint64_t>(peer.execution_state) + 1);
      });
  return hash;
}

/// With no arbiter it goes on, as soon as its memory is back. So it does if the jobs that are to give up
/// their memory make no progress, and then it returns false.
bool IterationClient::wait_for_turn() noexcept {
  const ArbiterState& arbiter = mapping_.get_arbiter_state();
  if (timeout_ == 0ns) timeout_ = compute_checkpoint_timeout();
  bool has_timed_out = false;
  std::uint64_t peer_progress = 0;
  for (Duration progress_at = now();;) {
    const std::uint32_t epoch = arbiter.epoch;
    const std::uint64_t own_bit = mapping_.get_own_bit();
    const bool has_arbiter = arbiter.valid_until.load() + 1s > now();
    const bool has_turn = (arbiter.suspend_mask & own_bit) == 0 &&
                          (progress_.needs_memory == 0 || (arbiter.memory_grant_mask & own_bit) != 0);
    if (const std::uint64_t hash = hash_peer_progress();
        std::exchange(peer_progress, hash) != hash || arbiter.evict_mask == 0)
      progress_at = now();
    has_timed_out = !has_turn && (now() > progress_at + timeout_ || abandoned_progress_ == peer_progress);
    if ((has_turn || !has_arbiter || has_timed_out) && restore_memory()) break;
    if (!has_turn && !has_timed_out && (arbiter.evict_mask & own_bit) != 0) evict_memory();
    publish_progress(is_evicted_ ? ExecutionState::evicted : ExecutionState::suspended);
    mapping_.wait({now() + 100ms,
                   progress_.needs_memory != 0 ? DelayReason::device_memory : DelayReason::iteration_turn,
                   &arbiter.epoch, epoch});
  }
  if (has_timed_out && std::exchange(abandoned_progress_, peer_progress) != peer_progress)
    log_message(
        "stops waiting for other jobs to give up their GPU memory: none has finished an iteration or a "
        "checkpoint for " +
        format_seconds(timeout_));
  progress_.needs_memory = 0;
  progress_.since = now();
  publish_progress(ExecutionState::running);
  return !has_timed_out;
}

void IterationClient::set_evicted(bool is_evicted) noexcept {
  const std::scoped_lock guard{driver_mutex_};
  is_evicted_ = is_evicted;
}

cuda::Result IterationClient::call_checkpoint(const char* name, cuda::Result (*call)(int, cuda::Handle),
                                              cuda::Handle arguments) noexcept {
  checkpoint_call_ = name;
  checkpoint_timeout_at_ = now() + timeout_;
  const cuda::Result result = call(::getpid(), arguments);
  checkpoint_timeout_at_ = kNever;
  return result;
}

void IterationClient::enforce_checkpoint_timeout() const noexcept {
  if (now() < checkpoint_timeout_at_.load()) return;
  log_message(std::string{"is ended: "} + checkpoint_call_.load() + " has not returned for " +
              format_seconds(timeout_));
  ::_exit(kExitSystemError);
}

void IterationClient::evict_memory() noexcept {
  if (is_evicted_ || progress_.can_evict == 0) return;
  const cuda::Driver& driver = real_driver();
  set_evicted(true);
  cuda::CheckpointLockArguments arguments{.timeout_ms = static_cast<unsigned>(timeout_ / 2 / 1ms)};
  cuda::Result result =
      call_checkpoint("cuCheckpointProcessLock", driver.cuCheckpointProcessLock, &arguments);
  if (result == cuda::kSuccess) {
    result = call_checkpoint("cuCheckpointProcessCheckpoint", driver.cuCheckpointProcessCheckpoint);
    if (result == cuda::kSuccess) return;
    driver.cuCheckpointProcessUnlock(::getpid(), nullptr);
  }
  log_message(std::string{"keeps its GPU memory: "} + checkpoint_call_.load() + " failed with CUDA error " +
              std::to_string(result));
  set_evicted(false);
  progress_.can_evict = 0;
}

bool IterationClient::restore_memory() noexcept {
  if (!is_evicted_) return true;
  const cuda::Result result =
      call_checkpoint("cuCheckpointProcessRestore", real_driver().cuCheckpointProcessRestore);
  if (result == cuda::kSuccess) {
    real_driver().cuCheckpointProcessUnlock(::getpid(), nullptr);
    set_evicted(false);
    return true;
  }
  // The first failure only asks for room.
  if (std::exchange(progress_.needs_memory, 1) == 0) return false;
  if (result != cuda::kOutOfMemory) {
    log_message("is ended: cuCheckpointProcessRestore failed with CUDA error " + std::to_string(result));
    ::_exit(kExitSystemError);
  }
  if (!std::exchange(has_reported_restore_failure_, true))
    log_message("waits until the GPU has room for its memory again");
  return false;
}

}  // namespace takt::gpu::layer
