#pragma once

#include <cstdlib>
#include <string>
#include <vector>

#include "client/cuda.hpp"
#include "device/simulated.hpp"

/// A libcuda.so.1 of CUDA 12.8 with the simulated device behind it. Processes that name the same file in
/// TAKT_FAKE_GPU share a device. A kernel takes as many nanoseconds as its first parameter says, and a copy
/// or memset one for ten bytes. What would hang or corrupt memory in the real driver aborts here.
///
/// TAKT_FAKE_QUIRK chooses a kind of driver: `fixed-slice` as on Jetson, `mps`, `no-checkpoint`,
/// `hung-checkpoint` or `failing-restore`.
namespace takt::fake_cuda {

using gpu::cuda::Handle;
using gpu::cuda::kSuccess;
using gpu::cuda::Result;
using U = unsigned;

inline constexpr Result kInvalidValue = 1;
inline constexpr Result kNoDevice = 100;
inline constexpr Result kInvalidContext = 201;
inline constexpr Result kInvalidHandle = 400;
inline constexpr Result kNotFound = 500;
inline constexpr Result kCaptureInvalidated = 901;

struct FakeStream;

/// It owns its streams and events, which must not be used once it is destroyed.
struct Context {
  std::int64_t id = 0;  ///< In the model.
  std::atomic<bool> is_destroyed{false};
  std::atomic<bool> sleeps{false};
  std::atomic<FakeStream*> legacy_stream{nullptr};
  std::atomic<FakeStream*> last_stream{nullptr};  ///< The head of a list of all.

  void require_alive() const {
    if (is_destroyed) std::abort();
  }
};

struct FakeStream {
  Context* context;
  gpu::SimulatedStream queue;
  FakeStream* previous = nullptr;
  std::atomic<bool> is_destroyed{false};
  std::optional<Duration> captured{};
};

/// Creates something that the driver keeps for good. There is no lock, since programs fork.
template <class T, class... Arguments>
T* create_permanent(Arguments&&... arguments) {
  struct Node {
    T value;
    Node* next;
  };
  static std::atomic<Node*> head{nullptr};
  auto* node = new Node{T{std::forward<Arguments>(arguments)...}, nullptr};
  node->next = head.exchange(node);
  return &node->value;
}

template <class T>
Result set_output(T* output, std::type_identity_t<T> value) {
  *output = value;
  return kSuccess;
}

bool has_quirk(std::string_view name);

/// Only the first that is visible can be used.
const std::vector<std::string>& get_device_files();
gpu::SharedModel& get_model();

inline thread_local Context* current_context = nullptr;
inline std::atomic<bool> is_locked_for_checkpoint{false};

FakeStream* create_stream(Context& context);
bool is_device_address(std::uint64_t address);

}  // namespace takt::fake_cuda
