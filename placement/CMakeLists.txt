takt_module(placement replay.cpp validate.cpp
  files/cluster_file.cpp files/placement_file.cpp files/units.cpp flow/fresh.cpp flow/incremental.cpp
  show/placement.cpp show/replay.cpp
  solve/exact.cpp solve/improve.cpp solve/layout.cpp solve/packer.cpp solve/place.cpp solve/problem.cpp
  solve/programs.cpp solve/route.cpp solve/shares.cpp solve/tell.cpp)
target_include_directories(takt_placement PRIVATE ../configs/src ../report/src)
target_link_libraries(takt_placement PUBLIC takt::analysis
  PRIVATE takt::configs takt::report fmt::fmt ${takt_yaml} $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
