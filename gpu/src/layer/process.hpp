#pragma once

#include <mutex>

#include "client/best_effort_throttle.hpp"
#include "client/budget_throttle.hpp"
#include "client/cuda.hpp"
#include "layer/interface.hpp"
#include "layer/iteration_client.hpp"
#include "layer/iteration_detector.hpp"
#include "protocol/arbiter_connection.hpp"

namespace takt::gpu::layer {

void* real_library() noexcept;
const cuda::Driver& real_driver() noexcept;
const Settings& settings() noexcept;

/// Prints "takt: PROGRAM `message`" on standard error.
void log_message(const std::string& message) noexcept;

/// The program as a client. It joins when it first launches, so that its children which don't take no slot.
class Process {
 public:
  /// Null if the program is under no arbiter. It is never destroyed, since threads may launch while the
  /// program exits.
  static Process* get() noexcept;
  static Process* if_started() noexcept;
  static void attach_tasks(const char* address);

  /// See `BestEffortThrottle::try_launch_unobserved`.
  bool try_launch_unobserved() noexcept { return best_effort_.try_launch_unobserved(); }

  /// These wait for the throttle, and for other threads. In a process with tasks the first returns false
  /// after each wait, since a job may by then be waiting for the calling thread.
  [[nodiscard]] bool begin_launch(const Request& request, LaunchRecord& record) noexcept;
  void end_launch(const Request& request, const LaunchRecord& record) noexcept;
  void begin_job() noexcept;
  void end_job() noexcept;

  /// These may wait for the program's turn. The last returns whether a failed allocation is worth another
  /// try.
  void mark_iteration(bool can_move) noexcept;
  void mark_synchronized(std::optional<std::uintptr_t> stream_id) noexcept;
  bool wait_for_memory() noexcept;

  /// A context is about to be destroyed, and its events with it.
  void release_events() noexcept;

 private:
  explicit Process(const char* address);
  static Process* start() noexcept;
  static void* run_connection_thread(void* self) noexcept;
  void join_arbiter();
  void apply_time_slice() noexcept;
  void report_refusal(const Request& request) noexcept;
  [[nodiscard]] LaunchThrottle& get_throttle() {
    return budget_ ? static_cast<LaunchThrottle&>(*budget_) : best_effort_;
  }

  std::mutex mutex_;  ///< Guards all but `iterations_`, and the connection, which is its thread's.
  ArbiterConnection connection_;
  const SharedStateMapping& mapping_ = connection_.get_mapping();
  cuda::CudaEventPool events_{real_driver(), 0};
  BestEffortThrottle best_effort_{mapping_, events_};
  std::optional<BudgetThrottle> budget_;
  IterationDetector iteration_detector_;
  IterationClient iterations_{mapping_, mutex_};
  std::atomic<bool> has_marked_iteration_{false};
  std::atomic<bool> is_contended_{false};
  Duration release_ = -kNever;
  bool shortens_time_slice_ = false;
  bool has_short_time_slice_ = false;
  bool is_refused_ = false;  ///< It would cost budgets their deadlines, so its launches fail.
  bool has_reported_refusal_ = false;
  bool is_exiting_ = false;
  std::string last_error_;
};

}  // namespace takt::gpu::layer
