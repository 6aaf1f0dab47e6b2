#pragma once

#include <memory>
#include <string>

#include <takt/executor.hpp>

struct CUstream_st;

namespace takt {

/// The same type as `cudaStream_t` and `CUstream`.
using GpuStream = CUstream_st*;

struct GpuOptions {
  /// CUDA's number for it, or "simulated": a model inside this process, on which only `occupy` takes time.
  std::string device = "0";
  /// Puts takt's layer in front of the driver, so that all of the program's launches are scheduled, and not
  /// only those in `run`. For that the `Gpu` must be made before the program's first CUDA call.
  bool intercept = true;
};

/// Gives an executor's tasks their GPU budgets. Link `takt::gpu`. A run joins the device's arbiter, or
/// becomes it if there is none. It uses the primary context, as the CUDA runtime does, and makes waiting in
/// CUDA sleep instead of spin.
class Gpu {
 public:
  /// Throws if there is no such device.
  explicit Gpu(Executor& executor, const GpuOptions& options = {});
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;

  /// Stops the run, if there is one.
  ~Gpu();

  /// Makes one request: waits for the task's turn, calls `launch(stream)`, and sleeps until the stream is
  /// done. `launch` must not wait for the device. Returns false, with nothing launched, if the run ends while
  /// the request is postponed. Call it in a job or a hook of a task with a `gpu`. It throws only elsewhere,
  /// or if the device fails.
  template <std::invocable<GpuStream> Launch>
  bool run(Launch launch) {
    return request([](void* self, GpuStream stream) { (*static_cast<Launch*>(self))(stream); }, &launch);
  }

  /// One request that keeps the whole device busy for that long, as in a stand-in job.
  bool occupy(Duration length);

 private:
  bool request(void (*launch)(void*, GpuStream), void* self);

  class State;
  std::shared_ptr<State> state_;
};

}  // namespace takt
