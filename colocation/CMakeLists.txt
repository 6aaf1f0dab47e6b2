find_package(Eigen3 3.3 REQUIRED NO_MODULE)

takt_module(colocation profile_file.cpp user.cpp
  govern/colocate.cpp govern/governor.cpp govern/pen.cpp govern/resctrl.cpp govern/sites.cpp govern/spread.cpp
  measure/counters.cpp measure/hardware.cpp measure/injector.cpp measure/profiler.cpp measure/reporter.cpp
  measure/sampler.cpp measure/scaling.cpp measure/specimen.cpp measure/victims.cpp
  model/beside.cpp model/fit.cpp model/observations.cpp show/beside.cpp show/profile.cpp)
target_include_directories(takt_colocation PRIVATE ../configs/src ../report/src ../rtcore/src)
target_link_libraries(takt_colocation PUBLIC takt::report takt::rtcore
  PRIVATE takt::configs fmt::fmt $<BUILD_INTERFACE:Eigen3::Eigen> $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
