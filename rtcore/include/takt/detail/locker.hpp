#pragma once

#include <array>
#include <atomic>
#include <cstdint>

namespace takt {
class LockUser;
}

namespace takt::detail {

/// A place in a thread's list of robust futexes, by which the kernel frees the locks of one that dies
/// (Documentation/locking/robust-futex-ABI.rst). A thread has one list, which glibc shares, so this is laid
/// out as in its mutexes. An address in the list is that of `next`, plus 1 for a futex with inheritance.
struct RobustLink {
  std::uintptr_t previous = 0;
  std::uintptr_t next = 0;

  [[nodiscard]] std::uintptr_t address() const noexcept { return reinterpret_cast<std::uintptr_t>(&next); }
};

/// The kernel's `robust_list_head`. The fences keep the list sound wherever its thread is killed.
class RobustList {
 public:
  [[nodiscard]] bool is_empty() const noexcept { return first_ == end(); }

  /// From before a futex is taken until it is in the list, and likewise on leaving it.
  void set_pending(const RobustLink* link) noexcept {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    rest_[1] = link != nullptr ? link->address() | 1U : 0;
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  void add(RobustLink& link) noexcept {
    link = {end(), first_};
    if (!is_empty()) link_at(first_).previous = link.address();
    std::atomic_signal_fence(std::memory_order_seq_cst);
    first_ = link.address() | 1U;
  }

  void remove(const RobustLink& link) noexcept {
    if (link.next != end()) link_at(link.next).previous = link.previous;
    (link.previous == end() ? first_ : link_at(link.previous).next) = link.next;
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (std::uintptr_t at = first_; at != end(); at = link_at(at).next) visit(link_at(at));
  }

 private:
  [[nodiscard]] std::uintptr_t end() const noexcept { return reinterpret_cast<std::uintptr_t>(this); }
  static RobustLink& link_at(std::uintptr_t address) noexcept {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel's format.
    return *reinterpret_cast<RobustLink*>((address & ~std::uintptr_t{1}) - sizeof(std::uintptr_t));
  }

  std::uintptr_t first_;
  std::array<std::uintptr_t, 2> rest_;  ///< The offset from a link to its futex, and the pending link.
};

/// What locks need to know of a thread.
struct Locker {
  static constexpr std::uint32_t kUnknown = UINT32_MAX;

  std::uint32_t id = kUnknown;
  RobustList* list = nullptr;
  LockUser* user = nullptr;  ///< On a lane.
  bool has_leased = false;   ///< So it may hold units of a pool.
};

inline constinit thread_local Locker this_locker;

/// `this_locker`, filled in.
Locker& introduce() noexcept;

}  // namespace takt::detail
