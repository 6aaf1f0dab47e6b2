takt_module(trace
  read_trace.cpp explain/replay.cpp explain/split.cpp explain/tally.cpp
  read/decoder.cpp read/recorded_run.cpp read/trace_files.cpp record/lttng_session.cpp record/trace_session.cpp
  show/html.cpp show/perfetto.cpp show/text.cpp top/metrics.cpp top/screen.cpp )
target_include_directories(takt_trace PRIVATE ../report/src ../rtcore/src)
target_link_libraries(takt_trace PUBLIC takt::report takt::rtcore
  PRIVATE takt::configs babeltrace2 lttng-ctl fmt::fmt $<BUILD_INTERFACE:Boost::headers>
  $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
