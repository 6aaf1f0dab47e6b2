#include "driver_scenarios.hpp"

#include <atomic>
#include <vector>

namespace takt::test {
namespace {

using namespace std::chrono_literals;

constexpr int kNotReady = 600;
constexpr std::size_t kMebibyte = std::size_t{1} << 20U;

/// One stream waits for a flag, and a second for the first. The thread sets the flag only after it has filled
/// both, and has finished work in a third.
Figures wait_for_host_flag(const CudaProgram& cuda) {
  const std::array streams{cuda.make_stream(), cuda.make_stream(), cuda.make_stream()};
  std::atomic<unsigned>* flag = nullptr;
  cuda.must("cuMemHostAlloc", &flag, sizeof *flag, 2U);
  void* event = nullptr;
  cuda.must("cuEventCreate", &event, 2U);
  for (unsigned round = 1; round <= 3; ++round) {
    *flag = round - 1;
    cuda.must("cuStreamWaitValue32", streams[0], flag, round, 0U);
    cuda.must("cuEventRecord", event, streams[0]);
    cuda.must("cuStreamWaitEvent", streams[1], event, 0U);
    for (void* stream : streams) {
      for (int i = 0; i < 30; ++i) cuda.launch(stream, 500us);
    }
    cuda.await(streams[2]);
    if (cuda.call("cuStreamQuery", streams[1]) != kNotReady)
      throw std::runtime_error{"the stream did not wait"};
    *flag = round;
    cuda.must("cuCtxSynchronize");
  }
  return {{"rounds", 3}};
}

/// Narrow kernels in one stream finish while one of 20 s runs in another.
Figures overtake_long_kernel(const CudaProgram& cuda) {
  void* const slow_stream = cuda.make_stream();
  void* const fast_stream = cuda.make_stream();
  cuda.launch(slow_stream, 20s, cuda.blocks - 1);
  for (int i = 0; i < 50; ++i) cuda.launch(fast_stream, 200us, cuda.blocks - 2);
  cuda.await(fast_stream);
  return {{"has_overtaken", cuda.call("cuStreamQuery", slow_stream) == kNotReady}};
}

/// Each kind of request has one grid or handle, and two lengths. `total_us` is what all of them take.
Figures vary_lengths(const CudaProgram& cuda) {
  void* const stream = cuda.make_stream();
  void* const graph = cuda.capture_graph(stream, 2, 10us);
  std::array<std::uint64_t, 2> buffers{};
  for (std::uint64_t& buffer : buffers) cuda.must("cuMemAlloc", &buffer, 100 * kMebibyte);
  Duration total{};
  for (int round = 0; round < 12; ++round) {
    const bool is_long = round % 4 == 1;
    const Duration length = is_long ? 12ms : 40us;
    for (int i = 0; i < 3; ++i) cuda.launch(stream, length, 5);
    cuda.capture_graph(stream, 2, length / 2, graph);
    cuda.must("cuGraphLaunch", graph, stream);
    std::size_t size = is_long ? 100'000'000 : 400'000;
    std::array<unsigned, 6> attributes{1};  // In stream order.
    std::size_t attribute_index = 0;
    std::size_t failed_index = 0;
    cuda.must("cuMemcpyBatchAsync", buffers.data(), &buffers[1], &size, std::size_t{1}, attributes.data(),
              &attribute_index, std::size_t{1}, &failed_index, stream);
    cuda.await(stream);
    total += 4 * length + Duration{size / 10};
  }
  return {{"total_us", static_cast<double>(total / 1us)}};
}

/// Launches 5 ms of work in a stream of a context that is not current, and then ends that context.
Figures use_other_contexts(const CudaProgram& cuda, bool is_green) {
  for (unsigned round = 0; round < 3; ++round) {
    void* context = nullptr;
    void* stream = nullptr;
    if (is_green) {
      cuda.must("cuGreenCtxCreate", &context, nullptr, 0, 1U);
      cuda.must("cuGreenCtxStreamCreate", &stream, context, 1U, 0);
    } else {
      cuda.must("cuCtxCreate", &context, 0U, 0);
      stream = cuda.make_stream();
    }
    cuda.enter();
    cuda.launch(stream, 5ms, 10 + round);
    cuda.await(stream);
    if (!is_green) cuda.must("cuCtxSetCurrent", context);
    cuda.must(is_green ? "cuGreenCtxDestroy" : "cuCtxDetach", context);
    cuda.enter();
    cuda.launch(nullptr, 10us, 20 + round);
  }
  cuda.await(nullptr);
  return {};
}

/// What `cuMemGetInfo` shows as used after each step, in mebibytes.
Figures map_virtual_memory(const CudaProgram& cuda) {
  Figures figures;
  const auto record_usage = [&](const char* step) {
    std::array<std::size_t, 2> free_and_total{};
    cuda.must("cuMemGetInfo", free_and_total.data(), &free_and_total[1]);
    figures[step] = static_cast<double>((free_and_total[1] - free_and_total[0]) >> 20U);
  };
  const auto create = [&](unsigned location_type) {
    const std::array<unsigned, 8> properties{1, 0, location_type};
    std::uint64_t handle = 0;
    cuda.must("cuMemCreate", &handle, 4 * kMebibyte, properties.data(), std::uint64_t{0});
    return handle;
  };
  constexpr std::uint64_t kZero = 0;
  std::uint64_t address = 0;
  cuda.must("cuMemAddressReserve", &address, 4 * kMebibyte, kZero, kZero, kZero);
  const std::uint64_t handle = create(1);
  cuda.must("cuMemMap", address, 4 * kMebibyte, kZero, handle, kZero);
  cuda.must("cuMemRelease", handle);
  record_usage("released");
  cuda.must("cuMemUnmap", address, 4 * kMebibyte);
  record_usage("unmapped");
  create(3);
  record_usage("on_host");
  std::size_t total = 0;
  cuda.must("cuDeviceTotalMem", &total, 0);
  figures["total"] = static_cast<double>(total >> 20U);
  return figures;
}

/// On the fake driver: how many events were recorded with timing, only to mark completion.
Figures count_unread_timestamps(const CudaProgram& cuda) {
  void* const stream = cuda.make_stream();
  for (int i = 0; i < 1000; ++i) cuda.launch(stream, 100us);
  cuda.await(stream);
  int count = 0;
  cuda.must("cuFakeCountUnreadTimestamps", &count);
  return {{"count", count}};
}

}  // namespace

std::optional<Figures> run_driver_scenario(const std::string& name, const CudaProgram& cuda) {
  if (name == "host_flag") return wait_for_host_flag(cuda);
  if (name == "overtake") return overtake_long_kernel(cuda);
  if (name == "varying_lengths") return vary_lengths(cuda);
  if (name == "other_contexts" || name == "green_contexts")
    return use_other_contexts(cuda, name == "green_contexts");
  if (name == "virtual_memory") return map_virtual_memory(cuda);
  if (name == "timestamps") return count_unread_timestamps(cuda);
  return std::nullopt;
}

}  // namespace takt::test
