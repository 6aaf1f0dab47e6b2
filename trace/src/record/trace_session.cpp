#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <cmath>
#include <thread>

#include <takt/simulate.hpp>
#include <takt/trace_session.hpp>

#include "linux/file.hpp"
#include "record/lttng_session.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

/// Creates the directory and takes its flock(), since it can stay empty while another session records into
/// it.
Descriptor lock_empty_directory(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error)
    throw Error{Error::Kind::input,
                fmt::format("{}: cannot record a trace there: {}", path.string(), error.message())};
  Descriptor directory = Descriptor::open(path, O_RDONLY | O_DIRECTORY);
  if (::flock(directory.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error{
        Error::Kind::input,
        fmt::format("{}: another session is recording into it; choose another directory", path.string())};
  }
  if (!list_folder(path).empty())
    throw Error{
        Error::Kind::input,
        fmt::format("{}: it holds something already; record into a new or empty folder", path.string())};
  return directory;
}

/// Enough for all jobs of `time`, since they may be on one CPU. It is locked with the process's memory, for
/// every CPU.
std::size_t buffer_for(const TaskSet& set, Duration time) {
  constexpr double kBytesPerJob = 256;
  const double most = std::max(0x1p20, 0x1p27 / std::max(std::thread::hardware_concurrency(), 1U));
  return static_cast<std::size_t>(std::clamp(count_releases(set, time) * kBytesPerJob, 0x1p20, most));
}

}  // namespace

struct TraceSession::State {
  State(const Executor& watched, const fs::path& where, const TraceOptions& chosen)
      : executor{watched},
        options{chosen},
        directory_lock{lock_empty_directory(where)},
        folder{fs::absolute(where)},
        session{std::in_place, folder, options.flight_recorder,
                buffer_for(executor.tasks(), options.flight_recorder ? options.history : 1s)} {}

  [[nodiscard]] fs::path folder_of(std::size_t save) const {
    return folder / fmt::format("miss-{:06}", save);
  }

  /// The body of the flight recorder's thread. Misses within the gap wait for its end, or for the session's.
  void watch(const LttngSession& recording) noexcept {
    Thread::set_name("takt-flight");
    try {
      std::uint64_t saved = executor.misses();
      for (TimePoint allowed;; finished.wait(0, Clock::now() + 50ms)) {
        const bool is_last = finished.load() != 0;
        const std::uint64_t misses = executor.misses();
        saved = std::min(saved, misses);  // A new run counts from zero.
        if (misses > saved && (is_last || Clock::now() >= allowed)) {
          // A job that has only just missed may still end, which explains it better.
          finished.wait(0, Clock::now() + std::min<Duration>(options.history / 20, 100ms));
          saved = executor.misses();
          save(recording);
          allowed = Clock::now() + options.least_gap;
        }
        if (is_last) return;
      }
    } catch (...) {
      failure = std::current_exception();
    }
  }

  void save(const LttngSession& recording) {
    executor.trace_plan();
    fs::create_directory(folder_of(saves + 1));
    recording.snapshot(folder_of(saves + 1));
    if (++saves > options.most_saves) fs::remove_all(folder_of(saves - options.most_saves));
  }

  const Executor& executor;
  TraceOptions options;
  Descriptor directory_lock;
  fs::path folder;
  std::optional<LttngSession> session;
  std::atomic<std::size_t> saves{0};
  std::exception_ptr failure;
  Futex finished;
  std::optional<Thread> watcher;
};

TraceSession::TraceSession(const Executor& executor, const fs::path& folder, const TraceOptions& options) {
  if (options.history <= 0ns || options.history > 1h || options.most_saves == 0)
    throw Error{Error::Kind::input,
                "a flight recorder keeps up to an hour of history, and at least one save"};
  state_ = std::make_unique<State>(executor, folder, options);
  executor.trace_plan();
  if (auto& session = state_->session; options.flight_recorder && session)
    state_->watcher.emplace(std::size_t{1} << 20,
                            [&state = *state_, live = &*session] { state.watch(*live); });
}

TraceSession::~TraceSession() {
  try {
    finish();
  } catch (const std::exception& error) {
    std::ignore = std::fprintf(stderr, "takt: %s\n", error.what());
  }
}

void TraceSession::finish() {
  State& state = *state_;
  state.finished.store(1);
  state.watcher.reset();
  if (!state.session) return;
  try {
    state.session->stop();
  } catch (...) {
    state.failure = std::current_exception();
  }
  state.session.reset();
  state.directory_lock = {};
  if (state.failure) std::rethrow_exception(state.failure);
}

std::size_t TraceSession::saves() const { return state_->saves; }

}  // namespace takt
