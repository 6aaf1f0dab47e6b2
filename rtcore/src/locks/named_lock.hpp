#pragma once

#include <takt/detail/relaxed.hpp>
#include <takt/mutex.hpp>
#include <takt/report.hpp>

#include "linux/futex.hpp"

namespace takt {

/// A lock of the task file, with its account. Only its holder writes that, unless it says otherwise.
class NamedLock {
 public:
  static constexpr std::size_t kOutsider =
      SIZE_MAX;  ///< In place of a task, or a server after the last task.

  NamedLock(std::string text, std::size_t number) : name{std::move(text)}, index{number} {
    mutex.named_ = this;
  }

  /// For the mutex to call.
  bool lock(TimePoint limit);
  void unlock() noexcept;

  [[nodiscard]] bool is_free() const noexcept { return mutex.word_.load(std::memory_order_relaxed) == 0; }

  /// From any thread.
  void note_wait(Duration wait) noexcept;

  void note_undeclared() noexcept;

  /// Between runs.
  void reset() noexcept;
  [[nodiscard]] LockReport read() const;

  const std::string name;
  const std::size_t index;
  Mutex mutex;
  detail::Relaxed<std::int32_t> run;  ///< The last that it was part of.

  detail::Relaxed<TimePoint> taken_at{kNoTimeout};  ///< While it is held,
  detail::Relaxed<std::size_t> holder;              ///< and by whom.
  detail::Relaxed<std::uint64_t> overlong;
  Duration section_cpu{};                     ///< Of the section that is ending, or else its whole time.
  detail::Relaxed<Duration> worst_cpu;        ///< Of those,
  detail::Relaxed<std::size_t> worst_holder;  ///< and whose it was.
  detail::Relaxed<std::size_t> last_undeclared;

 private:
  detail::Relaxed<std::uint64_t> taken_;
  detail::Relaxed<std::uint64_t> undeclared_;
  detail::Relaxed<Duration> longest_hold_;
  std::atomic<Duration> longest_wait_{};
};

}  // namespace takt
