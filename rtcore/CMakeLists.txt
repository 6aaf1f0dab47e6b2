takt_module(rtcore
  doorbell.cpp event.cpp executor.cpp
  doctor/diagnose.cpp doctor/interrupts.cpp doctor/measure.cpp
  host/admission.cpp host/cgroups.cpp host/claim.cpp host/core_locks.cpp host/cpusets.cpp host/host_monitor.cpp
  host/janitor.cpp host/kernel_limits.cpp host/kernel_settings.cpp host/memory_lock.cpp host/occupants.cpp
  host/reserved_cores.cpp host/stale_state.cpp host/topology.cpp
  linux/child.cpp linux/file.cpp linux/futex.cpp linux/launch.cpp linux/local_socket.cpp linux/procfs.cpp
  linux/output_file.cpp linux/run_delay.cpp linux/scheduling.cpp linux/stop_detector.cpp linux/thread.cpp
  locks/condition_variable.cpp locks/detector.cpp locks/locker.cpp locks/mutex.cpp locks/named_lock.cpp
  locks/order.cpp locks/reduction.cpp locks/resources.cpp locks/snapshot.cpp locks/spin_lock.cpp locks/warnings.cpp
  observe/board_reader.cpp observe/description.cpp observe/poster.cpp observe/provider.cpp observe/top.cpp
  observe/tracepoints.cpp
  run/dispatcher.cpp run/findings.cpp run/gate.cpp run/lane_runner.cpp run/lane_thread.cpp run/listener.cpp
  run/lock_watch.cpp run/miss_monitor.cpp run/program.cpp run/run.cpp run/section_keeper.cpp run/server_runner.cpp
  run/standing.cpp run/stepper.cpp run/watchdog.cpp
  stand_in/stand_ins.cpp)
# The first defines the tracepoints, and bench/ replaces the second.
set_source_files_properties(src/observe/provider.cpp src/run/lane_runner.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
takt_embed(takt_rtcore kJanitorScript src/host/janitor.sh)
target_link_libraries(takt_rtcore PUBLIC takt::analysis Threads::Threads
  PRIVATE takt::configs fmt::fmt lttng-ust lttng-ust-common ${CMAKE_DL_LIBS})
