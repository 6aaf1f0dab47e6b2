include(CMakePackageConfigHelpers)

set(takt_cmake_dir ${CMAKE_INSTALL_LIBDIR}/cmake/takt)
write_basic_package_version_file(takt-config-version.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT takt NAMESPACE takt:: FILE takt-targets.cmake DESTINATION ${takt_cmake_dir})
install(FILES cmake/takt-config.cmake ${PROJECT_BINARY_DIR}/takt-config-version.cmake
  DESTINATION ${takt_cmake_dir})

# The libraries are static, so each pkg-config file names all that its part needs.
function(takt_pkg_config name requires flags libraries)
  file(RELATIVE_PATH includes ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  file(CONFIGURE OUTPUT ${name}.pc @ONLY CONTENT [[
Name: @name@
Description: @PROJECT_DESCRIPTION@
Version: @PROJECT_VERSION@
Requires: @requires@
Cflags: -I${pcfiledir}/@includes@ @flags@
Libs: -L${pcfiledir}/.. @libraries@
]])
  install(FILES ${PROJECT_BINARY_DIR}/${name}.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endfunction()
takt_pkg_config(takt "fmt yaml-cpp lttng-ust" -pthread "-ltakt_rtcore -ltakt_report -ltakt_configs -ltakt_analysis -pthread")
takt_pkg_config(takt-servers "takt liburing" "-DBOOST_ASIO_HAS_CO_AWAIT=1 -DBOOST_ASIO_HAS_STD_COROUTINE=1" -ltakt_servers)
takt_pkg_config(takt-trace "takt babeltrace2 lttng-ctl" "" -ltakt_trace)
foreach(part colocation gpu placement)
  takt_pkg_config(takt-${part} takt "" -ltakt_${part})
endforeach()

if(NOT PROJECT_IS_TOP_LEVEL)
  return()
endif()
install(FILES README.md CHANGELOG.md configs/robot.service TYPE DOC)
install(DIRECTORY docs TYPE DOC)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_MAINTAINER "The takt project")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "It tells offline whether every deadline holds, runs the tasks, and explains each miss.")
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libboost-dev, libfmt-dev, liblttng-ust-dev, libyaml-cpp-dev, util-linux")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libbabeltrace2-dev, liblttng-ctl-dev, liburing-dev, lttng-tools, stress-ng")
include(CPack)
