find_package(Threads REQUIRED)
find_package(Boost 1.74 CONFIG REQUIRED)
find_package(fmt 8 REQUIRED)
find_package(nlohmann_json 3.10 REQUIRED)
find_package(yaml-cpp 0.7 REQUIRED)

# yaml-cpp 0.8 put its target in a namespace.
if(TARGET yaml-cpp::yaml-cpp)
  set(takt_yaml yaml-cpp::yaml-cpp)
else()
  set(takt_yaml yaml-cpp)
endif()
