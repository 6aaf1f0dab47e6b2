#pragma once

#include <functional>

#include <takt/plan.hpp>

#include "planner/unit.hpp"
#include "planner/wakeups.hpp"

namespace takt {

/// The choices that the planner makes for one core.
struct Setting {
  static constexpr int kFull = 256;

  bool queue_shared = false;  ///< Shared lanes, or a core's only lane, are queued instead of framed.
  Duration beat{};            ///< The watchdog's period; zero if there is none.
  int headroom = 0;           ///< Out of `kFull`, which about doubles each budget.
  int reclaimed = 0;          ///< Out of `kFull`: the part of their deadline added for lanes that reclaim.
};

struct LaneModel {
  UnitList units{};
  Lane::Kind kind = Lane::Kind::framed;
  Duration lead{};
  Duration work{};                   ///< CPU time in one period of the reservation, before interrupts.
  Duration sleep{};                  ///< Framed lanes only.
  Duration burst{};                  ///< Queued lanes only: how far their work can be ahead of its rate.
  std::int64_t periods_per_job = 1;  ///< Above 1 where a deadline is longer than the kernel allows.
  /// For an event task, whose wake-ups the kernel must take at any time: its deadline equals its period, and
  /// each stretch of a job between sleeps has the whole reservation.
  int stretches = 0;

  std::uint64_t locks = 0;  ///< As in `Lane`.
  std::uint64_t gate = 0;
  Duration longest_hold{};    ///< The CPU time of its longest section on those locks.
  Duration lock_costs{};      ///< In one period, for the gate and for clearing the way.
  Duration gate_allowance{};  ///< What each stretch of an event task leaves for waiting at the gate.
  Duration gate_wait{};       ///< The longest, from waking to passing it.
  Duration blocking{};        ///< The part of that which the tests have to add.
  std::vector<Duration> wakeup_gaps{};  ///< The least gap of each stream of wake-ups that it causes.
  bool fluid = false;
  bool reclaims = false;
  int priority = 0;
  std::optional<std::size_t> grid{};  ///< Set only if the core's lanes are all known to keep to theirs.
  Duration from_others{};             ///< What other lanes' wake-ups can cost it in one period.
  Duration need{};       ///< `work` with the interrupts. The reservation's runtime adds headroom to it.
  Duration reclaimed{};  ///< The part of the headroom that is there because the lane reclaims.
  Reservation reservation{};

  [[nodiscard]] bool sleeps() const {
    return std::ranges::any_of(units, [](const Unit* unit) { return unit->frame.sleep > 0ns; });
  }
  /// How often a frame sleeps, or in a queue one job.
  [[nodiscard]] std::int64_t most_sleeps() const {
    std::int64_t most = 0;
    for (const Unit* unit : units) most = std::max(most, unit->frame.sleeps);
    return most;
  }
  [[nodiscard]] bool is_tame() const {
    return kind == Lane::Kind::framed && !fluid && sleep == 0ns && periods_per_job == 1;
  }
  [[nodiscard]] bool listens() const { return std::ranges::any_of(units, &Unit::listens); }
};

/// A section that holds up other lanes.
struct Blocker {
  const Unit::Hold* hold = nullptr;
  const LaneModel* lane = nullptr;  ///< Null for one without a reservation.
  Duration wall{};                  ///< From closing the gate to opening it.
  Duration blocks{};                ///< The part of that which more urgent work does not account for.
  Duration longest_wait{};          ///< What it comes to for the lanes that do wait.
};

/// Whether `Setting::queue_shared` would change one of the units' lanes.
bool has_queued_form(const UnitList& units);

/// The lanes of one core, or of all cores under `global`, with reservations that follow a `Setting`.
class CoreModel {
 public:
  CoreModel(const Rules& rules, const UnitList& units, bool queue_shared);

  /// Sizes every reservation.
  void apply(const Setting& setting, Effort& effort);

  /// Scales the budgets down to what the kernel accepts, so that a plan which fails can still run.
  void squeeze();

  /// Finds how long sections take with the present budgets, and so each lane's wait at the gate.
  void time_sections(Effort& effort);

  /// Whether some lane needs holding to its budget.
  [[nodiscard]] bool needs_watchdog() const;

  /// How far a lane can pass its budget before it is stopped.
  [[nodiscard]] Duration overshoot() const;

  /// The budget that `work` takes, with the ticks and beats that land on it.
  [[nodiscard]] Duration with_clock_interrupts(Duration work) const;

  [[nodiscard]] Interference watchdog_load() const;

  /// Whether the core can be so busy for a second that the kernel runs `kFairServer` among the lanes. Lanes
  /// use their whole budgets, except those for which `keeps_wcet` is true.
  [[nodiscard]] bool may_run_fair_server(const std::function<bool(const LaneModel&)>& keeps_wcet = {}) const;
  [[nodiscard]] Interference get_fair_server_load() const;

  /// What wake-ups cost the core without being in any budget, once in each busy period.
  [[nodiscard]] Duration unbudgeted_wakeups() const;

  [[nodiscard]] std::int64_t servers() const { return servers_; }

  /// An ordinary thread wakes once at most in a job, since it can't run and sleep again while a lane is
  /// ready. The executor has two of its own, and a server may have one that writes files and one that
  /// reclaims. With a GPU there are the arbiter, the link to it, and the driver's and a neighbour's threads.
  [[nodiscard]] std::int64_t ordinary_threads() const {
    return 2 + std::ssize(unreserved) + 2 * servers_ + (rules.gpu ? 4 : 0);
  }

  [[nodiscard]] Share bandwidth() const;

  /// No setting reserves less than this.
  [[nodiscard]] Share least_bandwidth() const;

  Rules rules;
  std::vector<LaneModel> lanes;  ///< Those with a reservation. The most urgent first.
  UnitList unreserved;
  Reservation watchdog{};
  std::uint64_t shared_locks = 0;  ///< Those that close a gate here.
  std::vector<Blocker> blockers;

 private:
  void add_lane(UnitList units, Lane::Kind kind);
  void shape_server(LaneModel& lane) const;
  void shape_for_events(LaneModel& lane) const;
  void shape_framed(LaneModel& lane) const;
  void shape_queued(LaneModel& lane, Share spare) const;
  void assign_priorities();
  void find_gates();
  void make_room_for_gate(LaneModel& lane, Duration longest) const;
  [[nodiscard]] Blocker time_section(const Unit::Hold& hold, const LaneModel* holder, const LaneModel* waiter,
                                     Effort& effort) const;
  [[nodiscard]] bool outranks(const LaneModel& a, const LaneModel& b) const;
  [[nodiscard]] bool jumps_queue(const LaneModel& lane) const;
  void find_grids();
  void size_need(LaneModel& lane, bool orderly, std::size_t& steps) const;
  [[nodiscard]] Landings count_landings(const LaneModel& lane, Duration span, std::size_t& steps) const;

  Grids grids_;
  bool sections_meet_fair_server_ = false;
  std::int64_t servers_ = 0;
  Wakeups all_wakeups_;
  Wakeups preemptors_;  ///< Of the lane that is being sized.
};

}  // namespace takt
