#include "recording.hpp"

#include <fcntl.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cmath>

#include "mcap.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;
using Json = nlohmann::ordered_json;

constexpr std::uint16_t kLogChannel = 1;
constexpr std::size_t kRecordsAtOnce = 256;
constexpr std::size_t kLongestEcho = std::size_t{64} << 10;

std::string dump(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

/// The name and fields by which Foxglove knows a log.
TopicSpec log_topic() {
  const Json integer{{"type", "integer"}};
  const Json text{{"type", "string"}};
  const Json timestamp{{"type", "object"}, {"properties", {{"sec", integer}, {"nsec", integer}}}};
  const Json fields{{"timestamp", timestamp}, {"level", integer}, {"message", text},
                    {"name", text},           {"file", text},     {"line", integer}};
  return {"log", "json", "foxglove.Log", "jsonschema", dump({{"type", "object"}, {"properties", fields}})};
}

std::size_t checked_size(std::size_t buffer) {
  if (buffer < 4096 || buffer > std::size_t{1} << 30)
    throw Error{Error::Kind::input, "a recorder's buffer must be between 4KiB and 1GiB"};
  return buffer;
}

Output open_recording_file(const fs::path& path, bool overwrite) {
  const auto fail = [&](const std::string& cause) {
    throw Error{Error::Kind::input, fmt::format("{}: {}", path.string(), cause)};
  };
  const auto check_call = [&](long result) {
    if (result < 0) fail("cannot record to it: " + error_of(result).message());
  };
  Descriptor file{::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666)};
  check_call(file.get());
  struct stat status{};
  check_call(::fstat(file.get(), &status));
  if (S_ISCHR(status.st_mode)) return {std::move(file), false};
  if (S_ISBLK(status.st_mode)) fail("it is a block device; record to a file");
  // The size counts only under the lock, and the file is truncated only by the lock's holder.
  if (::flock(file.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK)
    fail("another recorder is writing to it (the file is locked); choose another name");
  check_call(::fstat(file.get(), &status));
  if (status.st_size > 0) {
    if (!overwrite) fail("it holds something already; choose another name, or set overwrite");
    check_call(::ftruncate(file.get(), 0));
  }
  std::error_code unresolved;
  return {std::move(file), S_ISREG(status.st_mode), fs::canonical(path, unresolved).parent_path()};
}

}  // namespace

Recording::Recording(const std::filesystem::path& file, const RecorderOptions& options)
    : ring{checked_size(options.buffer)},
      name_{file.string()},
      options_{options},
      wall_offset_{std::chrono::system_clock::now().time_since_epoch() - Clock::now().time_since_epoch()},
      last_wall_time_{Clock::now().time_since_epoch() + wall_offset_},
      simulated_start_{is_time_simulated() ? get_current_time() : TimePoint{}},
      file_{open_recording_file(file, options.overwrite)},
      channels_(1) {
  if (options.echo) terminal_.emplace(Descriptor{::fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0)}, false);
  mcap::begin(file_.batch());
  add_channel(log_topic());
}

std::uint16_t Recording::add_channel(const TopicSpec& topic, std::vector<std::string> fields) {
  TopicSpec described = topic;
  Json properties = Json::object();
  for (std::string& field : fields) {
    if (properties.contains(field))
      throw Error{Error::Kind::input,
                  fmt::format(R"(series "{}" has the field "{}" twice)", topic.name, field)};
    properties[field] = {{"type", "number"}};
    field = dump(field);
  }
  if (!fields.empty())
    described = {topic.name, "json", topic.name, "jsonschema",
                 dump({{"type", "object"}, {"properties", properties}})};

  const std::scoped_lock guard{mutex_};
  if (channels_.size() > UINT16_MAX)
    throw Error{Error::Kind::input, "a recording holds at most 65,534 topics"};
  const auto id = static_cast<std::uint16_t>(channels_.size());
  channels_.push_back({std::move(fields)});
  mcap::add_channel(file_.batch(), id, described);
  return id;
}

bool Recording::flush() {
  const std::scoped_lock guard{mutex_};
  if (closed_) return false;
  file_.advance();
  // While the disk is behind, records stay in the ring, so that memory is bounded and the tasks hear of
  // drops.
  const bool has_more = file_.batch().size() < ring.capacity() && take_records() == kRecordsAtOnce;
  file_.advance();
  if (terminal_) terminal_->advance();
  if (!ring.is_half_full()) flush_posted = false;
  return has_more;
}

std::size_t Recording::take_records() {
  const std::size_t count =
      ring.read(kRecordsAtOnce, [&](std::span<const std::byte> record) { add_record(record); });
  if (count < kRecordsAtOnce) log_new_drops();
  return count;
}

void Recording::count_drop(DropCause cause, std::size_t record_size) noexcept {
  if (cause == DropCause::oversized) last_oversized_size_.store(record_size, std::memory_order_relaxed);
  drop_counts_[static_cast<std::size_t>(cause)].fetch_add(1, std::memory_order_release);
}

std::string Recording::describe_drop_cause(DropCause cause) const {
  switch (cause) {
    case DropCause::oversized:
      return fmt::format(
          "each was larger than {} bytes, a quarter of RecorderOptions::buffer. The last had {} bytes, which "
          "needs a buffer of {}",
          get_max_record_size(), last_oversized_size_.load(), 4 * last_oversized_size_);
    case DropCause::closed:
      return "they came after close()";
    case DropCause::unwritten:
      return "close() could not write them";
    case DropCause::buffer_full:
      break;
  }
  return file_.error() ? "the buffer was full"
                       : "its server or its disk did not keep up. Raise the budget, or for bursts the buffer";
}

void Recording::log_new_drops() {
  for (std::size_t cause = 0; cause < kDropCauseCount; ++cause) {
    const std::uint64_t total = drop_counts_[cause];
    if (const std::uint64_t count = total - std::exchange(logged_drop_counts_[cause], total); count > 0) {
      add_log_line(to_wall_time(get_current_time(), is_time_simulated()), Recorder::Level::warning,
                   fmt::format("the recorder dropped {} records, since {}", count,
                               describe_drop_cause(static_cast<DropCause>(cause))));
    }
  }
}

void Recording::add_record(std::span<const std::byte> record) {
  const std::byte* in = record.data();
  const auto [stamp, render, channel, is_simulated] = detail::unpack<Recorder::Head>(in);
  const Duration time = to_wall_time(stamp, is_simulated);
  if (render != nullptr) {
    try {
      add_log_line(time, static_cast<Recorder::Level>(channel), render(in));
    } catch (const fmt::format_error& error) {
      add_log_line(
          time, Recorder::Level::error,
          fmt::format("cannot format \"{}\": {}", detail::unpack<std::string_view>(in), error.what()));
    }
  } else if (const auto& keys = channels_.at(channel).keys; keys.empty()) {
    add_message(channel, time, detail::unpack<std::string_view>(in));
  } else {
    std::string object = "{";
    for (const std::string& key : keys) {
      const auto value = detail::unpack<double>(in);
      object += std::isfinite(value) ? fmt::format("{}:{},", key, value) : key + ":null,";
    }
    object.back() = '}';
    add_message(channel, time, object);
  }
  file_.count_record();
}

Duration Recording::to_wall_time(TimePoint time, bool is_simulated) {
  if (is_simulated) {
    if (!simulated_start_wall_time_) simulated_start_wall_time_ = last_wall_time_;
    return *simulated_start_wall_time_ + (time - simulated_start_);
  }
  const Duration wall_time = time.time_since_epoch() + wall_offset_;
  last_wall_time_ = std::max(last_wall_time_, wall_time);
  return wall_time;
}

void Recording::add_log_line(Duration wall_time, Recorder::Level level, const std::string& text) {
  const std::string quoted = dump(text);
  add_message(
      kLogChannel, wall_time,
      fmt::format(
          R"({{"timestamp":{{"sec":{},"nsec":{}}},"level":{},"message":{},"name":"","file":"","line":0}})",
          wall_time / 1s, (wall_time % 1s).count(), static_cast<int>(level), quoted));
  if (!terminal_ || terminal_->batch().size() > kLongestEcho) return;
  // As JSON escapes it, a line can't steer the terminal.
  constexpr std::array kPrefixes{"", "debug: ", "", "warning: ", "error: "};
  terminal_->batch() += fmt::format("{}{}\n", kPrefixes.at(static_cast<std::size_t>(level)),
                                    quoted.substr(1, quoted.size() - 2));
}

void Recording::add_message(std::uint16_t channel, Duration wall_time, std::string_view data) {
  mcap::add_message(file_.batch(), channel, channels_[channel].sequence++, wall_time, data);
}

bool Recording::close() {
  const std::scoped_lock guard{mutex_};
  if (std::exchange(closed_, true)) return false;
  while (take_records() == kRecordsAtOnce) {
  }
  mcap::end(file_.batch());
  drop_counts_[static_cast<std::size_t>(DropCause::unwritten)] += file_.close(options_.close_timeout);
  if (terminal_) terminal_->close(std::min<Duration>(options_.close_timeout, 100ms));
  return true;
}

RecorderStatus Recording::status() const {
  RecorderStatus status{.written = file_.written(), .error = file_.error()};
  for (const auto& count : drop_counts_) status.dropped += count;
  return status;
}

std::string Recording::describe_losses() const {
  std::vector<std::string> sentences;
  if (const std::error_code error = file_.error()) {
    sentences.push_back(fmt::format("Writing the recording {} failed ({}).", name_,
                                    error == std::errc::timed_out
                                        ? "the disk made no progress for " + to_string(options_.close_timeout)
                                        : error.message()));
  }
  for (std::size_t cause = 0; cause < kDropCauseCount; ++cause) {
    if (const std::uint64_t count = drop_counts_[cause]; count > 0) {
      sentences.push_back(fmt::format("{} dropped {} records, since {}.",
                                      sentences.empty() ? "The recording " + name_ : "It", count,
                                      describe_drop_cause(static_cast<DropCause>(cause))));
    }
  }
  return fmt::format("{}", fmt::join(sentences, " "));
}

}  // namespace takt
