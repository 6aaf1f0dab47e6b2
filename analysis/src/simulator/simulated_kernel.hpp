#pragma once

#include <takt/detail/fifo_budget.hpp>

#include "simulator/kernel_reservation.hpp"
#include "simulator/simulated_lane.hpp"
#include "simulator/simulated_server.hpp"
#include "simulator/supply.hpp"

namespace takt {

/// Schedules the lanes of one core, or of several that they move between.
class SimulatedKernel {
 public:
  SimulatedKernel(World& world, const std::vector<std::size_t>& lanes, std::size_t cores,
                  const Reservation& watchdog);

  /// When something next happens; `kNever` once every lane is done.
  [[nodiscard]] Duration next_event() const {
    Duration next = timers_.top().time;
    for (const Thread* thread : running_) next = std::min(next, thread->event);
    return next;
  }

  /// Goes to `next_event`, or to `limit` if that is sooner. False if there is no more to do.
  bool advance(Duration limit);

  /// An event or the GPU has news for a lane of the plan, which need not be one of these.
  void rouse(std::size_t lane, Duration now, bool for_gpu);

  [[nodiscard]] Duration now() const { return now_; }

  /// The simulation is over.
  void cut_off();

 private:
  enum class Class { deadline, fifo, sliced, job_deadline, rate_monotonic, first_come };

  struct Thread {
    SimulatedLane lane;
    std::unique_ptr<SimulatedServer> server{};  ///< Runs in place of the lane, which is then empty.
    std::size_t index;                          ///< In the plan.
    Class policy;
    KernelReservation reservation;
    detail::FifoBudget budget;
    std::optional<detail::PeriodicBudget> refills{};  ///< A server's, in its place.
    Duration rank{};                                  ///< Under fixed priorities; the least goes first.
    Duration patience{};                              ///< Its longest deadline, until it exits.
    Duration key{};                                   ///< Its place among the ready threads.
    Duration left{};                                  ///< CPU time to the end of its step.
    Duration spin_to{};                               ///< Or the time at which the step ends.
    Duration credit{};  ///< CPU time to its demotion, or to the end of its slice.
    Duration used{};    ///< Since the last grant.
    Duration event{};   ///< While it runs: when it next needs attention.
    Duration caught{};  ///< While it runs: when it is found out of budget.
    bool spins = false;
    bool demoted = false;
    bool throttled = false;
    Duration idle_until = -kNever;    ///< While it sleeps between jobs.
    Duration awaits_until = -kNever;  ///< While it sleeps on the GPU.
    Duration may_return{};            ///< When a lane that has left its reservation may take it again.

    std::uint64_t held = 0;        ///< The locks with which it has closed the gate.
    Duration inherited = kNever;   ///< The key of the most urgent thread that it holds up.
    std::optional<Step> retry{};   ///< A step that it has to wait for,
    Duration waits_from = kNever;  ///< since this,
    std::size_t waits_for = 0;     ///< and because of this lock.
    bool is_blocked = false;       ///< Asleep for that, with no timer.
  };

  [[nodiscard]] Class class_of(const Lane& lane) const;
  [[nodiscard]] Duration last_deadline() const;
  void advance_to(Duration time);
  void on_timer(Thread& thread);
  static void grant(Thread& thread, Duration wake);
  void on_refill(Thread& thread);
  void await_refill(Thread& thread);
  static void demote(Thread& thread);
  [[nodiscard]] bool has_job_under_way() const;
  bool attend(Thread& thread);
  bool take_step(Thread& thread);
  void sleep(Thread& thread, Duration until);
  void make_ready(Thread& thread);
  void set_key(Thread& thread);
  bool put_back(Thread& thread);
  void choose();
  void foresee(Thread& thread) const;
  [[nodiscard]] Duration time_caught(const Thread& thread) const;

  // In simulated_gate.cpp. Those that take a step return whether the thread keeps the CPU.
  bool take_lock_step(Thread& thread, const Step& step);
  bool pass_gate(Thread& thread, const Step& step);
  bool close_gate(Thread& thread, const Step& step);
  bool unlock(Thread& thread, std::size_t lock);
  void wait_for(Thread& thread, const Step& step, std::size_t lock);
  void end_wait(Thread& thread);
  void unblock(Thread& thread, Duration now);
  void make_absent(Thread& thread);
  void end_absence(Thread& thread) const;
  void rekey(Thread& thread);
  [[nodiscard]] std::uint64_t in_the_way(const Thread& thread) const;

  [[nodiscard]] const Lane& lane_of(const Thread& thread) const { return world_.plan.lanes[thread.index]; }
  [[nodiscard]] std::size_t id_of(const Thread& thread) const {
    return static_cast<std::size_t>(&thread - threads_.data());
  }

  World& world_;
  std::size_t cores_;
  Duration now_;
  Supply supply_;
  Duration supplied_{};
  Duration interrupt_;
  Share beat_share_;
  Duration arrivals_{};  ///< Counts threads into the ready queue, to order those of equal rank.
  std::vector<Thread> threads_;
  std::uint64_t held_ = 0;
  std::vector<Thread*> running_;
  detail::TimeQueue timers_;
  detail::TimeQueue ready_;
};

}  // namespace takt
