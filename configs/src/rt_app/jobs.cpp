#include "rt_app/jobs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "yaml_tree.hpp"

namespace takt::rt_app {
namespace {

constexpr std::int64_t kMaxEventCount = 1'000'000'000;

bool has_event_kind(const Phase& phase, Event::Kind kind) {
  return std::ranges::find(phase.events, kind, &Event::kind) != phase.events.end();
}

/// Returns the entry of `sections` that now covers `section`.
Section& cover_section(std::vector<Section>& sections, const Section& section) {
  auto found = std::ranges::find(sections, section.lock, &Section::lock);
  if (found == sections.end()) found = sections.insert(found, {.lock = section.lock, .times = 0});
  found->length = std::max(found->length, section.length);
  merge_sections(found->inner, section.inner);
  return *found;
}

/// Follows a thread through its events, and through at most three iterations of a loop. Iterations that end
/// no job, or do no work, count with their amounts multiplied.
class JobSplitter {
 public:
  /// With `woken_queue` a job's work is to wake that, and otherwise to use CPU time.
  JobSplitter(const Pacing& pacing, const std::string* woken_queue)
      : pacing_{pacing}, woken_queue_{woken_queue} {}

  JobList split(const Thread& thread) && {
    const auto add_all_phases = [&] {
      for (const Phase& phase : thread.phases) add_phase(phase);
    };
    add_all_phases();
    if (thread.has_endless_phase()) {
      add_lookahead([&] { add_phase(thread.phases.back()); });
    } else if (thread.loop_count == 1) {
      if (has_work()) end_job(pacing_.kind == Pacing::Kind::sleep ? Duration{} : last_interval_, 1);
    } else {
      // The first pass starts in the middle of a job, so the second is the typical one.
      result_.jobs.clear();
      add_all_phases();
      add_lookahead(add_all_phases);
      result_.start_delay = {};
    }
    return std::move(result_);
  }

 private:
  struct HeldMutex {
    Section section;
    std::size_t phase_number;  ///< Of the phase that locked it.
    std::int64_t repeat_count;
    bool is_unlocked = false;
  };

  /// Completes the period of the last job.
  template <class AddPhases>
  void add_lookahead(AddPhases add_phases) {
    const std::size_t job_count = result_.jobs.size();
    add_phases();
    result_.jobs.resize(job_count);
  }

  [[nodiscard]] bool is_release(const Event& event) const {
    return (pacing_.kind == Pacing::Kind::timer && event.kind == Event::Kind::timer) ||
           (pacing_.kind == Pacing::Kind::yield && event.kind == Event::Kind::yield) ||
           (pacing_.kind == Pacing::Kind::wait && event.kind == Event::Kind::wait &&
            event.resource == pacing_.wait_queue);
  }

  [[nodiscard]] bool is_work(const Event& event) const {
    return woken_queue_ != nullptr ? is_wake_event(event) && event.resource == *woken_queue_
                                   : event.kind == Event::Kind::run;
  }

  [[nodiscard]] bool has_work() const {
    return woken_queue_ != nullptr ? job_.wake_count > 0 : job_.cpu_time > Duration{};
  }

  /// Whether each iteration of a phase with no release event is a job.
  bool is_self_paced(const Phase& phase) {
    const bool sleeps = has_event_kind(phase, Event::Kind::sleep);
    if (pacing_.kind == Pacing::Kind::busy) return true;
    if (pacing_.kind == Pacing::Kind::sleep) return sleeps;
    if (!sleeps || phase.loop_count == 1 || !has_event_kind(phase, Event::Kind::run)) return false;
    add_load_change("some phases are paced by sleep and others are not, so two jobs may run back to back");
    return true;
  }

  void add_phase(const Phase& phase) {
    ++phase_number_;
    const bool has_release =
        std::ranges::any_of(phase.events, [&](const Event& event) { return is_release(event); });
    const bool ends_job = !has_release && is_self_paced(phase);
    const auto add_iterations = [&](std::int64_t repeat_count) {
      for (const Event& event : phase.events) add_event(event, repeat_count);
      if (ends_job) end_job({}, 1);
    };
    const int loop_count = phase.loop_count.value_or(3);
    if (!has_release && !ends_job) return add_iterations(loop_count);
    // The first and the last iteration share a job with another phase. Those between them are all alike.
    const bool is_idle =
        std::ranges::none_of(phase.events, [&](const Event& event) { return is_work(event); });
    add_iterations(1);
    if (loop_count > 2) add_iterations(is_idle ? loop_count - 2 : 1);
    if (loop_count > 1) add_iterations(1);
  }

  void add_event(const Event& event, std::int64_t repeat_count) {
    switch (event.kind) {
      case Event::Kind::run:
        return add_run(event.duration, repeat_count);
      case Event::Kind::timer:
        if (is_release(event)) return end_job(pacing_.interval.value_or(event.duration), repeat_count);
        add_load_change("a timer before its endless phase became a sleep");
        [[fallthrough]];
      case Event::Kind::sleep:
        check_nothing_held("sleeps");
        return add_repeated(trailing_sleep_, event.duration, repeat_count);
      case Event::Kind::yield:
        if (is_release(event)) end_job(pacing_.interval.value_or(Duration{}), repeat_count);
        return;
      case Event::Kind::lock:
        return lock_mutex(event.resource, repeat_count);
      case Event::Kind::unlock:
        return unlock_mutex(event.resource);
      case Event::Kind::wait:
        return add_wait(event, repeat_count);
      case Event::Kind::wake_one:
      case Event::Kind::wake_all:
        if (is_work(event)) job_.wake_count = std::min(job_.wake_count + repeat_count, kMaxEventCount);
    }
  }

  void add_run(Duration duration, std::int64_t repeat_count) {
    has_run_ = true;
    add_repeated(job_.cpu_time == Duration{} ? leading_sleep_ : job_.sleep_time,
                 std::exchange(trailing_sleep_, {}), 1);
    add_repeated(job_.cpu_time, duration, repeat_count);
    for (HeldMutex& held : held_mutexes_)
      add_repeated(held.section.length, duration, held.phase_number == phase_number_ ? 1 : repeat_count);
  }

  void add_wait(const Event& event, std::int64_t repeat_count) {
    const bool holds_mutex = !event.is_suspend && find_held(event.mutex) != nullptr;
    if (holds_mutex) unlock_mutex(event.mutex);
    if (is_release(event)) {
      end_job(pacing_.interval.value_or(Duration{}), repeat_count);
    } else if (has_run_) {  // A wait that comes only before the first run just delays the start.
      check_nothing_held("waits");
      add_load_change(fmt::format("the time that a job waits for {} is left out", excerpt(event.resource)));
    }
    if (holds_mutex) lock_mutex(event.mutex, 1);
  }

  HeldMutex* find_held(const std::string& mutex) {
    const auto found = std::ranges::find_if(
        held_mutexes_, [&](const HeldMutex& held) { return held.section.lock == mutex; });
    return found != held_mutexes_.end() ? &*found : nullptr;
  }

  void lock_mutex(const std::string& mutex, std::int64_t repeat_count) {
    if (HeldMutex* held = find_held(mutex)) {
      if (!std::exchange(held->is_unlocked, false))
        add_load_change(fmt::format("it locks \"{}\" while it holds that, which deadlocks", excerpt(mutex)));
      return;
    }
    const bool is_in_repeated_section =
        !held_mutexes_.empty() && held_mutexes_.back().phase_number == phase_number_;
    held_mutexes_.push_back({{.lock = mutex}, phase_number_, is_in_repeated_section ? 1 : repeat_count});
  }

  void unlock_mutex(const std::string& mutex) {
    HeldMutex* held = find_held(mutex);
    if (held == nullptr)
      return add_load_change(fmt::format("it unlocks \"{}\" without holding that", excerpt(mutex)));
    held->is_unlocked = true;
    if (held != &held_mutexes_.back())
      add_load_change(
          fmt::format("its section of \"{}\" was extended, since sections must nest", excerpt(mutex)));
    while (!held_mutexes_.empty() && held_mutexes_.back().is_unlocked) close_innermost_section();
  }

  void close_innermost_section() {
    const HeldMutex held = std::move(held_mutexes_.back());
    held_mutexes_.pop_back();
    Section& section = cover_section(
        held_mutexes_.empty() ? job_.sections : held_mutexes_.back().section.inner, held.section);
    section.times = static_cast<int>(std::min(section.times + held.repeat_count, kMaxEventCount));
  }

  void check_nothing_held(std::string_view action) {
    if (held_mutexes_.empty()) return;
    add_load_change(fmt::format("it {} while it holds \"{}\", and a section has only CPU time", action,
                                excerpt(held_mutexes_.back().section.lock)));
  }

  /// The next release comes `repeat_count` times `interval` after this job's. For an `interval` of zero, it
  /// comes when the job and its sleeps end.
  void end_job(Duration interval, std::int64_t repeat_count) {
    check_nothing_held("waits for its next release");
    std::vector<HeldMutex> still_held;
    still_held.reserve(held_mutexes_.size());
    for (const HeldMutex& held : held_mutexes_)
      still_held.push_back({{.lock = held.section.lock}, held.phase_number, 1, held.is_unlocked});
    while (!held_mutexes_.empty()) close_innermost_section();
    held_mutexes_ = std::move(still_held);

    Duration outer_sleep = std::exchange(leading_sleep_, {});
    add_repeated(outer_sleep, std::exchange(trailing_sleep_, {}), 1);
    if (interval > Duration{}) {
      job_.deadline = last_interval_ = interval;
      add_repeated(job_.sleep_time, outer_sleep, 1);
      add_repeated(job_.period, interval, repeat_count);
    } else {
      for (const Duration part : {job_.cpu_time, job_.sleep_time, outer_sleep})
        add_repeated(job_.period, part, 1);
    }
    if (has_work()) {
      result_.jobs.push_back(std::move(job_));
    } else {
      add_repeated(result_.jobs.empty() ? result_.start_delay : result_.jobs.back().period, job_.period, 1);
    }
    job_ = {};
  }

  void add_load_change(std::string text) { result_.differences.load_changes.insert(std::move(text)); }

  const Pacing& pacing_;
  const std::string* woken_queue_;
  JobList result_;
  ThreadJob job_;
  Duration leading_sleep_{};   ///< Before the job's first run,
  Duration trailing_sleep_{};  ///< and since its last.
  Duration last_interval_{};
  std::vector<HeldMutex> held_mutexes_;
  std::size_t phase_number_ = 0;
  bool has_run_ = false;
};

}  // namespace

JobList list_computing_jobs(const Thread& thread, const Pacing& pacing) {
  return JobSplitter{pacing, nullptr}.split(thread);
}

JobList list_waking_jobs(const Thread& thread, const Pacing& pacing, const std::string& wait_queue) {
  return JobSplitter{pacing, &wait_queue}.split(thread);
}

void merge_sections(std::vector<Section>& sections, const std::vector<Section>& other) {
  for (const Section& section : other) {
    Section& merged = cover_section(sections, section);
    merged.times = std::max(merged.times, section.times);
  }
}

}  // namespace takt::rt_app
