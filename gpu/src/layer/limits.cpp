// Holds the program to its memory, streams and contexts.

#include <dlfcn.h>

#include "layer/hooks.hpp"
#include "layer/job_routing.hpp"
#include "layer/process.hpp"
#include "layer/quota.hpp"

namespace takt::gpu::layer {
namespace {

struct Quotas {
  Quota memory{settings().memory};
  Quota streams{settings().streams};
  Quota contexts{settings().contexts};
};

/// Never destroyed, since programs free memory while they exit.
Quotas& get_quotas() {
  static Quotas& quotas = *new Quotas;
  return quotas;
}

/// Null for the primary context, which the program did not create itself.
cuda::Handle get_created_context() {
  cuda::Handle context = nullptr;
  real_driver().cuCtxGetCurrent(&context);
  return get_quotas().contexts.has_handle(reinterpret_cast<Word>(context)) ? context : nullptr;
}

/// Whether a failed allocation is a reason to send other jobs' memory to the host.
bool is_eviction_useful(std::uint64_t size) {
  std::size_t total = 0;
  real_driver().cuDeviceTotalMem_v2(&total, 0);
  const Quota& memory = get_quotas().memory;
  if (size > memory.get_remaining() || size > total - std::min<std::uint64_t>(memory.get_used(), total))
    return false;
  // PyTorch answers the error by freeing its cache and asking for the same size again.
  thread_local std::optional<std::uint64_t> failed_size;
  if (::dlopen("libc10_cuda.so", RTLD_LAZY | RTLD_NOLOAD) == nullptr) return true;
  const bool is_retry = failed_size == size;
  failed_size = is_retry ? std::nullopt : std::optional{size};
  return is_retry;
}

cuda::Result acquire_memory(std::uint64_t size, std::optional<cuda::Handle> context, const Call& call) {
  const auto acquire = [&] {
    return get_quotas().memory.acquire(call.pointer<const Word>(0), size, context, call);
  };
  const cuda::Result result = acquire();
  Process* process = result == cuda::kOutOfMemory && is_eviction_useful(size) ? Process::get() : nullptr;
  return process != nullptr && process->wait_for_memory() ? acquire() : result;
}

void release_all_events() {
  if (Process* process = Process::if_started()) process->release_events();
  release_job_events();
}

cuda::Result release_context_quota(cuda::Handle context, cuda::Result result) {
  if (result != cuda::kSuccess) return result;
  get_quotas().memory.release_context(context);
  get_quotas().streams.release_context(context);
  return result;
}

void clamp_size(const Call& call, std::size_t index, std::uint64_t max_size) {
  if (auto* size = call.pointer<std::uint64_t>(index)) *size = std::min(*size, max_size);
}

}  // namespace

cuda::Result hooks::allocate_memory(const Call& call) {
  return acquire_memory(call.arguments[1], get_created_context(), call);
}

cuda::Result hooks::allocate_rows(const Call& call) {
  std::uint64_t size = 0;
  return acquire_memory(
      __builtin_mul_overflow(call.arguments[2], call.arguments[3], &size) ? UINT64_MAX : size,
      get_created_context(), call);
}

cuda::Result hooks::create_physical_memory(const Call& call) {
  const auto* properties = call.pointer<const AllocationProperties>(2);
  const bool is_on_device = properties != nullptr && properties->location_type == cuda::kLocationDevice;
  return is_on_device ? acquire_memory(call.arguments[1], std::nullopt, call) : call();
}

cuda::Result hooks::free_memory(const Call& call) {
  return get_quotas().memory.release(call.arguments[0], call);
}

cuda::Result hooks::map_memory(const Call& call) {
  const cuda::Result result = call();
  if (result == cuda::kSuccess) get_quotas().memory.add_mapping(call.arguments[0], call.arguments[3]);
  return result;
}

cuda::Result hooks::unmap_memory(const Call& call) {
  const cuda::Result result = call();
  if (result == cuda::kSuccess) get_quotas().memory.remove_mappings(call.arguments[0], call.arguments[1]);
  return result;
}

cuda::Result hooks::retain_memory(const Call& call) {
  const cuda::Result result = call();
  if (result == cuda::kSuccess)
    get_quotas().memory.add_handle(*call.pointer<const Word>(0), call.arguments[1]);
  return result;
}

/// Allocators size their pools by these two.
cuda::Result hooks::get_memory_info(const Call& call) {
  const cuda::Result result = call();
  if (result != cuda::kSuccess) return result;
  clamp_size(call, 0, get_quotas().memory.get_remaining());
  clamp_size(call, 1, get_quotas().memory.get_limit());
  return result;
}

cuda::Result hooks::get_total_memory(const Call& call) {
  const cuda::Result result = call();
  if (result == cuda::kSuccess) clamp_size(call, 0, get_quotas().memory.get_limit());
  return result;
}

cuda::Result hooks::create_stream(const Call& call) {
  return get_quotas().streams.acquire(call.pointer<const Word>(0), 1, get_created_context(), call);
}

cuda::Result hooks::destroy_stream(const Call& call) {
  return get_quotas().streams.release(call.arguments[0], call);
}

cuda::Result hooks::create_context(const Call& call) {
  return get_quotas().contexts.acquire(call.pointer<const Word>(0), 1, std::nullopt, call);
}

cuda::Result hooks::destroy_context(const Call& call) {
  release_all_events();
  return release_context_quota(call.pointer<void>(0), get_quotas().contexts.release(call.arguments[0], call));
}

cuda::Result hooks::release_context(const Call& call) {
  release_all_events();
  return call();
}

cuda::Result hooks::reset_context(const Call& call) {
  release_all_events();
  return release_context_quota(nullptr, call());
}

}  // namespace takt::gpu::layer
