#pragma once

#include <array>
#include <filesystem>
#include <memory>
#include <system_error>

#include <takt/clock.hpp>
#include <takt/detail/packing.hpp>
#include <takt/detail/record_ring.hpp>
#include <takt/service.hpp>

namespace takt {

class Server;
class Recording;

struct RecorderOptions {
  std::size_t buffer = std::size_t{4}
                       << 20;  ///< Bytes that may wait for the server. A record may take a quarter.
  bool overwrite = false;      ///< Otherwise a file that holds something is an error.
  bool echo = false;           ///< Log lines also go to standard error, as far as it takes them.
  Duration close_timeout =
      std::chrono::seconds{2};  ///< How long `close` waits for a disk that takes nothing.
};

/// Records that the program has serialized itself. The fields are those of MCAP's channel and schema.
struct TopicSpec {
  std::string name{};
  std::string encoding = "json";  ///< Such as json, cdr or protobuf.
  std::string schema_name{};
  std::string schema_encoding{};  ///< Such as jsonschema or ros2msg; empty if there is no schema.
  std::string schema{};
};

struct RecorderStatus {
  std::uint64_t written = 0;  ///< Records that the file has whole.
  std::uint64_t dropped = 0;
  std::error_code error{};  ///< The last that the disk gave, even if it has recovered.
};

/// Takes records and log lines from any task without making it wait, and has a server write them to an MCAP
/// file. `write` and `log` are safe on a lane; they return false, and count a drop, if the buffer is full.
class Recorder {
 public:
  enum class Level : std::uint8_t { debug = 1, info, warning, error };

  class Topic {
    friend class Recorder;
    explicit Topic(std::uint16_t channel) : channel_{channel} {}
    std::uint16_t channel_;
  };

  template <std::size_t Fields>
  class Series {
    friend class Recorder;
    explicit Series(std::uint16_t channel) : channel_{channel} {}
    std::uint16_t channel_;
  };

  /// The server must outlive it. Throws if the file can't be made, or another recorder has it open.
  Recorder(Server& server, const std::filesystem::path& file, const RecorderOptions& options = {});
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;

  /// Closes it. If records were lost and `close` was not called, it says so on standard error.
  ~Recorder();

  [[nodiscard]] Topic topic(const TopicSpec& spec);

  /// Named numbers, stored as JSON with a schema so that tools can plot them.
  template <std::convertible_to<std::string>... Names>
  [[nodiscard]] Series<sizeof...(Names)> series(const std::string& name, const Names&... fields) {
    return Series<sizeof...(Names)>{add_series(name, {std::string{fields}...})};
  }

  bool write(Topic topic, std::span<const std::byte> data, TimePoint time = get_current_time()) noexcept {
    return write(topic, std::string_view{reinterpret_cast<const char*>(data.data()), data.size()}, time);
  }

  bool write(Topic topic, std::string_view data, TimePoint time = get_current_time()) noexcept {
    return put({time, nullptr, topic.channel_}, data);
  }

  template <std::size_t Fields>
  bool write(Series<Fields> series, const std::array<double, Fields>& values,
             TimePoint time = get_current_time()) noexcept {
    return put({time, nullptr, series.channel_}, values);
  }

  /// In fmt's syntax. The arguments are copied, and the server formats them.
  template <class... Args>
  bool log(Level level, fmt::format_string<detail::FormatArgument<Args>...> format,
           const Args&... args) noexcept {
    const fmt::string_view text = format;
    return put({get_current_time(), detail::render<decltype(detail::keep(args))...>,
                static_cast<std::uint16_t>(level)},
               std::string_view{text.data(), text.size()}, detail::keep(args)...);
  }

  template <class... Args>
  bool log(fmt::format_string<detail::FormatArgument<Args>...> format, const Args&... args) noexcept {
    return log<Args...>(Level::info, format, args...);
  }

  [[nodiscard]] RecorderStatus status() const;

  /// Writes what is left on the calling thread, ends the file and syncs it, within
  /// `close_timeout` of the last progress. Later records are dropped.
  RecorderStatus close();

 private:
  friend class Recording;

  struct Head {
    TimePoint time;
    detail::Render render = nullptr;          ///< For a log line,
    std::uint16_t channel = 0;                ///< whose level this is.
    bool is_simulated = is_time_simulated();  ///< Which clock `time` is on.
  };

  static constexpr std::size_t kRecordOverhead = sizeof(Head) + sizeof(std::size_t);

  template <class... Parts>
  bool put(const Head& head, const Parts&... parts) noexcept {
    const std::size_t size = (sizeof head + ... + detail::packed_size(parts));
    const bool taken =
        size <= largest_.load(std::memory_order_relaxed) && ring_->write(size, [&](std::byte* out) {
          detail::pack(out, head);
          (detail::pack(out, parts), ...);
        });
    if (!taken || ring_->is_half_full()) [[unlikely]] {
      if (!taken) count_drop(size);
      request_flush();
    }
    return taken;
  }

  void count_drop(std::size_t packed_size) noexcept;
  void request_flush() noexcept;
  std::uint16_t add_series(const std::string& name, std::vector<std::string> fields);

  Server& server_;
  std::shared_ptr<Recording> recording_;
  detail::RecordRing* ring_;
  std::atomic<std::size_t> largest_;  ///< Zero once it is closed.
};

}  // namespace takt
