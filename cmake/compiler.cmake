# Flags for all of this project's targets. None of them reaches a user's code.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

# Contraction would make results depend on the compiler and the CPU.
add_compile_options(-Wall -Wextra -ffp-contract=off)
# CMake's own -O3 takes longer to compile, and the hot loops are generated or written in vectors. The variable is local
# to this folder, so a parent project keeps its flags.
if(CMAKE_CXX_FLAGS_RELEASE STREQUAL "-O3 -DNDEBUG")
  set(CMAKE_CXX_FLAGS_RELEASE -O2)
endif()
# A parent project that names no build type would otherwise get kernels without optimisation.
add_compile_options($<$<CONFIG:>:-O2>)

if(TILERY_WERROR)
  add_compile_options(-Werror)
endif()
if(TILERY_SANITIZE)
  add_compile_options(-fsanitize=${TILERY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TILERY_SANITIZE})
  add_compile_definitions(TILERY_SANITIZED=1)
endif()
if(TILERY_FEW_TARGETS)
  add_compile_definitions("HWY_DISABLED_TARGETS=(~(HWY_AVX2|HWY_EMU128|HWY_SCALAR))")
endif()
if(TILERY_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

set(tilery_precompiled_headers
    <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <mutex> <optional> <span> <string>
    <unordered_map> <variant> <vector>)

# Most of the time for a small file goes to the templates of the standard library, which a folder then pays for once.
# A file that defines a macro for the headers that it includes, as Highway's targets do, must stay alone.
function(tilery_unite_folders target)
  if(NOT TILERY_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  # g++ takes the files of a unit for headers, in which a member of a private type would be a mistake.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-subobject-linkage>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} macros REGEX "^#define (HWY_|TILERY_INLINE)")
    if(NOT macros)
      cmake_path(GET source PARENT_PATH folder)
      string(REPLACE "${PROJECT_SOURCE_DIR}/" "" folder ${folder})
      string(MAKE_C_IDENTIFIER ${folder} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()
