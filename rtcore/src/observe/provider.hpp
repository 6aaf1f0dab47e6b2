// The provider `takt`. These names and fields are a stored format: docs/tracing.md describes them, and a
// change needs a new `kTraceVersion`. LTTng reads this file several times, so it has no ordinary guard.

// clang-format off
// NOLINTBEGIN
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER takt
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "observe/provider.hpp"

#if !defined(TAKT_PROVIDER_HPP) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define TAKT_PROVIDER_HPP

#include <lttng/tracepoint.h>

#include <string_view>

#define TAKT_ID(name) lttng_ust_field_integer(int32_t, name, static_cast<int32_t>(name))
#define TAKT_NUMBER(name) lttng_ust_field_integer(int64_t, name, name)
#define TAKT_TEXT(name) lttng_ust_field_sequence_text(char, name, name.data(), uint32_t, static_cast<uint32_t>(name.size()))

LTTNG_UST_TRACEPOINT_EVENT(takt, plan,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, version, int64_t, epoch, int64_t, admitted, int64_t, lanes, int64_t, tasks, int64_t, file_size, std::string_view, scheduler),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(version) TAKT_NUMBER(epoch) TAKT_ID(admitted) TAKT_ID(lanes) TAKT_ID(tasks) TAKT_NUMBER(file_size) TAKT_TEXT(scheduler)))
LTTNG_UST_TRACEPOINT_EVENT(takt, plan_file,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, offset, std::string_view, text),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_NUMBER(offset) TAKT_TEXT(text)))
LTTNG_UST_TRACEPOINT_EVENT(takt, plan_lane,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, int64_t, core, int64_t, thread, int64_t, runtime, int64_t, deadline, int64_t, period, int64_t, priority, std::string_view, name),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_ID(core) TAKT_ID(thread) TAKT_NUMBER(runtime) TAKT_NUMBER(deadline) TAKT_NUMBER(period) TAKT_ID(priority) TAKT_TEXT(name)))
LTTNG_UST_TRACEPOINT_EVENT(takt, plan_task,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, lane, int64_t, bound, int64_t, allowance, std::string_view, name),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_ID(lane) TAKT_NUMBER(bound) TAKT_NUMBER(allowance) TAKT_TEXT(name)))
LTTNG_UST_TRACEPOINT_EVENT(takt, wake,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, int64_t, delay),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_NUMBER(delay)))
LTTNG_UST_TRACEPOINT_EVENT(takt, sleep,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane)))
LTTNG_UST_TRACEPOINT_EVENT(takt, release,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, index, int64_t, time, int64_t, merged),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(index) TAKT_NUMBER(time) TAKT_NUMBER(merged)))
LTTNG_UST_TRACEPOINT_EVENT(takt, start,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, release, int64_t, time),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(release) TAKT_NUMBER(time)))
LTTNG_UST_TRACEPOINT_EVENT(takt, end,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, release, int64_t, start, int64_t, time, int64_t, cpu, int64_t, overhead, int64_t, slept, int64_t, completed),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(release) TAKT_NUMBER(start) TAKT_NUMBER(time) TAKT_NUMBER(cpu) TAKT_NUMBER(overhead) TAKT_ID(slept) TAKT_ID(completed)))
LTTNG_UST_TRACEPOINT_EVENT(takt, miss,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, release, int64_t, late),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(release) TAKT_NUMBER(late)))
LTTNG_UST_TRACEPOINT_EVENT(takt, skip,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, count),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(count)))
LTTNG_UST_TRACEPOINT_EVENT(takt, overrun,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, cpu),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(cpu)))
LTTNG_UST_TRACEPOINT_EVENT(takt, throttle,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, int64_t, used, int64_t, budget),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_NUMBER(used) TAKT_NUMBER(budget)))
LTTNG_UST_TRACEPOINT_EVENT(takt, timeout,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, time),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(time)))
LTTNG_UST_TRACEPOINT_EVENT(takt, server_job,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, server, int64_t, posted, int64_t, start, int64_t, time, int64_t, late),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(server) TAKT_NUMBER(posted) TAKT_NUMBER(start) TAKT_NUMBER(time) TAKT_ID(late)))
LTTNG_UST_TRACEPOINT_EVENT(takt, lock_wait,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, int64_t, holder, int64_t, at_gate, std::string_view, name),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_ID(holder) TAKT_ID(at_gate) TAKT_TEXT(name)))
LTTNG_UST_TRACEPOINT_EVENT(takt, lock_resume,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane)))
LTTNG_UST_TRACEPOINT_EVENT(takt, lock_hold,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, int64_t, lock, int64_t, waited, int64_t, declared),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_ID(lock) TAKT_NUMBER(waited) TAKT_ID(declared)))
LTTNG_UST_TRACEPOINT_EVENT(takt, lock_release,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, int64_t, lock, int64_t, held, int64_t, cpu, int64_t, overlong),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_ID(lock) TAKT_NUMBER(held) TAKT_NUMBER(cpu) TAKT_ID(overlong)))
LTTNG_UST_TRACEPOINT_EVENT(takt, span_begin,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane, std::string_view, name),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane) TAKT_TEXT(name)))
LTTNG_UST_TRACEPOINT_EVENT(takt, span_end,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, lane),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(lane)))
LTTNG_UST_TRACEPOINT_EVENT(takt, gpu_request,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, waited, int64_t, flight, int64_t, used, int64_t, shared, int64_t, postponed, int64_t, overlong, int64_t, overrun, std::string_view, device),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(waited) TAKT_NUMBER(flight) TAKT_NUMBER(used) TAKT_ID(shared) TAKT_ID(postponed) TAKT_ID(overlong) TAKT_ID(overrun) TAKT_TEXT(device)))
LTTNG_UST_TRACEPOINT_EVENT(takt, task_left,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, task, int64_t, skipped, int64_t, unfinished, int64_t, missed, int64_t, overruns, int64_t, deferred, int64_t, release, int64_t, cpu),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(task) TAKT_NUMBER(skipped) TAKT_NUMBER(unfinished) TAKT_NUMBER(missed) TAKT_NUMBER(overruns) TAKT_NUMBER(deferred) TAKT_NUMBER(release) TAKT_NUMBER(cpu)))
LTTNG_UST_TRACEPOINT_EVENT(takt, server_left,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, server, int64_t, unfinished, int64_t, refused, int64_t, cpu),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_ID(server) TAKT_NUMBER(unfinished) TAKT_NUMBER(refused) TAKT_NUMBER(cpu)))
LTTNG_UST_TRACEPOINT_EVENT(takt, stop,
  LTTNG_UST_TP_ARGS(int64_t, run, int64_t, duration, int64_t, time, int64_t, cpu),
  LTTNG_UST_TP_FIELDS(TAKT_ID(run) TAKT_NUMBER(duration) TAKT_NUMBER(time) TAKT_NUMBER(cpu)))

#endif

#include <lttng/tracepoint-event.h>
// NOLINTEND
// clang-format on
