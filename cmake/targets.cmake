# The flags of every target that takt itself compiles. None but the language level reaches a user's program.
function(takt_compile target)
  target_compile_features(${target} PUBLIC cxx_std_20)
  set_target_properties(${target} PROPERTIES CXX_EXTENSIONS OFF CXX_SCAN_FOR_MODULES OFF)
  target_compile_options(${target} PRIVATE
    -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wsign-conversion -Wold-style-cast -Wcast-qual
    -Wnon-virtual-dtor -Woverloaded-virtual -Wimplicit-fallthrough -Wformat=2 -Wdouble-promotion
    $<$<BOOL:${TAKT_DEVELOP}>:-Werror>
    $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>  # libstdc++ 12's std::stable_sort makes such a call.
    $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>)  # g++ 12 sees overlaps in std::string's operator+ (its bug 105329).
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 12)
    target_compile_options(${target} PRIVATE -Wno-maybe-uninitialized)  # It misreads every empty std::optional.
  endif()
  if(TAKT_SANITIZE AND NOT UNSANITIZED IN_LIST ARGN)
    target_compile_options(${target} PRIVATE -fsanitize=${TAKT_SANITIZE} -fno-sanitize-recover=all
      $<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)  # It does not follow Asio's fences.
    target_compile_definitions(${target} PRIVATE _GLIBCXX_ASSERTIONS TAKT_SANITIZED)
    target_link_options(${target} PRIVATE -fsanitize=${TAKT_SANITIZE})
  endif()
endfunction()

# Installs a target with the headers under its folder's include/.
function(takt_export target scope)
  target_include_directories(${target} ${scope}
    $<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  install(TARGETS ${target} EXPORT takt)
  install(DIRECTORY include/ TYPE INCLUDE)
endfunction()

# The library takt::<name>, from the given files under src/.
function(takt_module name)
  list(TRANSFORM ARGN PREPEND src/)
  add_library(takt_${name} STATIC ${ARGN})
  add_library(takt::${name} ALIAS takt_${name})
  set_target_properties(takt_${name} PROPERTIES EXPORT_NAME ${name} POSITION_INDEPENDENT_CODE ON)
  target_include_directories(takt_${name} PRIVATE src)
  target_compile_options(takt_${name} PRIVATE -fno-semantic-interposition)
  takt_compile(takt_${name})
  takt_export(takt_${name} PUBLIC)
endfunction()

# Makes a file's text the string constant `name`, in the header <name>.hpp.
function(takt_embed target name file)
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name}.hpp @ONLY
    CONTENT "#pragma once\ninline constexpr const char* @name@ = R\"embedded(@text@)embedded\";\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
endfunction()
