#pragma once

#include <atomic>
#include <deque>

#include "file_syncer.hpp"
#include "writer.hpp"

namespace takt {

/// Records on their way to one descriptor: a batch that is being written, and one that is being filled. What
/// a failing disk does not take is kept and tried again, so the file never has a hole.
class Output {
 public:
  /// `is_new` says that it is a regular file, empty and written by nobody else. With `sync_directory`, the
  /// directory that holds it, a `FileSyncer` keeps it synced.
  Output(Descriptor file, bool is_new, const std::optional<fs::path>& sync_directory = {});

  /// Append to this, and then call `count_record` if that was one of the user's.
  [[nodiscard]] std::string& batch() { return filling_; }
  void count_record() { ends_.push_back(handed_over_ + filling_.size()); }

  /// Moves on as far as it can without waiting.
  void advance();
  [[nodiscard]] bool is_idle() const { return filling_.empty() && !writing_; }

  /// Writes and syncs the rest, and closes the descriptor. Gives up once the file has made no progress for
  /// `timeout`. Returns the count of records that were not written.
  std::uint64_t close(Duration timeout);

  /// From any thread.
  [[nodiscard]] std::uint64_t written() const { return written_; }
  [[nodiscard]] std::error_code error() const;

 private:
  void start();
  bool collect(Duration patience);

  std::shared_ptr<const Descriptor> file_;
  std::unique_ptr<Writer> writer_;
  std::unique_ptr<FileSyncer> syncer_;
  bool is_new_;
  std::string filling_;
  std::shared_ptr<std::string> writing_;
  bool under_way_ = false;
  bool failing_ = false;
  std::uint64_t handed_over_ = 0;   ///< Where `writing_` ends in the file,
  std::uint64_t taken_ = 0;         ///< how far it has got,
  std::deque<std::uint64_t> ends_;  ///< and where each record beyond that ends.
  std::atomic<std::uint64_t> written_{0};
  std::atomic<int> error_{0};
};

}  // namespace takt
