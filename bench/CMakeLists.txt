# Each NAME.cpp or NAME/*.cpp here is a program bench_NAME, and the target `benchmarks` builds them all.
# Peers are optional. Those in .cache/matmul come before the system's.

find_package(CLI11 REQUIRED)
find_package(OpenMP QUIET COMPONENTS CXX)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cpp)
add_library(tilery_bench_support STATIC ${support_sources})
target_link_libraries(tilery_bench_support PUBLIC tilery::tilery tilery_internal PRIVATE CLI11::CLI11)

add_custom_target(benchmarks)
file(GLOB entries CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp */main.cpp)
foreach(entry IN LISTS entries)
  string(REGEX REPLACE "(/main)?\\.cpp$" "" name ${entry})
  file(GLOB sources CONFIGURE_DEPENDS ${name}.cpp ${name}/*.cpp)
  add_executable(bench_${name} ${sources})
  target_link_libraries(bench_${name} PRIVATE tilery_bench_support)
  if(OpenMP_CXX_FOUND)
    target_link_libraries(bench_${name} PRIVATE OpenMP::OpenMP_CXX)
  endif()
  add_dependencies(benchmarks bench_${name})
endforeach()

target_compile_definitions(bench_device PRIVATE TILERY_SHARED_DIR="${TILERY_SHARED_DIR}")

set_source_files_properties(loops/peers.cpp PROPERTIES COMPILE_OPTIONS "-O3;-march=native" SKIP_UNITY_BUILD_INCLUSION ON
                                                       SKIP_PRECOMPILE_HEADERS ON)

add_executable(measure_limits driver/limits_main.cpp)
target_link_libraries(measure_limits PRIVATE tilery_bench_support)
add_executable(describe_machine driver/machine_main.cpp)
target_link_libraries(describe_machine PRIVATE tilery_bench_support)
add_dependencies(benchmarks measure_limits describe_machine)

set(conda ${PROJECT_SOURCE_DIR}/.cache/matmul)
# conda-forge's peers need its C++ and OpenMP libraries, which are newer than the system's.
if(EXISTS ${conda}/lib)
  target_link_directories(bench_matmul PRIVATE ${conda}/lib)
endif()

# Links a peer to bench_matmul and defines TILERY_HAS_<name>, if the header and the library are there.
function(tilery_add_peer name header library)
  find_path(${name}_INCLUDE_DIR ${header} HINTS ${conda}/include PATH_SUFFIXES openblas-pthread openblas NO_CACHE)
  find_library(${name}_LIBRARY ${library} HINTS ${conda}/lib NO_CACHE)
  if(${name}_INCLUDE_DIR AND ${name}_LIBRARY AND TARGET bench_matmul)
    target_include_directories(bench_matmul SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
    target_link_libraries(bench_matmul PRIVATE ${${name}_LIBRARY})
    target_compile_definitions(bench_matmul PRIVATE TILERY_HAS_${name})
  endif()
endfunction()

if(OpenMP_CXX_FOUND)
  tilery_add_peer(ONEDNN oneapi/dnnl/dnnl.hpp dnnl)
endif()
tilery_add_peer(OPENBLAS openblas_config.h openblas)
tilery_add_peer(LIBXSMM libxsmm.h ${CMAKE_SHARED_LIBRARY_PREFIX}xsmm${CMAKE_SHARED_LIBRARY_SUFFIX})
