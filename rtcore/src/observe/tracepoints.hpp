#pragma once

#include <concepts>
#include <optional>

#include <takt/time.hpp>

#include "observe/provider.hpp"

namespace takt {

inline constexpr int kTraceVersion = 1;

/// Readies the calling thread, so that its first event neither allocates nor faults.
void prepare_for_tracing() noexcept;

/// As an event's field has it. What is not known is -1.
template <std::integral Number>
constexpr std::int64_t field(Number number) {
  return static_cast<std::int64_t>(number);
}
constexpr std::int64_t field(Duration time) { return time.count(); }
constexpr std::string_view field(std::string_view text) { return text; }
template <class T>
constexpr std::int64_t field(const std::optional<T>& value) {
  return value ? field(*value) : -1;
}

}  // namespace takt

// bench/tracing.cpp compares with a build that has none.
#ifdef TAKT_WITHOUT_TRACEPOINTS
#define TAKT_IS_TRACED(event) false
#else
#define TAKT_IS_TRACED(event) lttng_ust_tracepoint_enabled(takt, event)
#endif

/// The arguments are evaluated only while a session wants the event. Safe on a lane.
#define TAKT_TRACE(event, ...)                                                                              \
  do {                                                                                                      \
    if (TAKT_IS_TRACED(event))                                                                              \
      [](const auto&... all) { lttng_ust_do_tracepoint(takt, event, ::takt::field(all)...); }(__VA_ARGS__); \
  } while (false)
