#pragma once

#include <array>
#include <optional>
#include <vector>

#include <takt/exact_period.hpp>

#include "arithmetic.hpp"

namespace takt {

/// The instants at which a lane wakes.
struct Grid {
  Grid(const ExactPeriod& exact_period, Duration origin)
      : period{exact_period}, phase{(origin % period.span + period.span) % period.span} {}

  ExactPeriod period;
  Duration phase;
  bool operator==(const Grid&) const = default;
};

/// Wake-ups that meet a running lane.
struct Landings {
  Wide preempting = 0;
  Wide other = 0;
  Wide work = 0;                ///< Nanoseconds for which the preemptors run, without their overshoots,
  std::int64_t preemptors = 0;  ///< and how many they are.
};

/// The lanes of a core, where each wakes only on its grid. That holds under `fifo` even for a lane that
/// overruns, which under `deadline` the kernel replenishes at times of its own. Timers that expire together
/// share one interrupt, so with harmonic periods most wake-ups can't land on a given lane at all.
class Grids {
 public:
  /// Returns the grid's place; empty if there are too many different grids for this to be worth its time.
  std::optional<std::size_t> add(const Grid& grid, Duration latency) {
    const auto place =
        static_cast<std::size_t>(std::ranges::find(entries_, grid, &Entry::grid) - entries_.begin());
    if (place == kMostGrids) return std::nullopt;
    if (place == entries_.size()) {
      entries_.push_back({grid});
      for (std::size_t other = 0; other <= place; ++other) {
        entries_[other].first_after.at(place) = first_after(grid, entries_[other].grid, latency);
        entries_[place].first_after.at(other) = first_after(entries_[other].grid, grid, latency);
      }
    }
    ++entries_[place].lanes;
    return place;
  }

  void clear_preemptors() {
    for (Entry& entry : entries_) {
      entry.preemptors = 0;
      entry.work = 0ns;
    }
  }
  void add_preemptor(std::size_t place, Duration work) {
    ++entries_[place].preemptors;
    entries_[place].work = std::min(entries_[place].work + work, kNever);
  }

  /// On a lane that is done within `window` of an instant of its grid, and runs within a `span` of that.
  [[nodiscard]] Landings landings(std::size_t place, Duration window, Duration span) const {
    Landings total;
    for (const Entry& entry : entries_) {
      if (entry.first_after.at(place) >= window) continue;
      const Wide instants = ceil_div(span, entry.grid.period.round_down());
      const int switches = std::min(entry.preemptors, 1);
      total.preempting += instants * switches;
      total.other += instants * (entry.lanes - switches);
      total.work += instants * entry.work.count();
      total.preemptors += entry.preemptors;
    }
    return total;
  }

  [[nodiscard]] std::size_t size() const { return entries_.size(); }

 private:
  static constexpr std::size_t kMostGrids = 16;
  struct Entry {
    Grid grid;
    int lanes = 0;
    int preemptors = 0;
    Duration work{};                                 ///< Of the preemptors, at one instant.
    std::array<Duration, kMostGrids> first_after{};  ///< How soon it can wake after an instant of each grid.
  };

  /// One that is due just before may be late enough to come after.
  static Duration first_after(const Grid& from, const Grid& next, Duration latency) {
    const auto [span, count] = get_common_divisor(from.period, next.period);
    // In units of 1/count ns.
    const Wide step = span.count();
    const Wide ahead = (Wide{(next.phase - from.phase).count()} * count % step + step) % step;
    if (ahead == 0) return span / count;
    return saturate((step - ahead) / count) <= latency ? 0ns : saturate(ahead / count);
  }

  std::vector<Entry> entries_;
};

}  // namespace takt
