#pragma once

#include "client/cuda.hpp"
#include "layer/calls.hpp"

/// What the layer does around each call.
namespace takt::gpu::layer {

/// One call that the program has made.
struct Call {
  std::array<Word, 11> arguments;
  cuda::Result (*invoke)(void* function, const Word* arguments);
  void* function;  ///< The driver's.

  cuda::Result operator()() const {
    return function != nullptr ? invoke(function, arguments.data()) : cuda::kNotSupported;
  }

  template <class T>
  [[nodiscard]] T* pointer(std::size_t index) const {
    return std::bit_cast<T*>(arguments[index]);
  }
};

struct WorkCall {
  const char* name;
  bool is_per_thread;
  int stream_index;
  Shape shape;
  std::size_t size_index;

  cuda::Result operator()(const Call& call) const noexcept;
};

/// Empty if a pointer is null, of which the driver will complain.
std::optional<Request> describe_request(const WorkCall& work, const Call& call) noexcept;

/// See `Request::stream_id`.
std::uintptr_t get_stream_id(Word stream, bool is_per_thread) noexcept;

/// The layer's function for one of the driver's, or else that one.
void* get_hook_function(void* function) noexcept;

namespace hooks {

cuda::Result get_proc_address(const Call& call);
cuda::Result begin_capture(const Call& call);
cuda::Result update_graph(const Call& call);
cuda::Result synchronize_context(const Call& call);
cuda::Result synchronize_stream(const Call& call);
cuda::Result synchronize_per_thread_stream(const Call& call);
cuda::Result synchronize_event(const Call& call);
cuda::Result allocate_memory(const Call& call);
cuda::Result allocate_rows(const Call& call);
cuda::Result free_memory(const Call& call);
cuda::Result create_physical_memory(const Call& call);
cuda::Result map_memory(const Call& call);
cuda::Result unmap_memory(const Call& call);
cuda::Result retain_memory(const Call& call);
cuda::Result get_memory_info(const Call& call);
cuda::Result get_total_memory(const Call& call);
cuda::Result create_stream(const Call& call);
cuda::Result destroy_stream(const Call& call);
cuda::Result create_context(const Call& call);
cuda::Result destroy_context(const Call& call);
cuda::Result release_context(const Call& call);
cuda::Result reset_context(const Call& call);

}  // namespace hooks
}  // namespace takt::gpu::layer
