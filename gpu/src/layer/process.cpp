#include "layer/process.hpp"

#include <dlfcn.h>
#include <pthread.h>

#include <csignal>
#include <cstdio>
#include <cstring>

#include "layer/time_slice.hpp"

namespace takt::gpu::layer {
namespace {

std::atomic<Process*> the_process{nullptr};
std::atomic<const char*> the_address{::secure_getenv(kArbiterVariable)};
std::atomic<bool> has_tasks{false};
pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;

/// Tasks would be slowed by a short slice, and no slice ends the work of their own context.
Duration choose_time_slice() {
  return has_tasks ? 0ns : can_set_time_slice() ? kShortTimeSlice : kDriverTimeSlice;
}

}  // namespace

void* real_library() noexcept {
  static void* const library = ::dlopen(kDriverName, RTLD_NOW | RTLD_NOLOAD);
  return library;
}

const cuda::Driver& real_driver() noexcept {
  static const cuda::Driver driver{real_library()};
  return driver;
}

const Settings& settings() noexcept {
  static const Settings found = [] {
    auto numbers = std::bit_cast<Settings::Numbers>(Settings{});
    char* text = ::secure_getenv(kSettingsVariable);
    for (std::int64_t& number : numbers) number = text != nullptr ? std::strtoll(text, &text, 10) : number;
    return std::bit_cast<Settings>(numbers);
  }();
  return found;
}

void log_message(const std::string& message) noexcept {
  std::ignore = std::fprintf(stderr, "takt: %s %s\n", program_invocation_short_name, message.c_str());
}

Process* Process::if_started() noexcept { return the_process.load(std::memory_order_acquire); }

Process* Process::get() noexcept {
  Process* process = if_started();
  return process != nullptr || the_address.load() == nullptr ? process : start();
}

void Process::attach_tasks(const char* address) {
  has_tasks = true;
  if (the_address.load() == nullptr) the_address = ::strdup(address);
}  // NOLINT(clang-analyzer-unix.Malloc): the atomic keeps it.

Process* Process::start() noexcept {
  ::pthread_mutex_lock(&starting);
  try {
    if (if_started() == nullptr) the_process = new Process{the_address};
  } catch (const std::bad_alloc&) {
    the_address = nullptr;
  }
  ::pthread_mutex_unlock(&starting);
  return if_started();
}

Process::Process(const char* address)
    : connection_{address, settings().make_connect_request(choose_time_slice())} {
  join_arbiter();
  if (budget_) mapping_.wait_for_peers_to_yield();
  ::pthread_atfork(nullptr, nullptr, [] {
    starting = PTHREAD_MUTEX_INITIALIZER;
    if (Process* parent = the_process.exchange(nullptr)) parent->connection_.close_after_fork();
  });
  // This runs before the driver's own handler, which was there first.
  std::ignore = std::atexit([] {
    if (Process* process = if_started()) {
      const std::scoped_lock guard{process->mutex_};
      process->is_exiting_ = true;
    }
  });

  sigset_t all{};
  ::sigfillset(&all);
  pthread_attr_t attributes{};
  ::pthread_attr_init(&attributes);
  ::pthread_attr_setsigmask_np(&attributes, &all);
  ::pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  pthread_t thread{};
  if (::pthread_create(&thread, &attributes, run_connection_thread, this) == 0)
    ::pthread_setname_np(thread, "takt-gpu");
  ::pthread_attr_destroy(&attributes);
}

/// Without its budget the program still has to keep out of the way of others.
void Process::join_arbiter() {
  ConnectRequest& request = connection_.connect_request;
  ConnectResponse response = connection_.join();
  if (request.count > 0 &&
      (response.answer == ConnectResponse::kTaken || response.answer == ConnectResponse::kDoesNotFit)) {
    if (response.answer == ConnectResponse::kDoesNotFit)
      log_message("runs without its GPU budget: " + response.reason.get());
    request.count = 0;
    response = connection_.join();
  }
  const bool is_refused = response.answer == ConnectResponse::kDoesNotFit;
  if (const std::string reason = response.reason.get();
      !reason.empty() && std::exchange(last_error_, reason) != reason)
    log_message((is_refused ? "cannot use the GPU: " : "runs outside the GPU's arbiter: ") + reason);
  const std::scoped_lock guard{mutex_};
  is_refused_ = is_refused;
  shortens_time_slice_ = request.is_time_sliced() && request.time_slice == kShortTimeSlice;
  if (request.count == 0) {
    budget_.reset();
  } else if (!budget_) {
    const Settings& own = settings();
    budget_.emplace(mapping_, 0, GpuClaim{own.budget, own.budget, 1, own.period, own.period}, true, events_);
  }
}

void* Process::run_connection_thread(void* self) noexcept {
  Process& process = *static_cast<Process*>(self);
  ConnectRequest& request = process.connection_.connect_request;
  for (Duration next_poll{}, next_join{}, had_budgets_at{};;) {
    try {
      const bool is_connected = process.connection_.watch(std::max(next_poll - now(), 0ns));
      const bool has_new_tasks =
          has_tasks && std::exchange(request.time_slice, 0ns) != 0ns && request.count == 0;
      if (has_new_tasks || (!is_connected && now() >= next_join)) {
        process.join_arbiter();
        next_join = now() + 50ms;
      }
    } catch (const std::bad_alloc&) {
      continue;
    }
    process.iterations_.enforce_checkpoint_timeout();
    const std::scoped_lock guard{process.mutex_};
    if (process.is_exiting_) return nullptr;
    next_poll = now() + 10ms;
    if (process.iterations_.is_evicted()) continue;
    // When one arbiter takes over from another, budgets may be the last to rejoin.
    if (process.mapping_.get_arbiter_state().has_budgets) had_budgets_at = now();
    if (now() > had_budgets_at + 1s) process.has_short_time_slice_ = false;
    process.apply_time_slice();
    process.mapping_.get_own_state().has_short_time_slice = process.has_short_time_slice_ ? 1 : 0;
    next_poll = process.best_effort_.poll(now());
    process.is_contended_.store(process.best_effort_.is_contended(), std::memory_order_relaxed);
  }
}

void Process::apply_time_slice() noexcept {
  has_short_time_slice_ =
      shortens_time_slice_ &&
      (has_short_time_slice_ || mapping_.get_arbiter_state().has_budgets.load(std::memory_order_relaxed));
  update_time_slices(has_short_time_slice_);
}

bool Process::begin_launch(const Request& request, LaunchRecord& record) noexcept {
  std::unique_lock lock{mutex_};
  if (request.kind == RequestKind::device_work) iteration_detector_.note_launch(request.kernel);
  // While it is evicted, another thread has sent the memory to the host.
  for (;; lock.lock()) {
    std::optional<WaitCondition> condition;
    if (is_refused_) {
      record.is_refused = true;
      return true;
    }
    if (iterations_.is_evicted()) {
      condition = {now() + 10ms, DelayReason::device_memory};
    } else {
      apply_time_slice();
      // The detector needs every launch, and a task's thread must reach its own throttle.
      const bool may_skip = settings().is_iterative == 0 && !has_tasks.load(std::memory_order_relaxed);
      if (!budget_ && best_effort_.try_launch_uncontended(request, may_skip)) return true;
      condition = get_throttle().begin_launch(request, now(), record);
      is_contended_.store(best_effort_.is_contended(), std::memory_order_relaxed);
    }
    if (!condition) break;
    lock.unlock();
    if (has_tasks) condition->until = std::min(condition->until, now() + 1ms);
    mapping_.wait(*condition);
    if (has_tasks) return false;
  }
  if (record.is_refused && !std::exchange(has_reported_refusal_, true)) report_refusal(request);
  return true;
}

void Process::report_refusal(const Request& request) noexcept {
  log_message(
      "is refused the launch of " + events_.get_kernel_name(request).get() +
      (best_effort_.get_delay_reason() == DelayReason::request_too_long
           ? ": it is longer than platform.gpu.longest_request, fits in no gap between jobs, and cannot be "
             "preempted in the tasks' own context; raise that limit, or launch it from another process"
           : ": the budgets on the GPU bear no further program at once, and the others' work has not ended "
             "for a minute; raise platform.gpu.preemption"));
}

void Process::end_launch(const Request& request, const LaunchRecord& record) noexcept {
  const std::scoped_lock guard{mutex_};
  get_throttle().end_launch(request, now(), record);
}

void Process::begin_job() noexcept {
  const std::scoped_lock guard{mutex_};
  const Duration time = now();
  const Duration due = release_ + settings().period;
  // One that comes much too early makes do with what is left of the last one's budget.
  if (time >= due - settings().jitter()) release_ = std::max(time, due);
  if (budget_) budget_->start_job(release_);
}

void Process::end_job() noexcept {
  const std::scoped_lock guard{mutex_};
  if (budget_) budget_->end_job(now());
}

void Process::mark_iteration(bool can_move) noexcept {
  has_marked_iteration_ = true;
  iterations_.pass_boundary(can_move);
}

void Process::mark_synchronized(std::optional<std::uintptr_t> stream_id) noexcept {
  const bool detects_iterations = settings().is_iterative != 0 && !has_marked_iteration_;
  if (!detects_iterations && !is_contended_.load(std::memory_order_relaxed)) return;
  std::unique_lock lock{mutex_};
  if (!budget_ && !iterations_.is_evicted()) best_effort_.mark_synchronized(stream_id, now());
  if (!detects_iterations || !iteration_detector_.is_boundary()) return;
  lock.unlock();
  iterations_.pass_boundary(false);
}

/// A program that never comes to a boundary would keep the others on the host for good.
bool Process::wait_for_memory() noexcept {
  return (settings().is_iterative != 0 || has_marked_iteration_) && iterations_.wait_for_memory();
}

void Process::release_events() noexcept {
  const std::scoped_lock guard{mutex_};
  if (!iterations_.is_evicted()) best_effort_.poll(now());
  best_effort_.release_events();
  if (budget_) budget_->release_events();
  events_.destroy_spare_events();
}

}  // namespace takt::gpu::layer
