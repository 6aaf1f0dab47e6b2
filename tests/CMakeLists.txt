find_package(GTest REQUIRED)
include(GoogleTest)

add_library(fake_cuda MODULE gpu/fake_driver/contexts.cpp gpu/fake_driver/lookup.cpp gpu/fake_driver/memory.cpp
  gpu/fake_driver/streams.cpp ../analysis/src/gpu_model.cpp ../gpu/src/device/simulated.cpp
  ../gpu/src/protocol/shared_state_mapping.cpp ../rtcore/src/linux/futex.cpp)
set_target_properties(fake_cuda PROPERTIES OUTPUT_NAME cuda SUFFIX .so.1 LIBRARY_OUTPUT_DIRECTORY fake-cuda)
target_link_options(fake_cuda PRIVATE LINKER:-soname,libcuda.so.1,-Bsymbolic,--export-dynamic-symbol=ioctl,--no-undefined)
add_executable(gpu_client gpu/client.cpp gpu/driver_scenarios.cpp)
foreach(target fake_cuda gpu_client)
  takt_compile(${target} UNSANITIZED)
  target_include_directories(${target} PRIVATE ../analysis/include ../analysis/src ../gpu/include ../gpu/src ../rtcore/src)
endforeach()

add_library(test_support STATIC support/gpu_rig.cpp support/process.cpp support/scenario.cpp support/textbook.cpp)
takt_compile(test_support)
target_include_directories(test_support PUBLIC . ../colocation/src ../configs/src ../gpu/src ../placement/src
  ../rtcore/src ../examples)
target_link_libraries(test_support PUBLIC takt::takt takt::colocation takt::gpu takt::placement takt::servers
  takt::trace fmt::fmt
  nlohmann_json::nlohmann_json ${takt_yaml})
target_compile_definitions(test_support PUBLIC
  TAKT_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TAKT_COMMAND="${PROJECT_BINARY_DIR}/takt"
  TAKT_EXAMPLES="${PROJECT_BINARY_DIR}/examples" TAKT_FAKE_CUDA="${CMAKE_CURRENT_BINARY_DIR}/fake-cuda"
  TAKT_GPU_CLIENT="${CMAKE_CURRENT_BINARY_DIR}/gpu_client" $<$<BOOL:${takt_cuda}>:TAKT_HAS_CUDA>)

# Test code is compiled lightly: that halves the build, and the library under test is optimized as users get it.
function(takt_test_program name)
  add_executable(${name} ${ARGN})
  takt_compile(${name})
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE test_support GTest::gmock_main)
  add_dependencies(${name} takt_command fake_cuda fieldbus gpu_client pathfinder servo)
  if(name STREQUAL logic_tests)
    target_precompile_headers(${name} PRIVATE <fmt/format.h> <gmock/gmock.h> <filesystem> <random> <thread>)
  else()
    target_precompile_headers(${name} REUSE_FROM logic_tests)
  endif()
endfunction()

takt_test_program(logic_tests
  analysis/advice_test.cpp analysis/chain_test.cpp analysis/edf_test.cpp analysis/event_test.cpp
  analysis/fair_server_test.cpp analysis/gpu_test.cpp analysis/job_queue_test.cpp analysis/lane_order_test.cpp
  analysis/lock_test.cpp analysis/planner_test.cpp analysis/promise_test.cpp analysis/refusal_test.cpp
  analysis/remedy_test.cpp analysis/server_test.cpp analysis/simulator_test.cpp
  cli/command_test.cpp cli/output_file_test.cpp colocation/governor_test.cpp colocation/model_test.cpp
  configs/rt_app_test.cpp configs/task_file_test.cpp examples/fieldbus_test.cpp examples/servo_test.cpp
  gpu/executor_test.cpp gpu/iteration_scheduler_test.cpp gpu/layer_test.cpp gpu/process_test.cpp gpu/sharing_test.cpp
  placement/files_test.cpp placement/flow_test.cpp placement/place_test.cpp report/page_test.cpp
  rtcore/channel_test.cpp rtcore/deadlock_test.cpp rtcore/event_test.cpp rtcore/executor_test.cpp
  rtcore/kernel_limits_test.cpp rtcore/lap_clock_test.cpp rtcore/mutex_test.cpp rtcore/named_lock_test.cpp
  rtcore/signal_mask_test.cpp rtcore/step_test.cpp rtcore/topology_test.cpp
  servers/asio_test.cpp servers/recorder_test.cpp servers/server_test.cpp)
if(takt_cuda)
  target_sources(logic_tests PRIVATE gpu/cuda_h_test.cpp)
  set_source_files_properties(gpu/cuda_h_test.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON COMPILE_DEFINITIONS
    "TAKT_CUDA_STUB=\"${TAKT_CUDA_STUB}\";TAKT_CUDA_LAYER=\"$<TARGET_FILE:takt_cuda_layer>\";TAKT_PTXAS=\"${takt_cuda}/bin/ptxas\""
    COMPILE_OPTIONS "-isystem${takt_cuda}/include")
  add_dependencies(logic_tests blur)
endif()
gtest_discover_tests(logic_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 300)

takt_test_program(host_tests colocation/host_test.cpp docs/docs_test.cpp examples/programs_test.cpp gpu/iterative_test.cpp rtcore/host_test.cpp
  trace/top_test.cpp trace/trace_test.cpp)
include(docs/snippets.cmake)
target_include_directories(host_tests SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/snippets)
gtest_discover_tests(host_tests DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES PROPERTIES TIMEOUT 120 RUN_SERIAL ON)

add_executable(fuzz_readers EXCLUDE_FROM_ALL fuzz/readers.cpp)  # For scripts/fuzz.
takt_compile(fuzz_readers)
target_include_directories(fuzz_readers PRIVATE ../trace/src)
target_link_libraries(fuzz_readers PRIVATE test_support -fsanitize=fuzzer)

if(TAKT_SANITIZE)
  return()
endif()

add_library(package_sources OBJECT EXCLUDE_FROM_ALL package/robot.cpp package/soft.cpp)  # For clang-tidy to find.
set_target_properties(package_sources PROPERTIES UNITY_BUILD OFF)
target_link_libraries(package_sources PRIVATE test_support)
add_test(NAME Package.Debian COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh packaged ${PROJECT_BINARY_DIR})
add_test(NAME Package.FetchContent COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/package/check.sh fetched ${PROJECT_SOURCE_DIR})

# One boot of the guest, running the tests of `program` that match `filter`. The rest goes to rt-guest.
function(takt_guest_test name kernel program filter)
  if(NOT TARGET ${program})
    add_test(NAME Guest.${name}.${kernel} COMMAND sh -c "echo 'rt-guest: skipped: it is x86-64'; exit 77")
  else()
    add_test(NAME Guest.${name}.${kernel} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
      COMMAND ${PROJECT_SOURCE_DIR}/scripts/rt-guest --kernel ${kernel} ${ARGN}
        --add $<TARGET_FILE:takt_command> --add $<TARGET_FILE:fieldbus> --add configs/samples
        --add $<TARGET_FILE:pathfinder> --add examples/pathfinder/pathfinder.yaml
        --add examples/fieldbus/fieldbus.yaml --add /usr/bin/chrt --add /usr/bin/flock --add /usr/bin/prlimit
        --add /usr/bin/setpriv -- $<TARGET_FILE:${program}> --gtest_filter=${filter} --gtest_color=no)
  endif()
  set_tests_properties(Guest.${name}.${kernel} PROPERTIES SKIP_RETURN_CODE 77)
endfunction()

if(CMAKE_SYSTEM_PROCESSOR STREQUAL x86_64)
  takt_test_program(timing_tests guest/event_test.cpp guest/governor_test.cpp guest/gpu_test.cpp guest/lane_test.cpp
    guest/lock_test.cpp guest/promise_test.cpp guest/recorder_test.cpp guest/server_test.cpp guest/trace_test.cpp
    guest/trap_test.cpp guest/work.cpp)
  target_link_options(timing_tests PRIVATE -Wl,--wrap=syscall)
  # Each boot of this program names the tests that it runs.
  takt_test_program(partition_tests guest/batch_test.cpp guest/partition_test.cpp guest/machine_limits_test.cpp
    guest/partition_change_test.cpp guest/partition_systemd_test.cpp guest/rt_app_test.cpp)
endif()

foreach(kernel 6.1 6.12)
  takt_guest_test(Timing ${kernel} timing_tests -Traced/*:Gpu*:Cgroup*  --icount)
  takt_guest_test(Isolated ${kernel} partition_tests Isolated.* --cpus 4 --append isolcpus=2,3)
  takt_guest_test(Partitions ${kernel} partition_tests V2/*:Machine.* --cpus 4)
endforeach()
takt_guest_test(Gpu 6.12 timing_tests Gpu* --icount --add $<TARGET_FILE:fake_cuda> --add $<TARGET_FILE:gpu_client>
  --add /bin/sh)
takt_guest_test(Governor 6.1 timing_tests CgroupV2* --icount)
set(system_libraries /usr/lib/x86_64-linux-gnu)
takt_guest_test(Traced 6.12 timing_tests Traced/* --icount --add /usr/bin/lttng --add /usr/bin/lttng-sessiond
  --add /usr/share/xml/lttng --add ${system_libraries}/lttng/libexec/lttng-consumerd
  --add ${system_libraries}/babeltrace2/plugins/babeltrace-plugin-ctf.so
  --add ${system_libraries}/babeltrace2/plugins/babeltrace-plugin-utils.so)
# Cgroup v1 needs a boot of its own, since a removed v2 cgroup can hold on to a controller for good.
takt_guest_test(GovernorV1 6.1 timing_tests CgroupV1* --icount)
takt_guest_test(PartitionsV1 6.1 partition_tests V1/* --cpus 4)  # Debian's 6.12 has no cgroup v1 cpusets.
takt_guest_test(Limits 6.1 partition_tests MachineLimit.* --icount)  # Debian's 6.12 has no RT throttling.
takt_guest_test(RtApp 6.12 partition_tests RealRtApp.* --icount --add /usr/bin/rt-app)
set(under_systemd --cpus 4 --systemd --append lockdown=integrity --add configs/robot.service)
takt_guest_test(Systemd 6.1 partition_tests NoAdmissionControl.*:Systemd.*:Lockdown.* ${under_systemd})
takt_guest_test(Systemd 6.12 partition_tests Systemd.*:Lockdown.* ${under_systemd})
add_test(NAME Guest.Timeout COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/guest/check-timeout.sh)
set_tests_properties(Guest.Timeout PROPERTIES SKIP_RETURN_CODE 77)
