# The element library. It is built only against an SST that is already installed.
unset(SST_CONFIG CACHE)
find_program(SST_CONFIG sst-config)
set(missing "")
if(SST_CONFIG)
  execute_process(COMMAND ${SST_CONFIG} --ELEMENT_CXXFLAGS OUTPUT_VARIABLE sst_flags OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${SST_CONFIG} --MPI_CPPFLAGS OUTPUT_VARIABLE mpi_flags OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${SST_CONFIG} --prefix OUTPUT_VARIABLE sst_prefix OUTPUT_STRIP_TRAILING_WHITESPACE)
  execute_process(COMMAND ${SST_CONFIG} SST_ELEMENT_LIBRARY SST_ELEMENT_LIBRARY_LIBDIR
                  OUTPUT_VARIABLE elements_libdir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  # `sst --version` starts MPI, which can abort in a job step or on a login node.
  set(sst_version "")
  if(EXISTS ${sst_prefix}/include/sst/core/sst_config.h)
    file(STRINGS ${sst_prefix}/include/sst/core/sst_config.h sst_version REGEX "define PACKAGE_VERSION ")
  endif()
  string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" sst_version "${sst_version}")
  find_path(hermes_include sst/elements/hermes/msgapi.h
            HINTS ${elements_libdir}/../../include ${sst_prefix}/include NO_CACHE)
  if(sst_version AND sst_version VERSION_LESS 16)
    set(missing "SST 16 or later (the build found ${sst_version})")
  elseif(NOT hermes_include)
    set(missing "the headers of SST's elements (hermes)")
  endif()
else()
  set(missing "sst-config on the PATH")
endif()
if(missing)
  if(DETOUR_SST STREQUAL "ON")
    message(FATAL_ERROR "The SST element library needs ${missing}.")
  endif()
  message(STATUS "Building without the SST element library, which needs ${missing}.")
  file(CONFIGURE OUTPUT sst-missing.txt CONTENT "${missing}\n")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sst-missing.txt DESTINATION detour/_sst)
  return()
endif()

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS python/pydetour.py python/detour_parts.py)
file(READ python/pydetour.py python_source)
file(READ python/detour_parts.py parts_source)
string(REGEX MATCH "from detour_parts import [^\n]*\n" parts_import "${python_source}")
string(REPLACE "${parts_import}" "${parts_source}" python_source "${python_source}")
file(CONFIGURE OUTPUT pydetour.inc CONTENT "R\"python(@python_source@)python\"\n" @ONLY)
file(CONFIGURE OUTPUT sst-version.txt CONTENT "${sst_version}\n")

file(GLOB_RECURSE element_sources CONFIGURE_DEPENDS *.cpp)
add_library(detour MODULE ${element_sources})
target_link_libraries(detour PRIVATE detour_engine)
target_include_directories(detour PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
# pip installs the JSON library's headers among the packages of the build's Python.
execute_process(COMMAND ${Python_EXECUTABLE} -c "import nlohmann_json as n; print(*n.__path__)"
                OUTPUT_VARIABLE json_package OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
target_include_directories(detour SYSTEM PRIVATE ${json_package}/include)
# SST's headers take most of the time to compile, so the sources share two passes over them.
set_target_properties(detour PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)

separate_arguments(sst_flags UNIX_COMMAND "${sst_flags} ${mpi_flags} -I${hermes_include}")
foreach(flag IN LISTS sst_flags)
  if(flag MATCHES "^-I(.+)")
    target_include_directories(detour SYSTEM PRIVATE ${CMAKE_MATCH_1})
  elseif(flag MATCHES "^-D")
    target_compile_options(detour PRIVATE ${flag})
  endif()
endforeach()

install(TARGETS detour LIBRARY DESTINATION detour/_sst)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/sst-version.txt python/run_plan.py python/merlin_plan.py
              python/shard_plan.py python/detour_parts.py DESTINATION detour/_sst)
# For SST libraries that supply a scheduler or a source of their own.
foreach(header sst-components/api.hpp schedulers/scheduler.hpp noise-models/source.hpp
               noise-models/windows.hpp core/error.hpp core/random.hpp core/time.hpp)
  cmake_path(GET header PARENT_PATH folder)
  install(FILES ${PROJECT_SOURCE_DIR}/${header} DESTINATION detour/_sst/include/${folder})
endforeach()
