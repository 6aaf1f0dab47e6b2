#include "writer.hpp"

#include <liburing.h>
#include <unistd.h>

#include <condition_variable>
#include <mutex>

#include "linux/futex.hpp"
#include "linux/thread.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

class RingWriter final : public Writer {
 public:
  RingWriter(const io_uring& ring, std::shared_ptr<const Descriptor> file)
      : ring_{ring}, file_{std::move(file)} {}

  ~RingWriter() override {
    ::io_uring_queue_exit(&ring_);
    if (!bytes_) return;
    // That only begins to cancel the write, so the kernel may read these bytes at any later time.
    static std::mutex mutex;
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): ending the program is the only safe way out.
    static auto& abandoned = *new std::vector<std::shared_ptr<const std::string>>;
    const std::scoped_lock guard{mutex};
    abandoned.push_back(std::move(bytes_));
  }

  void start(std::shared_ptr<const std::string> bytes, std::size_t offset, std::int64_t position) override {
    constexpr std::size_t kLongestWrite = std::size_t{1} << 30;

    bytes_ = std::move(bytes);
    io_uring_sqe* const request = ::io_uring_get_sqe(&ring_);
    ::io_uring_prep_write(request, file_->get(), bytes_->data() + offset,
                          static_cast<unsigned>(std::min(bytes_->size() - offset, kLongestWrite)),
                          static_cast<std::uint64_t>(position));
    // Otherwise the kernel tries it on this thread first, where it could stall or raise SIGPIPE.
    ::io_uring_sqe_set_flags(request, IOSQE_ASYNC);
    ::io_uring_submit(&ring_);
  }

  std::optional<long> result(Duration patience) override {
    if (::io_uring_sq_ready(&ring_) > 0) ::io_uring_submit(&ring_);  // The kernel was short of memory.
    io_uring_cqe* done = nullptr;
    const timespec limit = to_timespec(TimePoint{patience});
    __kernel_timespec timeout{limit.tv_sec, limit.tv_nsec};
    if ((patience > 0ns ? ::io_uring_wait_cqe_timeout(&ring_, &done, &timeout)
                        : ::io_uring_peek_cqe(&ring_, &done)) != 0)
      return std::nullopt;
    const long outcome = done->res;
    ::io_uring_cqe_seen(&ring_, done);
    bytes_.reset();
    return outcome;
  }

 private:
  io_uring ring_;
  std::shared_ptr<const Descriptor> file_;
  std::shared_ptr<const std::string> bytes_;
};

class ThreadWriter final : public Writer {
 public:
  explicit ThreadWriter(std::shared_ptr<const Descriptor> file)
      : thread_{Thread::kSmallStack, [desk = desk_, file = std::move(file)] { work(*desk, file->get()); }} {}

  ~ThreadWriter() override {
    const std::scoped_lock guard{desk_->mutex};
    desk_->dismissed = true;
    desk_->changed.notify_all();
    if (desk_->bytes) thread_.detach();
  }

  void start(std::shared_ptr<const std::string> bytes, std::size_t offset,
             std::int64_t /*position*/) override {
    const std::scoped_lock guard{desk_->mutex};
    desk_->bytes = std::move(bytes);
    desk_->offset = offset;
    desk_->changed.notify_all();
  }

  std::optional<long> result(Duration patience) override {
    std::unique_lock lock{desk_->mutex};
    if (patience > 0ns) desk_->changed.wait_for(lock, patience, [&] { return desk_->outcome.has_value(); });
    return std::exchange(desk_->outcome, std::nullopt);
  }

 private:
  struct Desk {
    std::mutex mutex;
    std::condition_variable changed;
    std::shared_ptr<const std::string> bytes;
    std::size_t offset = 0;
    std::optional<long> outcome;
    bool dismissed = false;
  };

  static void work(Desk& desk, int file) {
    Thread::set_name("takt-writer");
    std::unique_lock lock{desk.mutex};
    while (true) {
      desk.changed.wait(lock, [&] { return desk.bytes || desk.dismissed; });
      if (desk.dismissed) return;
      const std::string_view rest = std::string_view{*desk.bytes}.substr(desk.offset);
      lock.unlock();
      const long count = ::write(file, rest.data(), rest.size());
      const long outcome = count >= 0 ? count : -errno;
      lock.lock();
      desk.outcome = outcome;
      desk.bytes.reset();
      desk.changed.notify_all();
    }
  }

  std::shared_ptr<Desk> desk_ = std::make_shared<Desk>();
  Thread thread_;
};

}  // namespace

std::unique_ptr<Writer> make_writer(std::shared_ptr<const Descriptor> file) {
  if (io_uring ring{}; ::io_uring_queue_init(2, &ring, 0) == 0)
    return std::make_unique<RingWriter>(ring, std::move(file));
  return std::make_unique<ThreadWriter>(std::move(file));
}

}  // namespace takt
