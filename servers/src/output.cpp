#include "output.hpp"

namespace takt {

using namespace std::chrono_literals;

Output::Output(Descriptor file, bool is_new, const std::optional<fs::path>& sync_directory)
    : file_{std::make_shared<Descriptor>(std::move(file))},
      writer_{make_writer(file_)},
      syncer_{sync_directory ? std::make_unique<FileSyncer>(file_, *sync_directory) : nullptr},
      is_new_{is_new} {}

std::error_code Output::error() const {
  return error_ == 0 && syncer_ ? syncer_->get_error() : std::error_code{error_, std::generic_category()};
}

void Output::advance() {
  collect(0ns);
  start();
}

void Output::start() {
  if (under_way_ || is_idle()) return;
  if (!writing_) {
    handed_over_ += filling_.size();
    writing_ = std::make_shared<std::string>(std::exchange(filling_, {}));
  }
  writer_->start(writing_, writing_->size() - (handed_over_ - taken_),
                 is_new_ ? static_cast<std::int64_t>(taken_) : -1);
  under_way_ = true;
}

bool Output::collect(Duration patience) {
  const std::optional<long> result = under_way_ ? writer_->result(patience) : std::nullopt;
  if (!result) return false;
  under_way_ = false;
  // The kernel cancels the writes of a thread that ends, as a server's does with each run.
  failing_ = *result < 0 && *result != -ECANCELED && *result != -EINTR && *result != -EAGAIN;
  if (failing_) error_ = static_cast<int>(-*result);
  if (*result <= 0) return false;
  taken_ += static_cast<std::uint64_t>(*result);
  for (; !ends_.empty() && ends_.front() <= taken_; ends_.pop_front()) ++written_;
  if (taken_ == handed_over_) writing_.reset();
  return true;
}

std::uint64_t Output::close(Duration timeout) {
  collect(0ns);
  failing_ = false;
  for (TimePoint timeout_at = Clock::now() + timeout; !is_idle() && !failing_ && Clock::now() < timeout_at;) {
    start();
    if (collect(std::max(timeout_at - Clock::now(), 1ns))) timeout_at = Clock::now() + timeout;
  }
  const bool has_timed_out = !is_idle() && !failing_;
  if (has_timed_out) error_ = ETIMEDOUT;
  writer_.reset();
  file_.reset();
  if (syncer_) has_timed_out ? syncer_->abandon() : syncer_->finish(timeout);
  return ends_.size();
}

}  // namespace takt
