#pragma once

#include <functional>
#include <iosfwd>
#include <memory>

#include <takt/report.hpp>

/// Sharing a GPU between processes: `takt gpu serve`, `status` and `run`. Link `takt::gpu`; docs/gpu.md is
/// the manual.
namespace takt {

/// How programs without a budget share what the budgets leave.
enum class GpuPolicy { fair, timeslice, disengaged_timeslice };

constexpr std::array<std::string_view, 3> words(GpuPolicy /*type*/) {
  return {"fair", "timeslice", "disengaged-timeslice"};
}

struct ArbiterOptions {
  std::string device = "0";  ///< CUDA's number for it.
  GpuPolicy policy = GpuPolicy::fair;
  Duration interval = std::chrono::milliseconds{10};  ///< Between decisions, or the longest slice.
  GpuPlatform platform{};
  std::optional<std::string> group{};    ///< Its members may connect, beside the owner and root.
  std::optional<Duration> kill_after{};  ///< Kills a program without a budget whose request takes this long.
  std::function<void(const std::string&)> log{};  ///< Is told of kills, on the arbiter's thread.
  Duration slice = std::chrono::seconds{1};       ///< The turn of an iterative job.
};

/// Serves a device on a thread of its own while it lives.
class GpuArbiter {
 public:
  /// Throws if there is no such device, or it has an arbiter.
  explicit GpuArbiter(const ArbiterOptions& options = {});
  GpuArbiter(const GpuArbiter&) = delete;
  GpuArbiter& operator=(const GpuArbiter&) = delete;
  ~GpuArbiter();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

struct GpuStatus {
  struct Budget {
    std::string name{};
    Duration budget{};
    Duration period{};
    double use = 0;  ///< Its share of the device, lately.
    GpuReport counts{};
  };
  struct Client {
    int process = 0;
    std::string program{};
    double weight = 1;
    double use = 0;  ///< By its work without a budget.
    std::uint64_t requests = 0;
    std::uint64_t overlong = 0;  ///< Of those that were timed.
    Duration longest{};          ///< Of the overlong ones,
    std::string kernel{};        ///< and its name.
    std::vector<Budget> budgets{};
    std::uint64_t iterations = 0;
    std::string turn{};          ///< Of an iterative job: "alone", "packed", "waits", or "waits on the host".
    double delayed = 0;          ///< The share of the time in which takt held one of its calls, lately.
    std::string delay_reason{};  ///< The latest, if it was held.
  };
  struct Outsider {
    int process = 0;
    std::string program{};
  };

  std::string device{};
  GpuPolicy policy = GpuPolicy::fair;
  GpuPlatform platform{};
  std::vector<Client> clients{};
  /// Programs that use the device outside the arbiter, and so void the verdict. Empty if nvidia-smi can't
  /// say.
  std::optional<std::vector<Outsider>> outsiders{};
};

/// Watches the device's clients for that long. Throws if it has no arbiter.
GpuStatus gpu_status(const std::string& device = "0", Duration over = std::chrono::milliseconds{500});

std::ostream& operator<<(std::ostream& out, const GpuStatus& status);
std::string to_json(const GpuStatus& status);

struct GpuCommand {
  std::vector<std::string> words{};
  ArbiterOptions arbiter{};  ///< For the one that is started if none runs. `kill_after` holds either way.
  double weight = 1;         ///< Its processes share it.
  /// These two give a reservation to the first of its processes that uses the device.
  std::optional<Duration> budget{};
  std::optional<Duration> period{};
  /// Limits for each of its processes.
  std::optional<std::uint64_t> memory{};
  std::optional<std::uint64_t> contexts{};
  std::optional<std::uint64_t> streams{};
  /// Finds its iterations from its synchronizations, unless it marks them, and makes room for its first
  /// allocations.
  bool is_iterative = false;
  /// In place of the arbiter's device: it starts on the best of these, and moves if it can save itself.
  std::vector<std::string> devices{};
  std::vector<double> speeds{};  ///< Its own on each of them. Default: alike.
};

/// Runs an unmodified program under the arbiter, and returns its exit status, or 128 + the signal that ended
/// it. Signals are passed on if no other thread of this process takes them. Throws if it can't be started, or
/// its budget does not fit.
int run_on_gpu(const GpuCommand& command);

}  // namespace takt
