# A user's project. .ci/run copies it out of the checkout and adds two files: app.cpp, which is the founding example,
# and manual.cmake, which finds or fetches Tilery with the lines of docs/building.md.
cmake_minimum_required(VERSION 3.22)
project(outside LANGUAGES CXX)
enable_testing()

function(read_settings result)
  get_directory_property(options COMPILE_OPTIONS)
  get_directory_property(definitions COMPILE_DEFINITIONS)
  set(${result} "${CMAKE_CXX_FLAGS} ${CMAKE_CXX_FLAGS_RELEASE} ${CMAKE_CXX_STANDARD} ${options} ${definitions}" PARENT_SCOPE)
endfunction()

add_executable(app app.cpp)
read_settings(before)
include(manual.cmake)
read_settings(after)
if(NOT before STREQUAL after)
  message(FATAL_ERROR "Tilery changed this project's settings from '${before}' to '${after}'")
endif()
target_compile_options(app PRIVATE -Wall -Wextra -Werror)
add_test(NAME app COMMAND app)

add_compile_options(-Wall -Wextra -Werror)

# add_user(NAME LIBRARY...): NAME.cpp is a program that must exit with 0.
function(add_user name)
  add_executable(${name} ${name}.cpp)
  target_link_libraries(${name} PRIVATE ${ARGN})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

find_package(Catch2 REQUIRED)
add_user(authoring tilery::dsl)
add_user(matchers tilery::tilery Catch2::Catch2WithMain)
add_user(hidden_caller tilery::tilery)
set_target_properties(hidden_caller PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

find_package(Threads REQUIRED)
add_executable(plugin_host plugin_host.cpp)
target_link_libraries(plugin_host PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

function(add_plugin name library)
  add_library(${name} MODULE plugin.cpp)
  target_compile_features(${name} PRIVATE cxx_std_20)
  target_link_libraries(${name} PRIVATE ${library})
  # It exports its entry alone. One of g++'s unique symbols would keep it loaded, and so hide the fault.
  target_link_options(${name} PRIVATE LINKER:--version-script=${PROJECT_SOURCE_DIR}/plugin.map)
  add_test(NAME ${name} COMMAND plugin_host $<TARGET_FILE:${name}>)
endfunction()

add_plugin(plugin tilery::tilery)
# A fetched Tilery has no file for pkg-config.
if(tilery_FOUND)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(from_pc REQUIRED IMPORTED_TARGET tilery=${tilery_VERSION})
  add_plugin(plugin_by_pkg_config PkgConfig::from_pc)
endif()

find_program(MPI_COMPILER mpicxx)
if(tilery_FOUND AND MPI_COMPILER)
  find_package(tilery REQUIRED COMPONENTS mpi)
  add_user(ranks tilery::mpi)
endif()
