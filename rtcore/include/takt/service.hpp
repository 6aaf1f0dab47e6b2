#pragma once

#include <atomic>
#include <optional>

#include <takt/report.hpp>

namespace takt {

class Executor;

/// What runs on a server's lane, as the executor sees it. Most users want `Server`, of <takt/server.hpp>.
/// Unless a call says otherwise, only that lane makes it.
class Service {
 public:
  struct Served {
    TimePoint posted;
    TimePoint deadline{kNever};
  };

  Service() = default;
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  virtual ~Service() = default;

  /// A run is about to start. Its releases fall from `epoch` to `end`.
  virtual void begin(TimePoint epoch, TimePoint end) = 0;

  /// Runs the next job, if there is one.
  virtual std::optional<Served> run_job(TimePoint now) = 0;

  /// Does one piece of other work, such as I/O, if there is any.
  virtual bool poll() = 0;

  /// Sleeps until there may be a job or `ending` is set, up to about `limit`; or does one piece of other
  /// work.
  virtual void wait(TimePoint limit) = 0;

  /// Ends a `wait`, from any thread.
  virtual void wake() noexcept = 0;

  /// From any thread: sets `unfinished` and `refused`, and adds what the user should know.
  virtual void describe(ServerReport& report, std::vector<std::string>& notes) const = 0;

  /// A stand-in gives way to any other.
  [[nodiscard]] virtual bool is_stand_in() const { return false; }

  std::atomic<bool> ending{false};  ///< The executor sets this when the run is over.
  Executor* executor = nullptr;     ///< While it is attached to one.
};

}  // namespace takt
