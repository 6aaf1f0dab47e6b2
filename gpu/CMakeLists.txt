set(client_sources client/best_effort_throttle.cpp client/budget_throttle.cpp client/cuda.cpp client/usage_tracker.cpp
  protocol/arbiter_connection.cpp protocol/shared_state_mapping.cpp protocol/socket_directory.cpp)

# The layer stands in for libcuda.so.1 in other people's programs, so it brings and exports nothing else.
add_library(takt_driver_name SHARED src/layer/driver_name.cpp)
set_target_properties(takt_driver_name PROPERTIES OUTPUT_NAME takt-driver LIBRARY_OUTPUT_DIRECTORY link-only)
list(TRANSFORM client_sources PREPEND src/ OUTPUT_VARIABLE layer_sources)
add_library(takt_cuda_layer MODULE ${layer_sources} src/layer/exports.cpp src/layer/iteration_client.cpp
  src/layer/job_routing.cpp src/layer/limits.cpp src/layer/process.cpp src/layer/request_description.cpp
  src/layer/submit.cpp src/layer/time_slice.cpp
  ../rtcore/src/linux/file.cpp ../rtcore/src/linux/futex.cpp ../rtcore/src/linux/local_socket.cpp)
takt_compile(takt_cuda_layer UNSANITIZED)
target_include_directories(takt_cuda_layer PRIVATE include src ../analysis/include ../rtcore/src)
target_compile_options(takt_cuda_layer PRIVATE -O2 -fvisibility=hidden -ffunction-sections)
target_link_options(takt_cuda_layer PRIVATE -static-libstdc++ -static-libgcc
  "LINKER:-soname,libcuda.so.1,-Bsymbolic,--gc-sections,--no-undefined,--no-as-needed,-z,nodelete"
  "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/src/layer/exports.map")
target_link_libraries(takt_cuda_layer PRIVATE takt_driver_name Threads::Threads ${CMAKE_DL_LIBS})
set(layer_file ${CMAKE_CURRENT_BINARY_DIR}/libtakt_cuda_layer.so)
set_target_properties(takt_cuda_layer PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}> DEBUG_POSTFIX ""
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN
  UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)  # A launch goes through most of its files.

# It comes first in every lookup, so it must bring nothing of the C++ library. Its statics are idempotent.
add_library(takt_preload MODULE src/layer/preload.cpp)
takt_compile(takt_preload UNSANITIZED)
target_compile_options(takt_preload PRIVATE -O2 -fvisibility=hidden -fno-exceptions -fno-threadsafe-statics)
target_link_options(takt_preload PRIVATE -static-libstdc++ -static-libgcc LINKER:--as-needed,--exclude-libs,ALL)
set(preload_file ${CMAKE_CURRENT_BINARY_DIR}/libtakt_preload.so)
set_target_properties(takt_preload PROPERTIES LIBRARY_OUTPUT_DIRECTORY $<1:${CMAKE_CURRENT_BINARY_DIR}> DEBUG_POSTFIX "")

takt_module(gpu ${client_sources} gpu.cpp migration_controller.cpp run_on_gpu.cpp task_budget_throttle.cpp
  worker_router.cpp arbiter/arbiter.cpp arbiter/budget_admission.cpp arbiter/client_table.cpp
  arbiter/failover_connection.cpp arbiter/fair_share_scheduler.cpp arbiter/iteration_scheduler.cpp arbiter/status.cpp
  device/cuda_device.cpp device/layer_directory.cpp device/simulated.cpp)
add_dependencies(takt_gpu takt_cuda_layer takt_preload)
set_source_files_properties(src/device/layer_directory.cpp PROPERTIES OBJECT_DEPENDS "${layer_file};${preload_file}"
  COMPILE_DEFINITIONS "TAKT_LAYER_FILE=\"${layer_file}\";TAKT_PRELOAD_FILE=\"${preload_file}\"")
target_include_directories(takt_gpu PRIVATE ../report/src ../rtcore/src)
target_link_libraries(takt_gpu PUBLIC takt::rtcore
  PRIVATE takt::report fmt::fmt ${CMAKE_DL_LIBS} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
install(FILES python/takt_gpu.py DESTINATION ${CMAKE_INSTALL_DATADIR}/takt/python)
