#pragma once

#include <array>
#include <string_view>

#include <takt/time.hpp>

namespace takt {

/// One of the provider's events, in version 1 of the format.
struct TraceEvent {
  enum class Kind {
    plan,
    plan_file,
    plan_lane,
    plan_task,
    wake,
    sleep,
    release,
    start,
    end,
    miss,
    skip,
    overrun,
    throttle,
    timeout,
    server_job,
    lock_wait,
    lock_resume,
    lock_hold,
    lock_release,
    span_begin,
    span_end,
    gpu_request,
    task_left,
    server_left,
    stop
  };

  Kind kind = Kind::plan;
  std::int64_t run = 0;
  Duration clock{};                       ///< CLOCK_MONOTONIC.
  std::array<std::int64_t, 8> numbers{};  ///< In the order of its `EventLayout`.
  std::string_view text{};

  [[nodiscard]] Duration time(std::size_t field) const { return Duration{numbers[field]}; }
  [[nodiscard]] std::uint64_t count(std::size_t field) const {
    return static_cast<std::uint64_t>(numbers[field]);
  }
};

struct EventLayout {
  std::string_view name;
  std::string_view numbers;  ///< The fields after `run`.
  std::string_view text;
};

/// In the order of `TraceEvent::Kind`.
inline constexpr std::array<EventLayout, 25> kEventLayouts{{
    {"plan", "version epoch admitted lanes tasks file_size", "scheduler"},
    {"plan_file", "offset", "text"},
    {"plan_lane", "lane core thread runtime deadline period priority", "name"},
    {"plan_task", "task lane bound allowance", "name"},
    {"wake", "lane delay", ""},
    {"sleep", "lane", ""},
    {"release", "task index time merged", ""},
    {"start", "task release time", ""},
    {"end", "task release start time cpu overhead slept completed", ""},
    {"miss", "task release late", ""},
    {"skip", "task count", ""},
    {"overrun", "task cpu", ""},
    {"throttle", "lane used budget", ""},
    {"timeout", "task time", ""},
    {"server_job", "server posted start time late", ""},
    {"lock_wait", "lane holder at_gate", "name"},
    {"lock_resume", "lane", ""},
    {"lock_hold", "lane lock waited declared", ""},
    {"lock_release", "lane lock held cpu overlong", ""},
    {"span_begin", "lane", "name"},
    {"span_end", "lane", ""},
    {"gpu_request", "task waited flight used postponed overlong overrun shared", "device"},
    {"task_left", "task skipped unfinished missed overruns deferred release cpu", ""},
    {"server_left", "server unfinished refused cpu", ""},
    {"stop", "duration time cpu", ""},
}};

}  // namespace takt
