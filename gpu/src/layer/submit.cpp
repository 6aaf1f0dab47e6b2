// Takes work through a throttle, and hands out the layer's calls.

#include <cstdio>

#include "layer/hooks.hpp"
#include "layer/job_routing.hpp"
#include "layer/process.hpp"

namespace takt::gpu::layer {
namespace {

std::atomic<bool> has_captured{false};

/// Then nothing runs, and an event would become part of the graph. An error is the launch's to report.
bool is_capturing(Stream stream) noexcept {
  int status = 0;
  return has_captured.load(std::memory_order_relaxed) &&
         (real_driver().cuStreamIsCapturing(stream, &status) != cuda::kSuccess || status != 0);
}

void begin_job() {
  if (Process* process = Process::get()) process->begin_job();
}

void end_job() {
  if (Process* process = Process::get()) process->end_job();
}

/// Returns whether the file was there.
bool pass_on_move(const char* from, const char* to) {
  static const char* const directory = ::secure_getenv(kDirectoryVariable);
  if (directory == nullptr) return false;
  const auto path_of = [](const char* name) { return std::string{directory} + '/' + name; };
  return (to != nullptr ? std::rename(path_of(from).c_str(), path_of(to).c_str())
                        : ::unlink(path_of(from).c_str())) == 0;
}

/// Returns 1 if the program has saved itself, and is to end.
int end_iteration(int (*save)(void*), void* state) {
  if (Process* process = Process::get()) process->mark_iteration(save != nullptr);
  if (save == nullptr || !pass_on_move(kMoveAsked, kMoveBegun)) return 0;
  const bool is_saved = save(state) == 0;
  return pass_on_move(kMoveBegun, is_saved ? kMoveReady : nullptr) && is_saved ? 1 : 0;
}

void* find_takt_function(std::string_view name) {
  static Interface interface{Process::attach_tasks, set_lane_throttle, add_job_router, remove_job_router};
  if (name == "takt_gpu_begin_job") return reinterpret_cast<void*>(begin_job);
  if (name == "takt_gpu_end_job") return reinterpret_cast<void*>(end_job);
  if (name == "takt_gpu_iteration") return reinterpret_cast<void*>(end_iteration);
  return name == kInterfaceName ? &interface : nullptr;
}

cuda::Result launch_for_job(const JobReference& job, const Request& request, const Call& call) noexcept {
  JobThrottle& throttle = *job.get_throttle();
  const JobThrottle::GpuCallScope scope{job.is_lane() ? &throttle : nullptr};
  LaunchRecord record;
  while (const auto condition = throttle.begin_launch(request, now(), record)) throttle.wait(*condition);
  const cuda::Result result = call();
  if (record.needs_fence) throttle.end_launch(request, now(), record);
  return result;
}

cuda::Result launch_for_process(Process& process, const Request& request, const LaunchRecord& record,
                                const Call& call) noexcept {
  if (record.is_refused) return cuda::kNotPermitted;
  const cuda::Result result = call();
  if (record.needs_fence) process.end_launch(request, record);
  if (request.is_synchronous) process.mark_synchronized(request.stream_id);
  return result;
}

/// With no `stream_id`, the call waits for all streams.
cuda::Result synchronize(const Call& call, std::optional<std::uintptr_t> stream_id) {
  JobThrottle* const throttle = get_lane_throttle();
  const JobThrottle::GpuCallScope scope{throttle};
  const cuda::Result result = call();
  if (Process* process = throttle == nullptr ? Process::if_started() : nullptr)
    process->mark_synchronized(stream_id);
  return result;
}

[[gnu::noinline]] cuda::Result launch_observed(const WorkCall& work, const Call& call) noexcept {
  const std::optional<Request> request = describe_request(work, call);
  if (!request || is_capturing(request->stream)) return call();
  for (LaunchRecord record;;) {
    if (const JobReference job; job.get_throttle() != nullptr) return launch_for_job(job, *request, call);
    Process* process = Process::get();
    if (process == nullptr) return call();
    if (process->begin_launch(*request, record)) return launch_for_process(*process, *request, record, call);
  }
}

}  // namespace

cuda::Result WorkCall::operator()(const Call& call) const noexcept {
  Process* const process =
      shape == Shape::kernel || shape == Shape::kernel_ex ? Process::if_started() : nullptr;
  return process != nullptr && process->try_launch_unobserved() ? call() : launch_observed(*this, call);
}

cuda::Result hooks::synchronize_context(const Call& call) { return synchronize(call, std::nullopt); }

cuda::Result hooks::synchronize_stream(const Call& call) {
  return synchronize(call, get_stream_id(call.arguments[0], false));
}

cuda::Result hooks::synchronize_per_thread_stream(const Call& call) {
  return synchronize(call, get_stream_id(call.arguments[0], true));
}

/// No stream has the id zero.
cuda::Result hooks::synchronize_event(const Call& call) { return synchronize(call, 0); }

cuda::Result hooks::begin_capture(const Call& call) {
  has_captured = true;
  return call();
}

/// The driver knows best which version of a call is meant, so its answer is what gets replaced.
cuda::Result hooks::get_proc_address(const Call& call) {
  void* takt_function = find_takt_function(call.arguments[0] != 0 ? call.pointer<const char>(0) : "");
  void** function = call.pointer<void*>(1);
  const cuda::Result result = takt_function != nullptr ? cuda::kSuccess : call();
  if (result == cuda::kSuccess && function != nullptr)
    *function = takt_function != nullptr ? takt_function : get_hook_function(*function);
  return result;
}

}  // namespace takt::gpu::layer
