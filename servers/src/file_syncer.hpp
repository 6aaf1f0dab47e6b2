#pragma once

#include <memory>

#include <takt/time.hpp>

#include "linux/file.hpp"
#include "linux/thread.hpp"

namespace takt {

/// Calls fdatasync() on a growing file every `kSyncInterval`, on a thread of its own, so that a slow sync
/// delays neither the writes nor the caller.
class FileSyncer {
 public:
  static constexpr Duration kSyncInterval = std::chrono::milliseconds{500};

  /// `directory` holds the file's entry, and is synced once.
  FileSyncer(std::shared_ptr<const Descriptor> file, fs::path directory);
  FileSyncer(const FileSyncer&) = delete;
  FileSyncer& operator=(const FileSyncer&) = delete;
  ~FileSyncer();

  /// Syncs once more and releases the file's flock(). If that takes longer than `timeout`, the error becomes
  /// ETIMEDOUT and the thread goes on alone.
  void finish(Duration timeout);

  /// Like `finish`, for a file with a write still in flight: does not wait, and leaves the flock() to be
  /// released when that write ends.
  void abandon();

  /// The last error. From any thread.
  [[nodiscard]] std::error_code get_error() const;

 private:
  struct State;

  std::shared_ptr<State> state_;
  Thread thread_;
};

}  // namespace takt
