#pragma once

#include "client/launch_throttle.hpp"

/// How takt talks to its CUDA layer.
namespace takt::gpu::layer {

/// The layer needs the real driver under this name, beside itself. So what it does not export is found there.
inline constexpr const char* kDriverName = "libtakt-driver.so";
inline constexpr const char* kPreloadName = "libtakt-preload.so";

/// For `takt gpu run`: the arbiter's address, the real driver's path, and `Settings` as a list of numbers.
inline constexpr const char* kArbiterVariable = "TAKT_GPU_ARBITER";
inline constexpr const char* kDriverVariable = "TAKT_GPU_DRIVER";
inline constexpr const char* kSettingsVariable = "TAKT_GPU_SETTINGS";

/// `takt gpu run` asks for a move with a file in this directory, which the layer renames as it goes.
inline constexpr const char* kDirectoryVariable = "TAKT_GPU_FOLDER";
inline constexpr const char* kMoveAsked = "move";
inline constexpr const char* kMoveBegun = "saving";
inline constexpr const char* kMoveReady = "saved";

struct Settings {
  std::int64_t command_id = 0;
  std::int64_t weight = 1'000'000;  ///< In millionths.
  Duration kill_after = kNever;
  Duration budget{};
  Duration period{};
  std::int64_t memory = INT64_MAX;
  std::int64_t contexts = INT64_MAX;
  std::int64_t streams = INT64_MAX;
  std::int64_t is_iterative = 0;
  std::int64_t is_preemptible = 1;

  using Numbers = std::array<std::int64_t, 10>;

  /// A program times its own jobs, so one may begin this much early.
  [[nodiscard]] Duration jitter() const { return period / 16; }

  [[nodiscard]] ConnectRequest make_connect_request(Duration time_slice) const {
    ConnectRequest request{.command_id = command_id,
                           .weight = static_cast<double>(weight) / 1e6,
                           .kill_after = kill_after,
                           .time_slice = is_preemptible != 0 || time_slice == 0ns ? time_slice : kNever,
                           .count = budget > 0ns ? 1U : 0U};
    request.terms[0] = {FixedString<64>::of("the program"),
                        {budget, budget, 1, period, period - 2 * jitter()},
                        {period, INT64_MAX}};
    return request;
  }
};

/// The throttle of a task of an executor in this process.
class JobThrottle : public LaunchThrottle {
 public:
  /// Marks the time in which the task's lane is in a CUDA call or waits for the GPU. It does nothing given
  /// null.
  class GpuCallScope {
   public:
    explicit GpuCallScope(JobThrottle* throttle) : throttle_{throttle} { advance_sequence(); }
    GpuCallScope(const GpuCallScope&) = delete;
    GpuCallScope& operator=(const GpuCallScope&) = delete;
    ~GpuCallScope() { advance_sequence(); }

   private:
    void advance_sequence() {
      if (throttle_ != nullptr) ++throttle_->gpu_call_sequence;
    }
    JobThrottle* throttle_;
  };

  virtual void wait(const WaitCondition& condition) const noexcept = 0;

  std::atomic<std::uint32_t> gpu_call_sequence{0};  ///< Odd within a `GpuCallScope`.
};

/// The tasks of an executor that is running in this process.
class JobRouter {
 public:
  JobRouter() = default;
  JobRouter(const JobRouter&) = delete;
  JobRouter& operator=(const JobRouter&) = delete;
  virtual ~JobRouter() = default;

  /// The task for which the calling thread, which is no lane, is about to launch; or null. It may wait.
  virtual JobThrottle* find_job() noexcept = 0;

  /// A context is about to be destroyed, and its events with it.
  virtual void release_events() noexcept = 0;
};

/// For a program with a `Gpu`. `cuGetProcAddress` hands it out under this name.
inline constexpr const char* kInterfaceName = "takt_gpu_interface_2";

struct Interface {
  /// Tasks use this process's context. Puts its other launches under that arbiter, unless they have one.
  void (*attach_tasks)(const char* address);
  /// The calling thread's launches go through this throttle, or with null the process's.
  void (*redirect_thread)(JobThrottle* throttle);
  void (*add_router)(JobRouter* router);
  /// Returns once no thread uses `router` any more.
  void (*remove_router)(JobRouter* router);
};

}  // namespace takt::gpu::layer
