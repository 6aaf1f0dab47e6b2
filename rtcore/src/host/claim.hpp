#pragma once

#include <mutex>

#include <takt/plan.hpp>

#include "host/core_locks.hpp"
#include "host/cpusets.hpp"

namespace takt {

/// How to get CAP_SYS_NICE. `setcap` is left out: it makes the loader ignore LD_LIBRARY_PATH.
inline constexpr const char* kGrantSysNice =
    "run as root; or grant it as an ambient capability, with AmbientCapabilities=CAP_SYS_NICE CAP_IPC_LOCK "
    "in "
    "a systemd unit or with `sudo -E setpriv --reuid=$UID --regid=$(id -g) --init-groups "
    "--inh-caps=+sys_nice,+ipc_lock --ambient-caps=+sys_nice,+ipc_lock env "
    "LD_LIBRARY_PATH=\"$LD_LIBRARY_PATH\" "
    "PROGRAM`; in Docker, add --cap-add=SYS_NICE --cap-add=IPC_LOCK";

/// The kernel admits less SCHED_DEADLINE bandwidth than the plan reserves.
class BandwidthError : public Error {
 public:
  BandwidthError(const std::string& message, int available)
      : Error{Kind::machine, message}, available_permille{available} {}

  int available_permille;  ///< Of one core.
};

/// All that a plan needs of the machine, held until destruction: its cores, their partitions, and the
/// kernel's settings. The constructor proves that the kernel will accept the plan, or throws `Error`.
class Claim {
 public:
  struct PinnedThread {
    pid_t thread = 0;
    int core = 0;
  };

  explicit Claim(const Plan& plan);

  /// Puts the calling thread on one of the plan's cores, and adds it to `get_pinned_threads`.
  [[nodiscard]] std::error_code enter(int core) const;

  /// For `HostMonitor`. See `Cpusets` for the last three.
  [[nodiscard]] const std::vector<int>& get_cores() const { return cores_; }
  [[nodiscard]] const std::vector<int>& get_partitioned_cores() const { return partitioned_cores_; }
  [[nodiscard]] std::vector<PinnedThread> get_pinned_threads() const;
  [[nodiscard]] std::error_code pin_thread(const PinnedThread& pinned) const;
  [[nodiscard]] std::optional<std::string> find_partition_fault(int core) const;
  void repair_partition(int core) const;
  [[nodiscard]] std::optional<fs::path> restore_process_cgroup() const;

  /// The cores that the plan leaves to other threads.
  [[nodiscard]] const std::vector<int>& spare_cores() const { return spare_; }

  /// What the user should know about this machine.
  [[nodiscard]] const std::vector<std::string>& notes() const { return notes_; }

 private:
  void claim_deadline(const Plan& plan);
  void claim_fifo(const Plan& plan);
  void claim_global(const Plan& plan);
  void partition_cores();
  void request_hrtick(const Plan& plan);
  void add_latency_notes();
  void refuse_other_reservations(bool partitioned) const;
  void wait_for_bandwidth(std::optional<int> core, double share) const;
  [[nodiscard]] std::error_code probe_deadline(std::optional<int> core, double share) const;

  std::vector<int> cores_;  ///< Those that have lanes.
  std::vector<int> spare_;
  std::vector<int> partitioned_cores_;
  std::vector<std::string> notes_;
  CoreLocks locks_;  ///< Outlives the janitor.
  std::optional<Cpusets> cpusets_;
  std::optional<Janitor> janitor_;
  Descriptor idle_latency_;
  mutable std::mutex pinned_threads_mutex_;
  mutable std::vector<PinnedThread> pinned_threads_;
};

/// The cores of a plan that have lanes, ascending.
std::vector<int> busy_cores(const Plan& plan);

/// The cores that this process can use beside the plan's.
std::vector<int> cores_beside(const Plan& plan);

}  // namespace takt
