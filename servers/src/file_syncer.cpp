#include "file_syncer.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <atomic>
#include <condition_variable>
#include <mutex>

namespace takt {

struct FileSyncer::State {
  enum class Phase : std::uint8_t { running, finishing, abandoned, finished };

  void run(std::shared_ptr<const Descriptor> file, const fs::path& directory) {
    Thread::set_name("takt-sync");
    // Not every directory can be opened for reading, or synced.
    if (const Descriptor entries = Descriptor::open(directory, O_RDONLY)) ::fsync(entries.get());
    TimePoint next_sync = Clock::now() + kSyncInterval;
    Phase requested = Phase::running;
    for (off_t synced_size = 0; (requested = wait_for_request(next_sync)) == Phase::running;) {
      next_sync = Clock::now() + kSyncInterval;
      struct stat status{};
      if (::fstat(file->get(), &status) == 0 && status.st_size != synced_size && sync_data(*file))
        synced_size = status.st_size;
    }
    sync_data(*file);
    // close() would keep the lock for as long as io_uring or a forked child refers to the open file.
    if (requested == Phase::finishing) ::flock(file->get(), LOCK_UN);
    file.reset();  // On NFS, close() waits for the server too.
    const std::scoped_lock guard{mutex};
    phase = Phase::finished;
    phase_changed.notify_all();
  }

  Phase wait_for_request(TimePoint timeout_at) {
    std::unique_lock lock{mutex};
    phase_changed.wait_for(lock, timeout_at - Clock::now(), [&] { return phase != Phase::running; });
    return phase;
  }

  bool sync_data(const Descriptor& file) {
    // EINVAL is for a pipe, which has nothing to sync.
    if (::fdatasync(file.get()) == 0 || errno == EINVAL) return true;
    error = errno;
    return false;
  }

  std::mutex mutex;
  std::condition_variable phase_changed;
  Phase phase = Phase::running;
  std::atomic<int> error{0};
};

FileSyncer::FileSyncer(std::shared_ptr<const Descriptor> file, fs::path directory)
    : state_{std::make_shared<State>()},
      thread_{Thread::kSmallStack,
              [state = state_, file = std::move(file), directory = std::move(directory)]() mutable {
                state->run(std::move(file), directory);
              }} {}

FileSyncer::~FileSyncer() { abandon(); }

void FileSyncer::finish(Duration timeout) {
  std::unique_lock lock{state_->mutex};
  state_->phase = State::Phase::finishing;
  state_->phase_changed.notify_all();
  if (state_->phase_changed.wait_for(lock, timeout,
                                     [&] { return state_->phase == State::Phase::finished; })) {
    lock.unlock();
    thread_.join();
  } else {
    state_->error = ETIMEDOUT;
    thread_.detach();
  }
}

void FileSyncer::abandon() {
  const std::scoped_lock guard{state_->mutex};
  if (state_->phase == State::Phase::running) state_->phase = State::Phase::abandoned;
  state_->phase_changed.notify_all();
  thread_.detach();
}

std::error_code FileSyncer::get_error() const { return {state_->error, std::generic_category()}; }

}  // namespace takt
