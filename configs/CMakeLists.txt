takt_module(configs block_reader.cpp encoding.cpp keys.cpp load.cpp quantity.cpp to_yaml.cpp yaml_tree.cpp
  rt_app/import.cpp rt_app/jobs.cpp rt_app/pacing.cpp rt_app/workload.cpp)
target_link_libraries(takt_configs PUBLIC takt::analysis PRIVATE fmt::fmt ${takt_yaml} $<BUILD_INTERFACE:Boost::headers>)
install(FILES task-file.schema.json DESTINATION ${CMAKE_INSTALL_DATADIR}/takt)
install(DIRECTORY samples DESTINATION ${CMAKE_INSTALL_DATADIR}/takt)
