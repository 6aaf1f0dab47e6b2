#pragma once

#include <filesystem>
#include <memory>

#include <takt/executor.hpp>

namespace takt {

struct TraceOptions {
  /// Keeps only the last few seconds, in memory, and saves them when a deadline is missed: each time in a
  /// folder miss-N, no more often than `least_gap`, and removing the oldest beyond `most_saves`.
  bool flight_recorder = false;
  Duration history = std::chrono::seconds{5};  ///< About how much it keeps.
  Duration least_gap =
      std::chrono::seconds{3};  ///< Less than `history`, or a miss may be gone before its save.
  std::size_t most_saves = 10;
};

/// Records this process with LTTng while it lives. Link `takt::trace`. It starts a session daemon only if
/// none runs, and removes the session and such a daemon again, however the process ends. It may be made
/// during a run.
class TraceSession {
 public:
  /// The executor must outlive it. Throws if the folder holds anything, or LTTng refuses.
  TraceSession(const Executor& executor, const std::filesystem::path& folder,
               const TraceOptions& options = {});
  TraceSession(const TraceSession&) = delete;
  TraceSession& operator=(const TraceSession&) = delete;
  ~TraceSession();

  /// Ends the recording once all of it is on disk, and throws if some could not be saved.
  void finish();

  /// How often the flight recorder has saved.
  [[nodiscard]] std::size_t saves() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace takt
