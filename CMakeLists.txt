cmake_minimum_required(VERSION 3.21)
project(detour LANGUAGES CXX)

set(DETOUR_SST AUTO CACHE STRING "Build the SST element library: ON, OFF, or AUTO if sst-config is found")
set(DETOUR_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")
option(DETOUR_BENCHMARKS "Build the Google Benchmark program" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Fused multiply-adds would make results depend on the processor.
add_compile_options(-Wall -Wextra -ffp-contract=off -fopenmp-simd)
if(DETOUR_SANITIZE)
  add_compile_options(-fsanitize=${DETOUR_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=${DETOUR_SANITIZE})
endif()

find_package(Threads REQUIRED)

# Each folder is a target, and may use only those that are listed before it.
set(layers core noise-models schedulers node storage network motifs ranks engine)
set(below Threads::Threads)
foreach(layer IN LISTS layers)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp ${layer}/*.hpp)
  list(FILTER sources EXCLUDE REGEX "/(probe|binding)/[^/]*$")
  add_library(detour_${layer} STATIC ${sources})
  target_include_directories(detour_${layer} PUBLIC ${PROJECT_SOURCE_DIR})
  target_link_libraries(detour_${layer} PUBLIC ${below})
  set_target_properties(detour_${layer} PROPERTIES CXX_VISIBILITY_PRESET hidden LINKER_LANGUAGE CXX)
  set(below detour_${layer})
endforeach()

if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(nanobind CONFIG REQUIRED)
  file(GLOB binding_sources CONFIGURE_DEPENDS engine/binding/*.cpp)
  nanobind_add_module(_native NB_SUPPRESS_WARNINGS ${binding_sources})
  target_link_libraries(_native PRIVATE detour_engine)
  install(TARGETS _native LIBRARY DESTINATION detour)
  # It is compiled where it is used, against the user's own MPI.
  install(DIRECTORY motifs/mpi/tracer/ DESTINATION detour/_tracer)
  add_subdirectory(noise-models/probe)

  if(NOT DETOUR_SST STREQUAL "OFF")
    add_subdirectory(sst-components)
  endif()
endif()

if(DETOUR_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
