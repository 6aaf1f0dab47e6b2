takt_module(servers file_syncer.cpp job_pool.cpp mcap.cpp output.cpp recorder.cpp recording.cpp server.cpp writer.cpp)
target_include_directories(takt_servers PRIVATE ../rtcore/src)
# Boost 1.74 finds no coroutines under clang without these.
target_compile_definitions(takt_servers PUBLIC BOOST_ASIO_HAS_CO_AWAIT=1 BOOST_ASIO_HAS_STD_COROUTINE=1)
target_link_libraries(takt_servers
  PUBLIC takt::rtcore Boost::headers fmt::fmt PRIVATE uring $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
