#include "run/lane_thread.hpp"

#include <fcntl.h>
#include <unistd.h>

#include "linux/scheduling.hpp"
#include "observe/tracepoints.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;

constexpr Duration kFirstDeadline = 2ms;
constexpr int kMeasuringNice = -10;

bool has_kernel_reservation(const Plan& plan, const Lane& lane) {
  return lane.kind != Lane::Kind::unreserved && plan.scheduler != Scheduler::fifo;
}

}  // namespace

LaneThread::LaneThread(Stage& stage, const Lane& lane)
    : stage_{stage}, lane_{lane}, standing_{stage.plan(), lane}, sections_{stage, *this, lane} {}

Duration LaneThread::settling_time(const Plan& plan, const Lane& lane) {
  const auto& [runtime, deadline, period] = lane.reservation;
  if (!has_kernel_reservation(plan, lane)) return 0ns;
  // To the kernel, a new thread's last period began at boot, and it is throttled until that one is over.
  const Duration first_period = std::max(period - Clock::now().time_since_epoch(), 0ns);
  return first_period +
         std::max<Duration>(std::min<Duration>(period, 50ms), kFirstDeadline + period - deadline);
}

std::error_code LaneThread::reserve(Duration first_deadline) noexcept {
  if (standing_.is_fifo()) return set_fifo(lane_.priority);
  if (!has_kernel_reservation(stage_.plan(), lane_)) return {};
  // Reserving begins a period, and the first job has to wait for its deadline to pass. A second call keeps
  // the first one's deadline, so a slow task need not hold up the start.
  const auto& [runtime, deadline, period] = lane_.reservation;
  if (deadline > first_deadline)
    std::ignore = set_deadline({std::min(runtime, first_deadline), first_deadline, period});
  return set_deadline(lane_.reservation);
}

void LaneThread::meet(const std::vector<LaneThread*>& lanes) {
  for (LaneThread* other : lanes) {
    if (other != this && other->lane_.core == lane_.core && other->lane_.kind != Lane::Kind::unreserved)
      neighbours_.push_back(other);
  }
}

bool LaneThread::enter() noexcept {
  thread_ = ::gettid();
  pthread_getcpuclockid(pthread_self(), &clock_);
  Thread::set_name(lane_.name);
  standing_.set_thread(thread_);
  prepare_for_tracing();
  detail::introduce().user = &sections_;
  if (lane_.absence > 0ns) status_ = Descriptor{::open("/proc/thread-self/stat", O_RDONLY | O_CLOEXEC)};
  const int nice = set_nice(kLeastNice);
  stage_.check_in(lane_.core ? stage_.admission.claim->enter(*lane_.core) : std::error_code{});

  const bool starts = stage_.await_start();
  const bool measures = lane_.kind == Lane::Kind::unreserved && stage_.plan().scheduler != Scheduler::none;
  set_nice(measures ? kMeasuringNice : nice);
  sleeps_ = count_sleeps();
  state_ = State::serving;
  stage_.check_in(starts ? reserve(kFirstDeadline) : std::error_code{});
  return starts;
}

bool LaneThread::end_absence(TimePoint now, TimePoint wake) noexcept {
  // The kernel must see it asleep past this first deadline, and its next period begin.
  constexpr Duration kBriefly = 100us;
  const auto& [runtime, deadline, period] = lane_.reservation;
  if (now < standing_.may_return() || wake - now < 2 * kBriefly + period - deadline) return false;
  const bool has_reserved = !reserve(lane_.server ? deadline : kBriefly);
  standing_.come_back(has_reserved);
  return has_reserved;
}

void LaneThread::note_sleep() noexcept { sleeps_ = count_sleeps(); }

bool LaneThread::is_runnable() const noexcept {
  std::array<char, 64> text{};
  const std::string_view start{text.data(), static_cast<std::size_t>(std::max<long>(
                                                ::pread(status_.get(), text.data(), text.size(), 0), 0))};
  return start.substr(start.rfind(')') + 1).starts_with(" R");
}

/// A lane with a longer deadline could only come back behind this one, while this one has its reservation.
LaneThread* LaneThread::find_overrunner() const noexcept {
  const bool is_reserved = lane_.kind != Lane::Kind::unreserved && !standing_.is_demoted();
  for (LaneThread* other : neighbours_) {
    const bool could_preempt = !is_reserved || other->lane_.reservation.deadline < lane_.reservation.deadline;
    if (other->lane_.is_tame && could_preempt && other->is_overrunning() && other->is_runnable())
      return other;
  }
  return nullptr;
}

bool LaneThread::clear_the_way() noexcept {
  LaneThread* const other = find_overrunner();
  if (other != nullptr) other->standing_.make_absent();
  return other != nullptr;
}

bool LaneThread::finish() noexcept {
  detail::this_locker.user = nullptr;
  const bool abandoned = state_.exchange(State::done) == State::abandoned;
  stage_.program->stop.events.bump();
  return !abandoned;
}

void LaneThread::retire() noexcept {
  const bool is_users = lane_.server || lane_.tasks.front() < stage_.user_tasks();
  if (is_users && --stage_.live_lanes == 0 && !stage_.is_ending()) stage_.program->stop.request();
}

void LaneThread::become_ordinary() noexcept {
  set_nice(kLeastNice);
  std::ignore = give_up_reservation();
}

void LaneThread::exit() noexcept {
  state_ = State::exited;
  stage_.program->stop.events.bump();
}

Duration LaneThread::overshoot() const {
  const auto watchdog = std::ranges::find(stage_.plan().watchdogs, lane_.core, &Watchdog::core);
  return watchdog == stage_.plan().watchdogs.end() ? 0ns : watchdog->reservation.period + lane_.longest_hold;
}

}  // namespace takt
