#pragma once

#include <vector>

#include "arithmetic.hpp"

namespace takt {

/// Streams of wake-ups, each with a least gap and the CPU time that follows a wake-up.
class Wakeups {
 public:
  struct Total {
    std::int64_t count = 0;
    Duration work{};
  };

  void add(Duration gap, Duration work = {}) {
    auto stream = std::ranges::lower_bound(streams_, gap, {}, &Stream::gap);
    if (stream == streams_.end() || stream->gap != gap) stream = streams_.insert(stream, {gap});
    stream->count += 1;
    stream->work = std::min(stream->work + work, kNever);
    once_.count += 1;
    once_.work = std::min(once_.work + work, kNever);
  }

  [[nodiscard]] std::int64_t size() const { return once_.count; }

  void clear() {
    streams_.clear();
    once_ = {};
  }

  /// The most that fall in a window. Only the streams with a gap below it take time to count, and `steps`
  /// grows by their number.
  [[nodiscard]] Total within(Duration window, std::size_t& steps) const {
    Wide count = once_.count;
    Wide work = once_.work.count();
    for (auto stream = streams_.begin(); stream != streams_.end() && stream->gap < window;
         ++stream, ++steps) {
      const std::int64_t more = (window - 1ns) / stream->gap;
      count += Wide{stream->count} * more;
      work += Wide{stream->work.count()} * more;
    }
    return {saturate(count).count(), saturate(work)};
  }

 private:
  struct Stream {
    Duration gap;
    std::int64_t count = 0;
    Duration work{};
  };

  std::vector<Stream> streams_;  ///< One for each gap, ascending.
  Total once_;
};

}  // namespace takt
