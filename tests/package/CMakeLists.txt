# A user's project. check.sh copies it out of the tree and builds it each way.
cmake_minimum_required(VERSION 3.22)
project(robot CXX)

if(TAKT_URL OR FETCHCONTENT_SOURCE_DIR_TAKT)
  include(FetchContent)
  FetchContent_Declare(takt GIT_REPOSITORY "${TAKT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(takt)
else()
  find_package(takt REQUIRED)
endif()

add_executable(robot robot.cpp)
target_link_libraries(robot PRIVATE takt::takt)
add_executable(soft soft.cpp)
target_link_libraries(soft PRIVATE takt::takt takt::colocation takt::gpu takt::placement takt::servers takt::trace)
