# Built on demand, by scripts/bench.
foreach(name admission analysis channels colocation commands dispatch echo events gpu gpu_device locks logging memory placement
    posting release replay tracing)
  add_executable(bench_${name} EXCLUDE_FROM_ALL ${name}.cpp)
  takt_compile(bench_${name})
  target_link_libraries(bench_${name} PRIVATE test_support Boost::headers)
endforeach()
foreach(name analysis colocation commands placement)
  add_dependencies(bench_${name} takt_command)
endforeach()
target_link_libraries(bench_replay PRIVATE glpk)
add_dependencies(bench_gpu takt_command fake_cuda gpu_client)
target_compile_definitions(bench_logging PRIVATE SPDLOG_FMT_EXTERNAL)

# The lanes' code again, without tracepoints. It takes the place of the library's.
add_executable(bench_tracing_bare EXCLUDE_FROM_ALL tracing.cpp ../rtcore/src/run/lane_runner.cpp)
takt_compile(bench_tracing_bare)
target_link_libraries(bench_tracing_bare PRIVATE test_support)
target_compile_definitions(bench_tracing_bare PRIVATE TAKT_WITHOUT_TRACEPOINTS)
set_target_properties(bench_tracing_bare PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
add_dependencies(bench_tracing bench_tracing_bare takt_command)
