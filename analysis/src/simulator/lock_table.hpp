#pragma once

#include <algorithm>
#include <deque>

#include <takt/locks.hpp>
#include <takt/report.hpp>

namespace takt {

/// Who has each lock of a simulation and who is next, first come first served.
class LockTable {
 public:
  explicit LockTable(const TaskSet& set)
      : names_{lock_names(set)}, queues_(names_.size()), taken_at_(names_.size()) {
    reports_.reserve(names_.size());
    for (const std::string& name : names_) reports_.push_back({name});
  }

  [[nodiscard]] const std::vector<std::string>& names() const { return names_; }
  [[nodiscard]] const std::vector<LockReport>& reports() const { return reports_; }

  /// Joins the queue unless it has. Returns whether it has the lock.
  bool request(std::size_t lock, std::size_t lane, Duration now) {
    std::deque<std::size_t>& queue = queues_[lock];
    if (std::ranges::count(queue, lane) == 0) queue.push_back(lane);
    if (queue.front() != lane) return false;
    ++reports_[lock].taken;
    taken_at_[lock] = now;
    return true;
  }

  void note_wait(std::size_t lock, Duration wait) {
    reports_[lock].longest_wait = std::max(reports_[lock].longest_wait, wait);
  }

  /// Returns the lane that is next.
  std::optional<std::size_t> release(std::size_t lock, Duration now) {
    reports_[lock].longest_hold = std::max(reports_[lock].longest_hold, now - taken_at_[lock]);
    queues_[lock].pop_front();
    return queues_[lock].empty() ? std::nullopt : std::optional{queues_[lock].front()};
  }

 private:
  std::vector<std::string> names_;
  std::vector<std::deque<std::size_t>> queues_;
  std::vector<Duration> taken_at_;
  std::vector<LockReport> reports_;
};

}  // namespace takt
