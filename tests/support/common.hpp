#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <filesystem>
#include <random>
#include <thread>

#include <takt/takt.hpp>

namespace std::chrono {

inline void PrintTo(nanoseconds duration, std::ostream* out) { *out << takt::to_string(duration); }

}  // namespace std::chrono

namespace takt::test {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

#ifdef TAKT_SANITIZED
inline constexpr bool kIsSanitized = true;  ///< And so twenty times slower.
#else
inline constexpr bool kIsSanitized = false;
#endif

inline Task periodic(std::string name, Duration wcet, Duration period,
                     std::optional<Duration> deadline = {}) {
  return {.name = std::move(name), .period = period, .wcet = wcet, .deadline = deadline};
}

inline Task on_events(std::string name, Duration wcet, Duration period, Duration jitter = {}) {
  return {
      .name = std::move(name), .period = period, .wcet = wcet, .trigger = Trigger::event, .jitter = jitter};
}

/// A server with jobs of one length, `gap` apart on average.
inline ServerSpec loaded(std::string name, Duration budget, Duration period, Duration gap, Duration work) {
  return {
      .name = std::move(name), .budget = budget, .period = period, .load = ServerLoad{gap, Work{work, work}}};
}

inline std::string scheduler_name(const testing::TestParamInfo<Scheduler>& info) {
  return std::string{word(info.param)};
}

inline TaskSet set_of(std::vector<Task> tasks, Scheduler scheduler = Scheduler::automatic) {
  TaskSet set;
  set.tasks = std::move(tasks);
  set.platform.scheduler = scheduler;
  return set;
}

/// Three tasks that take 85% of a core.
inline TaskSet full_core(Scheduler scheduler = Scheduler::deadline) {
  TaskSet set =
      set_of({periodic("a", 1500us, 5ms), periodic("b", 2100us, 7ms), periodic("c", 2250us, 9ms)}, scheduler);
  set.platform.overhead = 5us;
  return set;
}

inline std::string source_path(const std::string& relative) { return TAKT_SOURCE_DIR "/" + relative; }
inline TaskSet sample(const std::string& name) {
  return load(source_path("configs/samples/" + name + ".yaml"));
}

/// The message of the `Error` of that kind which `action` throws.
template <class Action>
std::string error_from(Action action, Error::Kind kind = Error::Kind::input) {
  try {
    action();
  } catch (const Error& error) {
    EXPECT_EQ(error.kind(), kind) << error.what();
    return error.what();
  }
  return "nothing was thrown";
}

inline void expect_all_accounted_for(const Report& report) {
  for (const TaskReport& task : report.tasks) {
    EXPECT_EQ(task.released, task.completed + task.skipped + task.unfinished) << task.name;
  }
}

/// Waits for something that is bound to happen, however busy the machine is.
template <class Condition>
bool eventually(Condition condition) {
  for (const TimePoint limit = Clock::now() + 30s; Clock::now() < limit; std::this_thread::sleep_for(1ms)) {
    if (condition()) return true;
  }
  return false;
}

}  // namespace takt::test
