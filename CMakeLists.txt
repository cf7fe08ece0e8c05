cmake_minimum_required(VERSION 3.22)

# The version stands in a header, since authoring needs no build.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS dsl/version.hpp)
file(STRINGS dsl/version.hpp version_parts REGEX "^#define TILERY_VERSION_(MAJOR|MINOR|PATCH) ")
list(TRANSFORM version_parts REPLACE "[^0-9]" "")
list(JOIN version_parts . version)

project(
  tilery
  VERSION ${version}
  DESCRIPTION "A tiled tensor DSL embedded in C++20, with a JIT compiler for CPUs"
  LANGUAGES CXX)

string(REGEX MATCH "x86_64|AMD64|amd64" target_is_x86 "${CMAKE_SYSTEM_PROCESSOR}")
include(CMakeDependentOption)
cmake_dependent_option(TILERY_X86 "Build the AVX2 and AVX-512 back ends, which need xbyak" ON "target_is_x86" OFF)
option(TILERY_CLI "Build the tilery command" ${PROJECT_IS_TOP_LEVEL})
option(TILERY_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(TILERY_INSTALL "Make the rules to install and package" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(TILERY_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL} "TILERY_CLI;TILERY_EXAMPLES" OFF)
option(TILERY_BENCH "Build the benchmarks, which need their peers" OFF)
option(TILERY_WERROR "Treat warnings as errors" OFF)
option(TILERY_UNITY "Compile each folder of the library as one unit, which makes a full build faster" ON)
option(TILERY_PCH "Precompile the standard and Catch2 headers" ON)
option(TILERY_FEW_TARGETS "Compile Highway's code for AVX2 and plain C++ alone, which makes a test build faster" OFF)
option(TILERY_FUZZ "Link the fuzzers with libFuzzer, which needs clang" OFF)
set(TILERY_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")
set(TILERY_SHARED_DIR "${PROJECT_SOURCE_DIR}/../shared" CACHE PATH "Further test cases, which run if they are there")

include(cmake/compiler.cmake)
include(cmake/library.cmake)

if(TILERY_TESTS)
  enable_testing()
endif()
if(TILERY_CLI)
  include(cmake/cli.cmake)
endif()
if(TILERY_EXAMPLES)
  include(cmake/examples.cmake)
endif()
if(TILERY_TESTS)
  include(cmake/tests.cmake)
endif()
if(TILERY_BENCH AND EXISTS ${PROJECT_SOURCE_DIR}/bench/CMakeLists.txt)
  add_subdirectory(bench)
endif()
if(TILERY_INSTALL)
  include(cmake/install.cmake)
endif()
