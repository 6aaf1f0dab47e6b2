find_package(CLI11 2.1 REQUIRED)

add_executable(takt_command analyze.cpp colocate.cpp command.cpp cores.cpp doctor.cpp gpu.cpp import.cpp main.cpp
  place.cpp predict.cpp profile.cpp run.cpp simulate.cpp top.cpp trace.cpp)
takt_compile(takt_command)
set_target_properties(takt_command PROPERTIES OUTPUT_NAME takt RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(takt_command PRIVATE TAKT_VERSION="${PROJECT_VERSION}")
target_include_directories(takt_command PRIVATE ../rtcore/src)
target_link_libraries(takt_command PRIVATE takt::takt takt::colocation takt::gpu takt::placement takt::trace
  CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json)
install(TARGETS takt_command)
install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME takt)

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  add_custom_command(OUTPUT man1/takt.1.gz DEPENDS takt_command man-pages.sh
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/man-pages.sh man1 ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:takt_command>)
  add_custom_target(takt_man_pages ALL DEPENDS man1/takt.1.gz)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 TYPE MAN)
endif()
