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
# A parent project that names no build type would otherwise get kernels without optimisation.
add_compile_options($<$<CONFIG:>:-O2>)

if(TILERY_WERROR)
  add_compile_options(-Werror)
endif()
if(TILERY_SANITIZE)
  add_compile_options(-fsanitize=${TILERY_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${TILERY_SANITIZE})
endif()
if(TILERY_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

set(tilery_precompiled_headers
    <algorithm> <array> <atomic> <cmath> <functional> <map> <memory> <mutex> <optional> <span> <string>
    <unordered_map> <variant> <vector>)
