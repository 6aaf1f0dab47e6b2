// Turns the arguments of a driver call into a `Request`.

#include <numeric>

#include "layer/hooks.hpp"
#include "layer/process.hpp"

namespace takt::gpu::layer {
namespace {

/// Counts the updates of each executable graph. Graphs that share a counter are only timed again needlessly.
std::atomic<std::uint32_t>& get_update_count(Word graph) {
  static std::array<std::atomic<std::uint32_t>, 4096> counts{};
  return counts[combine_hash(0, graph) >> 52U];
}

/// Sizes within a quarter of each other have one key.
constexpr std::uint64_t round_size(std::uint64_t size) {
  const auto dropped_bits = std::max(static_cast<unsigned>(std::bit_width(size)), 3U) - 3;
  return size >> dropped_bits << dropped_bits;
}

/// The driver does not know pageable memory.
bool is_host_address(Word address) {
  unsigned type = 0;
  return real_driver().cuPointerGetAttribute(&type, cuda::kPointerMemoryType, address) != cuda::kSuccess ||
         type == cuda::kMemoryTypeHost;
}

struct Transfer {
  std::uint64_t size = 0;
  bool uses_copy_engine = true;

  /// A batch is work for the device if any part of it is.
  Transfer operator+(const Transfer& other) const {
    return {size + other.size, uses_copy_engine && other.uses_copy_engine};
  }
};

Transfer describe_copy(const Word* description, const CopyLayout& layout) {
  const auto is_on_host = [&](std::size_t type_index) {
    const auto type = static_cast<std::uint32_t>(description[type_index]);
    return type == cuda::kMemoryTypeHost ||
           (type == cuda::kMemoryTypeUnified && is_host_address(description[type_index + 2]));
  };
  const Word* extent = description + layout.width;
  return {std::accumulate(extent, extent + layout.dimension_count, Word{1}, std::multiplies{}),
          is_on_host(layout.source_type) || is_on_host(layout.destination_type)};
}

Transfer describe_batch_operation(const BatchOperation& operation) {
  const auto is_on_host = [](const BatchOperation::Operand& operand) {
    return operand.type == BatchOperation::kPointerOperand && is_host_address(operand.address);
  };
  return {operation.extent[0] * operation.extent[1] * operation.extent[2],
          is_on_host(operation.source) || is_on_host(operation.destination)};
}

template <class Describe>
Transfer sum_transfers(bool has_arrays, std::size_t count, Describe describe) {
  Transfer total;
  for (std::size_t index = 0; has_arrays && index < count; ++index) total = total + describe(index);
  return total;
}

Transfer describe_transfer(const WorkCall& work, const Call& call) {
  const auto& arguments = call.arguments;
  const auto get_array = [&](std::size_t index) { return call.pointer<const Word>(index); };
  const auto describe_unified = [](Word destination, Word source, Word size) {
    return Transfer{size, is_host_address(destination) || is_host_address(source)};
  };
  switch (work.shape) {
    case Shape::area:
      return {arguments[work.size_index] * arguments[work.size_index + 1], false};
    case Shape::copy:
      return describe_unified(arguments[0], arguments[1], arguments[2]);
    case Shape::copy_2d:
    case Shape::copy_3d:
      return arguments[0] != 0 ? describe_copy(get_array(0), work.shape == Shape::copy_2d ? kCopy2D : kCopy3D)
                               : Transfer{};
    case Shape::copy_batch:
      return sum_transfers(
          arguments[0] != 0 && arguments[1] != 0 && arguments[2] != 0, arguments[3], [&](std::size_t index) {
            return describe_unified(get_array(0)[index], get_array(1)[index], get_array(2)[index]);
          });
    case Shape::copy_3d_batch:
      return sum_transfers(arguments[1] != 0, arguments[0], [&](std::size_t index) {
        return describe_batch_operation(call.pointer<const BatchOperation>(1)[index]);
      });
    case Shape::prefetch_batch:
      return sum_transfers(arguments[1] != 0, arguments[2],
                           [&](std::size_t index) { return Transfer{get_array(1)[index]}; });
    default:
      return {arguments[work.size_index], work.shape == Shape::host_copy};
  }
}

}  // namespace

std::uintptr_t get_stream_id(Word stream, bool is_per_thread) noexcept {
  if (stream == cuda::kStreamPerThread || (stream == 0 && is_per_thread)) return ::pthread_self();
  return stream == 0 ? cuda::kStreamLegacy : stream;
}

std::optional<Request> describe_request(const WorkCall& work, const Call& call) noexcept {
  const auto& arguments = call.arguments;
  Request request{.key = reinterpret_cast<Word>(work.name),
                  .call = work.name,
                  .is_synchronous = work.stream_index == kSynchronous};
  Word stream = work.stream_index >= 0 ? arguments[static_cast<std::size_t>(work.stream_index)] : 0;
  const auto add_to_key = [&](std::uint64_t value) { request.key = combine_hash(request.key, value); };
  switch (work.shape) {
    case Shape::kernel:
      request.kernel = call.pointer<void>(0);
      request.parameters = call.pointer<void*>(9);
      request.extra = call.pointer<void*>(10);
      // The upper half of a 32-bit argument is undefined.
      for (std::size_t index = 1; index < 7; index += 2)
        add_to_key(arguments[index] << 32U | static_cast<std::uint32_t>(arguments[index + 1]));
      break;
    case Shape::kernel_ex:
      if (arguments[0] == 0) return std::nullopt;
      request.kernel = call.pointer<void>(1);
      request.parameters = call.pointer<void*>(2);
      request.extra = call.pointer<void*>(3);
      stream = call.pointer<const LaunchConfig>(0)->stream;
      std::ranges::for_each(call.pointer<const LaunchConfig>(0)->grid_and_block, add_to_key);
      break;
    case Shape::graph:
      add_to_key(arguments[0]);
      request.variant = get_update_count(arguments[0]).load(std::memory_order_relaxed);
      break;
    case Shape::host_wait:
      request.kind = RequestKind::host_wait;
      break;
    default:
      const Transfer transfer = describe_transfer(work, call);
      add_to_key(2 * round_size(transfer.size) + (transfer.uses_copy_engine ? 1 : 0));
      request.kind = transfer.uses_copy_engine ? RequestKind::host_copy : RequestKind::device_work;
  }
  add_to_key(reinterpret_cast<Word>(request.kernel));
  request.stream = std::bit_cast<Stream>(stream == 0 && work.is_per_thread ? cuda::kStreamPerThread : stream);
  request.stream_id = get_stream_id(stream, work.is_per_thread);
  return request;
}

cuda::Result hooks::update_graph(const Call& call) {
  ++get_update_count(call.arguments[0]);
  return call();
}

}  // namespace takt::gpu::layer
