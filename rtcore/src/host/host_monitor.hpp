#pragma once

#include <mutex>

#include "host/admission.hpp"

namespace takt {

/// Checks during a run that the machine still grants what it granted at admission, and restores what it can.
class HostMonitor {
 public:
  explicit HostMonitor(const Admission& admission) : admission_{admission} {}

  /// Call from one thread, while the admission has its claim. `lane_threads` are the lanes' thread ids, and
  /// `time` counts from the first release. Returns false if the run has to stop.
  bool check_host(const std::vector<pid_t>& lane_threads, Duration time);

  /// From any thread: a sentence for each change that was found.
  [[nodiscard]] std::vector<std::string> get_notes() const;

  /// From any thread: throws `Error` if `check_host` has returned false.
  void throw_if_failed() const;

 private:
  struct Repair {
    std::string description;
    Duration first_time{};
    std::uint64_t count = 0;
  };

  void check_cores_online() const;
  void check_limits() const;
  void check_partitions();
  void check_pinned_threads();
  void check_unpinned_threads(const std::vector<pid_t>& lane_threads) const;
  void record_repair(const std::string& description);

  const Admission& admission_;
  Duration time_{};

  mutable std::mutex mutex_;  ///< Guards the next two.
  std::vector<Repair> repairs_;
  std::optional<std::string> failure_;
};

}  // namespace takt
