#pragma once

#include <mutex>

#include <takt/recorder.hpp>

#include "output.hpp"

namespace takt {

/// The side of a recorder that is not on a lane: it turns what the ring holds into MCAP and writes that.
/// Every call is safe from any thread.
class Recording {
 public:
  enum class DropCause : std::uint8_t { buffer_full, oversized, closed, unwritten };

  Recording(const std::filesystem::path& file, const RecorderOptions& options);

  /// `fields` are those of a series.
  std::uint16_t add_channel(const TopicSpec& topic, std::vector<std::string> fields = {});

  /// Does a short stretch of the work. Returns whether there is more that it could do at once.
  bool flush();

  /// False if it was closed already.
  bool close();

  [[nodiscard]] RecorderStatus status() const;

  /// Empty if nothing went wrong.
  [[nodiscard]] std::string describe_losses() const;

  /// Safe on a lane.
  void count_drop(DropCause cause, std::size_t record_size) noexcept;

  /// In bytes of the user's data.
  [[nodiscard]] std::size_t get_max_record_size() const { return ring.capacity() / 4; }

  detail::RecordRing ring;
  std::atomic<bool> flush_posted{false};

 private:
  static constexpr std::size_t kDropCauseCount = 4;

  struct Channel {
    std::vector<std::string> keys;  ///< Of a series, as JSON.
    std::uint32_t sequence = 0;
  };

  std::size_t take_records();
  [[nodiscard]] std::string describe_drop_cause(DropCause cause) const;
  void log_new_drops();
  void add_record(std::span<const std::byte> record);
  /// Since 1970. Simulated time starts at the last real time stamp before it, so the file stays in order.
  Duration to_wall_time(TimePoint time, bool is_simulated);
  void add_log_line(Duration wall_time, Recorder::Level level, const std::string& text);
  void add_message(std::uint16_t channel, Duration wall_time, std::string_view data);

  const std::string name_;
  const RecorderOptions options_;
  const Duration wall_offset_;  ///< Fixed, so that setting the clock does not disturb the file's order.
  Duration last_wall_time_;
  const TimePoint simulated_start_;
  std::optional<Duration> simulated_start_wall_time_;
  std::mutex mutex_;
  Output file_;
  std::optional<Output> terminal_;
  std::vector<Channel> channels_;
  std::array<std::atomic<std::uint64_t>, kDropCauseCount> drop_counts_{};
  std::array<std::uint64_t, kDropCauseCount> logged_drop_counts_{};
  std::atomic<std::size_t> last_oversized_size_{0};
  bool closed_ = false;
};

}  // namespace takt
