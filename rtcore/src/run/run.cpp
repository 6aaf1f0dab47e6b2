#include "run/run.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "linux/procfs.hpp"
#include "linux/scheduling.hpp"
#include "observe/poster.hpp"
#include "run/watchdog.hpp"

namespace takt {
namespace {

using namespace std::chrono_literals;
using State = LaneThread::State;

constexpr std::size_t kHandlerStack = std::size_t{1} << 20;
constexpr int kMostNice = 19;
constexpr Duration kLookInterval = 100ms;  ///< For new trace sessions and readers of the board.
constexpr Duration kHostCheckInterval = 250ms;

/// The kernel's tick falls on whole milliseconds, and would delay every release that it meets. From here, the
/// releases of any multiple of 125us stay clear of it.
TimePoint clear_of_ticks(TimePoint time) {
  return std::chrono::ceil<std::chrono::milliseconds>(time) + 562'500ns;
}

}  // namespace

Run::Run(Admission admission, std::shared_ptr<Program> program, Duration length, Duration stop_timeout)
    : cast_{std::make_shared<Cast>(std::move(admission), std::move(program), length)},
      stop_timeout_{stop_timeout},
      gpu_{gpu_tasks(cast_->stage.set()).empty() ? nullptr : cast_->stage.program->accelerator},
      locks_{cast_->stage},
      notes_{cast_->stage.admission.notes} {
  Stage& stage = cast_->stage;
  try {
    if (gpu_) gpu_->begin(stage.plan(), stage.id);
    start_threads();
    const std::size_t threads = lane_threads_.size() + helpers_.size();
    await_check_ins(threads);
    require({stage.refusal, std::generic_category()}, "put a lane on its core");
    stage.failures.rethrow();
    if (stage.set().platform.lock_memory && stage.plan().scheduler != Scheduler::none) memory_.emplace();

    StrayThreads strays;
    stage.epoch = clear_of_ticks(Clock::now() + time_to_settle());
    stage.phase.store(Stage::kRunning);
    await_check_ins(2 * threads);
    require({stage.refusal, std::generic_category()}, "give a lane its reservation");
    supervisor_.emplace(Thread::kSmallStack, [this, strays = std::move(strays)] { supervise(strays); });
  } catch (...) {
    halt();
    stage.admission.claim.reset();
    stage.program->stop.reset();
    throw;
  }
}

Run::~Run() {
  request_stop();
  supervisor_.reset();
}

void Run::request_stop() {
  const std::scoped_lock guard{mutex_};
  if (!final_) cast_->stage.program->stop.request();
}

void Run::start_threads() {
  Stage& stage = cast_->stage;
  if (stage.admission.has_monitor_task) {
    stage.program->bindings.back().job = [monitor = &cast_->monitor](Job&) { monitor->look(); };
  }
  stage.program->post->simulated = kNoTimeout;
  for (NamedLock& lock : stage.program->locks) lock.run.set(stage.id);
  // The servers' lanes come last.
  for (const Lane& lane : stage.plan().lanes) {
    if (!lane.server) {
      cast_->threads.push_back(cast_->lanes.emplace_back(std::make_unique<LaneRunner>(stage, lane)).get());
    } else if (stage.program->services[*lane.server]) {
      cast_->servers.push_back(std::make_unique<ServerRunner>(stage, lane, *lane.server));
      cast_->threads.push_back(cast_->servers.back().get());
    } else {
      notes_.push_back(
          fmt::format("Server {} ran nothing, since the program made no takt::Server for it.", lane.name));
    }
  }
  stage.live_lanes = cast_->threads.size() - (stage.admission.has_monitor_task ? 1 : 0);
  for (LaneThread* lane : cast_->threads) {
    lane->meet(cast_->threads);
    lane_threads_.emplace_back(lane->stack(), [cast = cast_, lane] { lane->run(); });
  }
  for (const Watchdog& watchdog : stage.plan().watchdogs) {
    std::vector<LaneThread*> lanes;
    for (LaneThread* thread : cast_->threads) {
      const Lane& lane = thread->lane();
      if (lane.core == watchdog.core && lane.kind != Lane::Kind::unreserved) lanes.push_back(thread);
    }
    helpers_.emplace_back(Thread::kSmallStack, [this, &stage, &watchdog, lanes = std::move(lanes)] {
      run_watchdog(stage, watchdog, lanes, dismissed_);
    });
  }
  for (const auto& server : cast_->servers) {
    if (server->lane().absence > 0ns && stage.set().servers[server->server()].reclaim)
      helpers_.emplace_back(Thread::kSmallStack, [runner = server.get()] { runner->lend_idle_time(); });
  }
  if (MissMonitor::is_needed(stage.set(), *stage.program) && !stage.admission.has_monitor_task) {
    helpers_.emplace_back(kHandlerStack, [this] { cast_->monitor.run(); });
  }
}

/// It polls, so that a lane need not spend its first budget on waking this thread.
void Run::await_check_ins(std::size_t count) const {
  while (cast_->stage.checked_in < count) std::this_thread::sleep_for(500us);
}

Duration Run::time_to_settle() const {
  const Stage& stage = cast_->stage;
  Duration longest{};
  for (const Lane& lane : stage.plan().lanes) {
    Duration first = lane.server ? 0ns : kNever;
    for (const std::size_t task : lane.tasks)
      first = std::min(first, stage.set().tasks[task].is_event() ? 0ns : stage.set().tasks[task].offset);
    longest = std::max(longest, LaneThread::settling_time(stage.plan(), lane) + lane.lead - first);
  }
  return longest + 20ms + 200us * std::ssize(stage.plan().lanes);
}

void Run::await_event(std::uint32_t seen, TimePoint limit) const {
  cast_->stage.program->stop.events.wait(seen, limit);
}

void Run::supervise(StrayThreads strays) {
  Stage& stage = cast_->stage;
  StopSignal& stop = stage.program->stop;
  Thread::set_name("takt-supervisor");
  set_nice(kLeastNice);
  std::ignore = set_affinity(stage.admission.claim->spare_cores());
  std::optional<Poster> poster{stage};
  const auto sleep_until = [&](TimePoint time) {
    for (auto seen = stop.events.load(); !stop.is_requested() && Clock::now() < time;
         seen = stop.events.load()) {
      description_.repeat();
      if (Clock::now() >= next_host_check_) check_host();
      const TimePoint next_post = poster->serve([&] { return report(); });
      await_event(seen, std::min({time, next_post, locks_.look(), Clock::now() + kLookInterval}));
    }
  };
  const auto look_for_strays = [&] {
    const std::vector<std::string> found = strays.look(cast_->lanes);
    const std::scoped_lock guard{mutex_};
    notes_.insert(notes_.end(), found.begin(), found.end());
  };

  sleep_until(stage.epoch);
  cpu_at_epoch_ = cpu_time(CLOCK_PROCESS_CPUTIME_ID);
  const TimePoint end = stage.epoch + stage.end;
  for (Duration pause = 10ms; !stop.is_requested() && Clock::now() < end;
       pause = std::min<Duration>(2 * pause, 1s)) {
    sleep_until(std::min(Clock::now() + pause, end));
    look_for_strays();
  }
  for (const auto& server : cast_->servers) server->close_account();
  check_host();
  await_last_jobs();
  await_servers();
  const TimePoint ended = std::min(Clock::now(), stop.time());
  const Duration cpu = cpu_since_epoch();
  halt();

  locks_.look();
  stop_detector_.join_thread();
  Report report = snapshot(ended);
  report.cpu = cpu;
  poster.reset();
  description_.emit_end(report, ended - stage.epoch);
  stage.admission.claim.reset();
  memory_.reset();
  const std::scoped_lock guard{mutex_};
  final_ = std::move(report);
  stop.reset();
  ended_.notify_all();
}

void Run::check_host() {
  Stage& stage = cast_->stage;
  std::vector<pid_t> lane_threads(cast_->threads.size());
  std::ranges::transform(cast_->threads, lane_threads.begin(), &LaneThread::thread);
  if (!host_monitor_.check_host(lane_threads, Clock::now() - stage.epoch)) stage.program->stop.request();
  next_host_check_ = Clock::now() + kHostCheckInterval;
}

bool Run::is_over() const {
  const std::scoped_lock guard{mutex_};
  return final_.has_value();
}

std::uint64_t Run::misses() const {
  if (const std::scoped_lock guard{mutex_}; final_) return count_misses(*final_);
  const Stage& stage = cast_->stage;
  const Duration now = std::min(Clock::now(), stage.program->stop.time()) - stage.epoch;
  std::uint64_t count = 0;
  for (std::size_t i = 0; i < stage.user_tasks(); ++i)
    count += stage.program->ledgers[i].count_misses(stage.set().tasks[i], stage.end, now);
  return count;
}

/// Jobs that were released in time may finish, until their deadlines.
void Run::await_last_jobs() const {
  const Stage& stage = cast_->stage;
  for (auto seen = stage.program->stop.events.load(); !stage.is_ending();
       seen = stage.program->stop.events.load()) {
    Duration last = -kNever;
    for (const auto& runner : cast_->lanes) {
      if (runner->state() != State::serving) continue;
      for (const std::size_t index : runner->lane().tasks) {
        const Task& task = stage.set().tasks[index];
        const Duration release = stage.program->ledgers[index].resume.get();
        if (task.is_event()) last = std::max(last, stage.end + task.relative_deadline());
        if (release >= stage.end) continue;
        const Duration latest = release + task.period * ((stage.end - 1ns - release) / task.period);
        last = std::max(last, latest + task.relative_deadline());
      }
    }
    if (Clock::now() > stage.epoch + last) return;
    await_event(seen, stage.epoch + last + 1ns);
  }
}

/// What the last jobs have posted gets one more budget.
void Run::await_servers() const {
  const Stage& stage = cast_->stage;
  const TimePoint start = Clock::now();
  std::vector<std::string> unused;
  for (const auto& server : cast_->servers) {
    const Duration period = stage.set().servers[server->server()].period;
    const TimePoint limit = start + std::min(std::max<Duration>(period, 10ms), stop_timeout_);
    while (!stage.is_ending() && Clock::now() < limit && server->read(unused).unfinished > 0)
      std::this_thread::sleep_for(500us);
  }
}

void Run::halt() {
  Stage& stage = cast_->stage;
  const TimePoint halted = Clock::now();
  stage.phase.store(Stage::kHalted);
  for (LaneThread* lane : cast_->threads) lane->wake_to_halt();
  for (bool waiting = true; waiting;) {
    const auto seen = stage.program->stop.events.load();
    waiting = false;
    for (std::size_t i = 0; i < lane_threads_.size(); ++i)
      waiting = hurry(*cast_->threads[i], halted) || waiting;
    if (waiting) await_event(seen, Clock::now() + 2ms);
  }
  dismissed_ = true;
  cast_->monitor.dismiss();
  // A watchdog that was charged for a stall of the machine can be in debt for seconds.
  for (Thread& helper : helpers_) helper.make_ordinary();
  helpers_.clear();
  if (gpu_) gpu_->end();

  for (std::size_t i = 0; i < lane_threads_.size(); ++i) {
    LaneThread& runner = *cast_->threads[i];
    const auto job = runner.running_job();
    if (!job || !runner.abandon()) continue;
    set_nice(kMostNice, runner.thread());
    lane_threads_[i].detach();
    const std::scoped_lock guard{mutex_};
    notes_.push_back(fmt::format("A job of {} did not return, so its thread was left running{}.",
                                 job->task ? stage.set().tasks[*job->task].name : runner.lane().name,
                                 job->task ? " and on_stop was not called" : ""));
  }
  lane_threads_.clear();
}

/// Returns whether the lane is still worth waiting for.
bool Run::hurry(LaneThread& lane, TimePoint halted) const {
  const State state = lane.state();
  if (state == State::exited || state == State::starting) return state == State::starting;
  const auto job = lane.running_job();
  const TimePoint due = job && job->task ? cast_->stage.epoch + job->deadline : halted;
  // A throttled lane would wait out its period. One that sleeps is left alone, because the kernel never frees
  // the bandwidth of a thread that leaves SCHED_DEADLINE while asleep.
  if (Clock::now() > due && status_of({::getpid(), lane.thread()}).runnable)
    std::ignore = give_up_reservation(lane.thread());
  return !job || Clock::now() < std::max(due, halted) + stop_timeout_;
}

Duration Run::cpu_since_epoch() const {
  return std::max(cpu_time(CLOCK_PROCESS_CPUTIME_ID) - cpu_at_epoch_.load(), 0ns);
}

Report Run::snapshot(TimePoint now) const {
  const Stage& stage = cast_->stage;
  const Duration time = std::max(now - stage.epoch, 0ns);
  Report report{
      .scheduler = stage.plan().scheduler, .duration = std::min(time, stage.end), .cpu = cpu_since_epoch()};
  for (std::size_t i = 0; i < stage.user_tasks(); ++i) {
    report.tasks.push_back(stage.program->ledgers[i].read(stage.set().tasks[i], report.duration, time));
    report.tasks.back().core = stage.plan().lanes[stage.plan().tasks[i].lane].core;
  }
  for (const auto& runner : cast_->lanes) {
    const auto job = runner->running_job();
    if (job && job->overruns && job->deadline < time && job->task && *job->task < stage.user_tasks())
      ++report.tasks[*job->task].overruns;
  }
  {
    const std::scoped_lock guard{mutex_};
    report.notes = notes_;
  }
  for (const ServerSpec& server : stage.set().servers) report.servers.push_back({.name = server.name});
  for (const auto& server : cast_->servers) report.servers[server->server()] = server->read(report.notes);
  std::ranges::copy(stage.failures.notes(), std::back_inserter(report.notes));
  locks_.add_to(report);
  if (gpu_) gpu_->describe(report);
  add_findings(stage, cast_->lanes, {host_monitor_.get_notes(), stop_detector_.get_stop_count()}, report);
  return report;
}

Report Run::report() const {
  if (const std::scoped_lock guard{mutex_}; final_) return *final_;
  return snapshot(std::min(Clock::now(), cast_->stage.program->stop.time()));
}

Report Run::wait() {
  if (Thread::is_current()) return report();
  {
    std::unique_lock lock{mutex_};
    ended_.wait(lock, [&] { return final_.has_value(); });
  }
  cast_->stage.failures.rethrow();
  host_monitor_.throw_if_failed();
  return report();
}

bool Run::has_hung_job() const {
  return std::ranges::any_of(cast_->threads, [](const auto& lane) { return lane->state() != State::exited; });
}

}  // namespace takt
