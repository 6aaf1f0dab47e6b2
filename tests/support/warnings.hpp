#pragma once

#include <mutex>
#include <vector>

#include <takt/deadlock.hpp>

namespace takt::test {

/// Gathers the process's lock warnings while it lives.
class Warnings {
 public:
  Warnings() {
    on_lock_warning([this](const LockWarning& warning) {
      const std::scoped_lock guard{mutex_};
      texts_.push_back(warning.text);
    });
  }
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;
  ~Warnings() { on_lock_warning(nullptr); }

  [[nodiscard]] std::vector<std::string> texts() const {
    const std::scoped_lock guard{mutex_};
    return texts_;
  }

 private:
  mutable std::mutex mutex_;
  std::vector<std::string> texts_;
};

}  // namespace takt::test
