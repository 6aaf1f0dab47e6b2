#pragma once

#include <span>
#include <vector>

#include <takt/edf.hpp>

#include "planner/grids.hpp"
#include "planner/rules.hpp"

namespace takt {

/// A lane whose releases fall on a grid, seen as one task.
struct Frame {
  Duration length{};           ///< The least time between two wake-ups.
  Duration window{};           ///< From a planned wake-up to when its jobs must be done.
  Duration work{};             ///< Of the fullest frame, with the lead and the lane's own wake-ups.
  Duration sleep{};            ///< The longest that its jobs sleep, with the delay in waking.
  std::int64_t sleeps = 0;     ///< How often.
  std::optional<Grid> grid{};  ///< Empty if it also wakes at other times, to shift or after a sleep.
};

/// What is placed together: one task, those that name the same lane, or a server.
struct Unit {
  struct Job {
    std::size_t task = 0;
    Load load{};  ///< As a queue sees it, sleeping counted as work.
    Grid grid;    ///< Of its releases, unless it shifts or is an event task.
    bool shifts = false;
    std::int64_t sleeps = 0;
    bool on_events = false;
  };

  struct Hold {
    std::size_t lock = 0;
    std::optional<std::size_t> task{};  ///< Empty for a server.
    Duration section{};
    Duration work{};  ///< With the cost of locking, and `spin`.
    Duration spin{};  ///< The longest wait for other cores.
    Duration turn{};  ///< For a lock that spans cores, the longest that this one may hold it.
    std::int64_t times = 1;
  };

  std::vector<Job> jobs{};
  std::vector<Hold> holds{};
  std::optional<std::size_t> server{};  ///< Instead of jobs. The frame is its reservation.
  std::optional<int> core{};
  Frame frame{};
  Duration locking{};  ///< The most that one job pays for its locks, with its waits for other cores.
  Duration lead{};
  Share utilization = 0;  ///< Of the wcet alone.
  Share weight = 0;       ///< How much of a core it is likely to take, for packing.
  bool pooled = false;    ///< Joins the one lane of its core.
  bool measured = false;
  bool reclaims = false;
  bool can_queue = true;
  bool listens = false;  ///< Has an event task.
  bool rests = true;     ///< Drops releases after a miss until it is back in step with the kernel.
  bool strays = false;   ///< After an overrun, may go on waking out of step with the kernel.
  std::shared_ptr<const Unit> with_catch_up{};  ///< The same under `Rules::catches_up`, if it may be used.
};

using UnitList = std::vector<const Unit*>;

Unit make_unit(const TaskSet& set, std::span<const std::size_t> tasks, const Rules& rules);
std::vector<Unit> make_units(const TaskSet& set, const Rules& rules);

/// Under the textbook model: a unit's deadline, and for each lock that one core's units share, with each
/// other or with other cores, the shortest deadline that it holds up.
Duration ideal_level(const Unit& unit);
std::array<std::optional<Duration>, kMostLocks> ideal_ceilings(const UnitList& units);

}  // namespace takt
