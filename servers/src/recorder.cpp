#include <iostream>

#include <takt/server.hpp>

#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include "recording.hpp"

namespace takt {
namespace {

namespace asio = boost::asio;

/// In short stretches, so that the server's other work goes on between them.
void flush(const std::weak_ptr<Recording>& weak, const Server::executor_type& server) {
  const std::shared_ptr<Recording> recording = weak.lock();
  if (recording && recording->flush()) asio::post(server, [weak, server] { flush(weak, server); });
}

/// A timer spares the tasks from waking the server.
void flush_every(Duration interval, const std::weak_ptr<Recording>& weak,
                 const Server::executor_type& server) {
  auto timer = std::make_shared<asio::steady_timer>(server, interval);
  timer->async_wait([=](const boost::system::error_code& /*error*/) mutable {
    timer.reset();
    flush(weak, server);
    if (!weak.expired()) flush_every(interval, weak, server);
  });
}

}  // namespace

Recorder::Recorder(Server& server, const std::filesystem::path& file, const RecorderOptions& options)
    : server_{server},
      recording_{std::make_shared<Recording>(file, options)},
      ring_{&recording_->ring},
      largest_{recording_->get_max_record_size() + kRecordOverhead} {
  const std::weak_ptr weak = recording_;
  server.add_to_reports([weak](std::vector<std::string>& notes) {
    const std::shared_ptr<Recording> recording = weak.lock();
    if (std::string losses = recording ? recording->describe_losses() : ""; !losses.empty())
      notes.push_back(std::move(losses));
  });
  // A write's end may wake the server, which the plan allows for once a period.
  flush_every(std::max<Duration>(server.spec().period, std::chrono::milliseconds{10}), weak,
              server.get_executor());
}

Recorder::~Recorder() {
  try {
    if (!recording_->close()) return;
    if (const std::string losses = recording_->describe_losses(); !losses.empty())
      std::cerr << "takt: " << losses << '\n';
  } catch (const std::exception& error) {
    std::cerr << "takt: cannot close a recording: " << error.what() << '\n';
  }
}

Recorder::Topic Recorder::topic(const TopicSpec& spec) { return Topic{recording_->add_channel(spec)}; }

std::uint16_t Recorder::add_series(const std::string& name, std::vector<std::string> fields) {
  if (fields.empty()) throw Error{Error::Kind::input, "a series needs at least one field"};
  return recording_->add_channel({.name = name}, std::move(fields));
}

void Recorder::count_drop(std::size_t packed_size) noexcept {
  using Cause = Recording::DropCause;
  const std::size_t max_size = largest_.load(std::memory_order_relaxed);
  const Cause cause = packed_size <= max_size ? Cause::buffer_full
                      : max_size == 0         ? Cause::closed
                                              : Cause::oversized;
  recording_->count_drop(cause, packed_size - kRecordOverhead);
}

void Recorder::request_flush() noexcept {
  if (recording_->flush_posted.load(std::memory_order_relaxed) || recording_->flush_posted.exchange(true))
    return;
  server_.post([weak = std::weak_ptr{recording_}, &server = server_] { flush(weak, server.get_executor()); });
}

RecorderStatus Recorder::status() const { return recording_->status(); }

RecorderStatus Recorder::close() {
  largest_ = 0;
  recording_->close();
  return status();
}

}  // namespace takt
