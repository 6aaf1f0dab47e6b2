#pragma once

// Boost 1.74's coroutine support uses std::exchange without including it.
#include <utility>

#include <takt/clock.hpp>
#include <takt/detail/doorbell.hpp>
#include <takt/detail/job_pool.hpp>
#include <takt/executor.hpp>

#include <boost/asio/io_context.hpp>

namespace takt {

class AsioService;

/// Runs soft jobs of any length, and Boost.Asio's handlers, on one thread and within one of the task file's
/// `servers`. Link `takt::servers`.
///
/// Jobs run while the executor does. Those that are left when a run ends wait for the next.
class Server {
 public:
  using executor_type = boost::asio::io_context::executor_type;

  /// Throws if the task set has no such server, if it has a `Server` already, or if tasks are running.
  Server(Executor& executor, std::string_view name);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Stops the run, if there is one, since a task could still post.
  ~Server();

  /// Queues a job of up to 224 bytes. Returns false if the queue is full, and then `job` is left as it was.
  /// Safe on any thread and on a lane, provided that moving or copying the job is; it is destroyed on the
  /// server.
  template <std::invocable Function>
  bool post(Function&& job) {
    return post(std::forward<Function>(job), TimePoint{kNever});
  }

  /// Jobs with a soft deadline run in that order, before those without. A late one still runs, and is
  /// counted.
  template <std::invocable Function>
  bool post(Function&& job, TimePoint deadline) {
    if (!jobs_->put(std::forward<Function>(job), deadline)) return false;
    bell_->ring();
    return true;
  }

  template <std::invocable Function>
  bool post(Function&& job, Duration within) {
    return post(std::forward<Function>(job), get_current_time() + std::min(within, kNever));
  }

  /// For sockets, timers, strands and `co_spawn`. Asio allocates and takes locks without inheritance, so a
  /// task uses `post` instead.
  [[nodiscard]] executor_type get_executor() noexcept { return context().get_executor(); }
  [[nodiscard]] boost::asio::io_context& context() noexcept;

  /// Whether the run is ending, so that a long job should give up.
  [[nodiscard]] bool cancelled() const noexcept;

  [[nodiscard]] const ServerSpec& spec() const noexcept;

  /// Each report of the executor gets the notes that `describe` adds. It is called on any thread.
  void add_to_reports(std::function<void(std::vector<std::string>& notes)> describe);

 private:
  std::shared_ptr<AsioService> service_;
  detail::JobPool* jobs_;
  detail::Doorbell* bell_;
};

}  // namespace takt
