#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <unordered_map>

#include "client/cuda.hpp"
#include "layer/calls.hpp"

namespace takt::gpu::layer {

/// What the program holds of one kind, and its limit: bytes, streams or contexts. No lock is held during a
/// call of the driver, which may wait for the device.
class Quota {
 public:
  explicit Quota(std::int64_t limit) : limit_{static_cast<std::uint64_t>(limit)} {}

  /// Calls `create` if there is room. That leaves the new object's handle in `handle`. The object ends with
  /// `context`, if it has one.
  template <class Create>
  cuda::Result acquire(const Word* handle, std::uint64_t amount, std::optional<cuda::Handle> context,
                       Create create) {
    std::uint64_t used = used_;
    do {
      if (amount > limit_ - used) return is_limited() ? cuda::kOutOfMemory : create();
    } while (!used_.compare_exchange_weak(used, used + amount));
    auto holding = std::make_shared<Holding>(used_, amount, context);
    const cuda::Result result = create();
    const std::scoped_lock guard{mutex_};
    if (result == cuda::kSuccess) handles_.emplace(*handle, std::move(holding));
    return result;
  }

  template <class Destroy>
  cuda::Result release(Word handle, Destroy destroy) {
    std::unique_lock lock{mutex_};
    auto node = handles_.extract(handle);
    lock.unlock();
    const cuda::Result result = destroy();
    lock.lock();
    if (result != cuda::kSuccess) handles_.insert(std::move(node));
    return result;
  }

  /// Memory of cuMemCreate lives until its last handle is released and its last mapping is gone.
  void add_mapping(Word address, Word handle) {
    const std::scoped_lock guard{mutex_};
    const auto found = handles_.find(handle);
    mappings_[address] = found != handles_.end() ? found->second : nullptr;
  }
  void remove_mappings(Word address, std::uint64_t size) {
    const std::scoped_lock guard{mutex_};
    mappings_.erase(mappings_.lower_bound(address), mappings_.lower_bound(address + size));
  }
  void add_handle(Word handle, Word mapped_address) {
    const std::scoped_lock guard{mutex_};
    const auto next = mappings_.upper_bound(mapped_address);
    if (next != mappings_.begin() && std::prev(next)->second)
      handles_.emplace(handle, std::prev(next)->second);
  }

  void release_context(cuda::Handle context) {
    const std::scoped_lock guard{mutex_};
    std::erase_if(handles_, [&](const auto& entry) { return entry.second->context == context; });
  }

  [[nodiscard]] bool has_handle(Word handle) {
    const std::scoped_lock guard{mutex_};
    return handles_.contains(handle);
  }

  [[nodiscard]] std::uint64_t get_limit() const { return limit_; }
  [[nodiscard]] std::uint64_t get_used() const { return used_; }
  [[nodiscard]] std::uint64_t get_remaining() const { return limit_ - used_; }

 private:
  struct Holding {
    Holding(std::atomic<std::uint64_t>& counter, std::uint64_t held_amount, std::optional<cuda::Handle> owner)
        : used{counter}, amount{held_amount}, context{owner} {}
    Holding(const Holding&) = delete;
    Holding& operator=(const Holding&) = delete;
    ~Holding() { used -= amount; }

    std::atomic<std::uint64_t>& used;
    std::uint64_t amount;
    std::optional<cuda::Handle> context;
  };

  [[nodiscard]] bool is_limited() const { return limit_ < INT64_MAX; }

  std::uint64_t limit_;
  std::atomic<std::uint64_t> used_{0};
  std::mutex mutex_;
  std::unordered_multimap<Word, std::shared_ptr<Holding>> handles_;
  std::map<Word, std::shared_ptr<Holding>> mappings_;  ///< By address.
};

}  // namespace takt::gpu::layer
