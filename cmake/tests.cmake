# Under tests/, NAME_test.cpp is a Catch2 test, NAME_fuzzer.cpp a libFuzzer target and NAME_main.cpp a tool NAME.

find_package(Catch2 REQUIRED)

add_library(tilery_test_base INTERFACE)
target_link_libraries(tilery_test_base INTERFACE tilery tilery_internal Catch2::Catch2)
target_compile_definitions(
  tilery_test_base INTERFACE TILERY_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TILERY_SHARED_DIR="${TILERY_SHARED_DIR}"
                             TILERY_BIN_DIR="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

file(GLOB support_sources CONFIGURE_DEPENDS tests/support/*.cpp)
list(FILTER support_sources EXCLUDE REGEX "_(test|main)\\.cpp$")
add_library(tilery_test_support STATIC ${support_sources})
target_link_libraries(tilery_test_support PUBLIC tilery_test_base)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} tests/*_test.cpp)
# This one shows that authoring needs no library.
list(REMOVE_ITEM test_sources tests/dsl/header_only_test.cpp)
add_executable(header_only_test tests/dsl/header_only_test.cpp)
target_compile_options(header_only_test PRIVATE -O0)
target_link_libraries(header_only_test PRIVATE tilery::dsl Catch2::Catch2WithMain)
add_test(NAME header_only_test COMMAND header_only_test)

foreach(source IN LISTS test_sources)
  get_filename_component(name ${source} NAME_WE)
  get_filename_component(folder ${source} DIRECTORY)
  add_executable(${name} ${source})
  # Optimising Catch2's macros takes far longer than running them.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE tilery_test_support Catch2::Catch2WithMain)
  if(name STREQUAL generate_test AND TARGET generate)
    target_link_libraries(${name} PRIVATE generate_parts)
    add_dependencies(${name} generate)
  elseif(folder MATCHES "^tests/examples" AND TARGET embed_parts)
    target_link_libraries(${name} PRIVATE embed_parts)
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS ${folder})
  if(folder MATCHES "^tests/runtime/device")
    list(APPEND device_tests ${name})
  endif()
  if(folder MATCHES "^tests/(jit/routines|runtime/(io|cases|kernel)|random)")
    list(APPEND address_tests ${name})
    set_property(TEST ${name} APPEND PROPERTY LABELS address)
  endif()
  if(NOT folder MATCHES "^tests/examples")
    list(APPEND tests_with_equal_flags ${name})
  endif()
endforeach()

# What CI runs under ThreadSanitizer, and under AddressSanitizer.
add_custom_target(device_tests DEPENDS ${device_tests})
add_custom_target(address_tests DEPENDS ${address_tests} fuzzers tilery_cli)

if(TILERY_PCH)
  list(POP_FRONT tests_with_equal_flags first_test)
  target_precompile_headers(${first_test} PRIVATE ${tilery_precompiled_headers} <tilery/tilery.hpp>
                            tests/support/catch.hpp)
  foreach(name IN LISTS tests_with_equal_flags)
    target_precompile_headers(${name} REUSE_FROM ${first_test})
  endforeach()
  # Catch2 2 turns this warning off with a pragma, which g++ forgets in a precompiled header.
  target_compile_options(tilery_test_base INTERFACE -Wno-parentheses)
endif()

file(GLOB_RECURSE tool_sources CONFIGURE_DEPENDS tests/*_main.cpp)
foreach(source IN LISTS tool_sources)
  string(REGEX REPLACE ".*/(.*)_main\\.cpp$" "\\1" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tilery_test_base)
endforeach()

file(GLOB generator_sources CONFIGURE_DEPENDS tests/random/*.cpp)
list(FILTER generator_sources EXCLUDE REGEX "_(test|main)\\.cpp$")
add_library(tilery_random_programs STATIC ${generator_sources})
if(NOT TILERY_SANITIZE)
  target_compile_options(tilery_random_programs PRIVATE -O1)
endif()
target_link_libraries(tilery_random_programs PUBLIC tilery_test_support)
tilery_unite_folders(tilery_random_programs)
target_link_libraries(random_programs PRIVATE tilery_random_programs)
target_link_libraries(random_programs_test PRIVATE tilery_random_programs)

# The code in the manual becomes part of docs_test.
add_executable(extract_code tests/docs/extract_code.cpp)
target_compile_options(extract_code PRIVATE -O0)
file(GLOB pages CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} README.md docs/*.md)
add_custom_command(
  OUTPUT pages.cpp
  COMMAND extract_code ${PROJECT_BINARY_DIR}/pages.cpp ${pages}
  DEPENDS extract_code ${pages}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
target_sources(docs_test PRIVATE pages.cpp)

# Without libFuzzer, a fuzzer is a test that replays its seeds.
add_custom_target(fuzzers)
add_library(tilery_fuzz_replay OBJECT tests/fuzz/replay.cpp)
file(GLOB fuzzer_sources CONFIGURE_DEPENDS tests/fuzz/*_fuzzer.cpp)
foreach(source IN LISTS fuzzer_sources)
  string(REGEX REPLACE ".*/(.*)_fuzzer\\.cpp$" "\\1" reader ${source})
  add_executable(${reader}_fuzzer ${source})
  add_dependencies(fuzzers ${reader}_fuzzer)
  target_link_libraries(${reader}_fuzzer PRIVATE tilery tilery_internal)
  if(TILERY_FUZZ)
    target_link_options(${reader}_fuzzer PRIVATE -fsanitize=fuzzer)
  else()
    target_link_libraries(${reader}_fuzzer PRIVATE tilery_fuzz_replay)
    add_test(NAME ${reader}_seeds COMMAND ${reader}_fuzzer ${PROJECT_SOURCE_DIR}/tests/fuzz/seeds/${reader})
    set_tests_properties(${reader}_seeds PROPERTIES LABELS tests/fuzz)
  endif()
endforeach()

set(case_names golden faults quantized convolution)
set(case_folders golden faults/cases cases/quantized cases/convolution)
foreach(name folder IN ZIP_LISTS case_names case_folders)
  if(TARGET tilery_cli AND IS_DIRECTORY ${TILERY_SHARED_DIR}/${folder})
    foreach(backend auto highway interpreter)
      add_test(NAME ${name}_${backend} COMMAND tilery_cli verify ${TILERY_SHARED_DIR}/${folder} --backend ${backend})
      set_tests_properties(${name}_${backend} PROPERTIES LABELS golden)
    endforeach()
  endif()
endforeach()
if(NOT IS_DIRECTORY ${TILERY_SHARED_DIR}/released)
  set_tests_properties(released_test PROPERTIES DISABLED ON)
endif()

# This one reads clang's syntax tree, whichever compiler builds the rest.
find_program(CLANG_PROGRAM clang++)
find_program(PYTHON_PROGRAM python3)
add_test(
  NAME public_names
  COMMAND ${PYTHON_PROGRAM} ${PROJECT_SOURCE_DIR}/tests/surface/public_names.py ${CLANG_PROGRAM}
          ${PROJECT_BINARY_DIR}/public_names.txt "$<TARGET_PROPERTY:Catch2::Catch2,INTERFACE_INCLUDE_DIRECTORIES>"
  COMMAND_EXPAND_LISTS)
if(NOT CLANG_PROGRAM OR NOT PYTHON_PROGRAM)
  set_tests_properties(public_names PROPERTIES DISABLED ON)
endif()

if(TARGET encoder_test AND TARGET embed)
  add_dependencies(encoder_test embed)
endif()
