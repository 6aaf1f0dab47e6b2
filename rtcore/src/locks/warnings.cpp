#include "locks/warnings.hpp"

#include <cstdio>
#include <deque>
#include <mutex>

#include <takt/detail/locker.hpp>
#include <takt/queue.hpp>

#include "locks/lock_user.hpp"

namespace takt {
namespace {

constexpr std::size_t kMostKept = 32;

struct Journal {
  Queue<warnings::Line> lines{kMostKept};
  Queue<LockWarning> deadlocks{kMostKept};

  std::recursive_mutex mutex;  ///< Guards the rest. A handler may cause a warning itself.
  std::function<void(const LockWarning&)> handler;
  std::deque<LockWarning> kept;
  std::uint64_t count = 0;

  void tell(const LockWarning& warning) {
    const std::scoped_lock guard{mutex};
    kept.push_back(warning);
    ++count;
    if (kept.size() > kMostKept) kept.pop_front();
    if (handler) return handler(warning);
    std::ignore = std::fprintf(stderr, "takt: %s\n", warning.text.c_str());
  }
};

/// Never destroyed, since threads may lock while the process exits.
Journal& journal() {
  static Journal& only = *new Journal;
  return only;
}

void announce() noexcept {
  if (LockUser* const lane = detail::this_locker.user) return lane->alert();
  warnings::publish();
}

}  // namespace

void on_lock_warning(std::function<void(const LockWarning&)> handler) {
  const std::scoped_lock guard{journal().mutex};
  journal().handler = std::move(handler);
}

void warnings::add(const Line& line) noexcept {
  if (journal().lines.push(line)) announce();
}

void warnings::add(LockWarning warning) {
  if (journal().deadlocks.push(std::move(warning))) announce();
}

void warnings::publish() noexcept {
  try {
    while (const auto line = journal().lines.pop()) journal().tell({line->data()});
    while (const auto deadlock = journal().deadlocks.pop()) journal().tell(*deadlock);
  } catch (...) {  // NOLINT(bugprone-empty-catch): the handler's failure is not the locking thread's.
  }
}

std::uint64_t warnings::count() {
  const std::scoped_lock guard{journal().mutex};
  return journal().count;
}

std::vector<LockWarning> warnings::since(std::uint64_t count) {
  const std::scoped_lock guard{journal().mutex};
  const std::deque<LockWarning>& kept = journal().kept;
  return {
      kept.end() - static_cast<std::ptrdiff_t>(std::min<std::uint64_t>(journal().count - count, kept.size())),
      kept.end()};
}

}  // namespace takt
