cmake_minimum_required(VERSION 3.22)
project(takt VERSION 0.1.0 LANGUAGES CXX DESCRIPTION "Real-time scheduling for Linux PREEMPT_RT")

option(TAKT_BUILD_COMMAND "Build the takt command" ${PROJECT_IS_TOP_LEVEL})
option(TAKT_DEVELOP "Build the tests, examples and benchmarks, with warnings as errors" OFF)
set(TAKT_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined or thread")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The type of build" FORCE)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(analysis)
add_subdirectory(configs)
add_subdirectory(report)
add_subdirectory(rtcore)
# A project that fetches takt builds these only if it links them.
if(NOT PROJECT_IS_TOP_LEVEL)
  set(takt_on_demand EXCLUDE_FROM_ALL)
endif()
add_subdirectory(servers ${takt_on_demand})
add_subdirectory(trace ${takt_on_demand})

add_library(takt_all INTERFACE)
set_target_properties(takt_all PROPERTIES EXPORT_NAME takt)
add_library(takt::takt ALIAS takt_all)
target_link_libraries(takt_all INTERFACE takt::analysis takt::configs takt::report takt::rtcore)
takt_export(takt_all INTERFACE)

if(TAKT_BUILD_COMMAND)
  add_subdirectory(cli)
endif()
if(TAKT_DEVELOP)
  enable_testing()
  add_subdirectory(examples)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

include(cmake/package.cmake)
