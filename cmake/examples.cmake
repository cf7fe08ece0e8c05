# Each examples/NAME.cpp is a program NAME. It checks its own result, so it is a test too.

file(GLOB example_sources CONFIGURE_DEPENDS examples/*.cpp)
# Those named openmp_NAME are left out where the compiler has no OpenMP.
find_package(OpenMP QUIET COMPONENTS CXX)
if(NOT OpenMP_CXX_FOUND)
  list(FILTER example_sources EXCLUDE REGEX "/openmp_[^/]*$")
endif()
foreach(source IN LISTS example_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tilery::tilery)
  if(name MATCHES "^openmp_")
    target_link_libraries(${name} PRIVATE OpenMP::OpenMP_CXX)
  endif()
  if(TILERY_TESTS)
    set(scratch ${PROJECT_BINARY_DIR}/examples/${name})
    file(MAKE_DIRECTORY ${scratch})
    add_test(NAME example_${name} COMMAND ${name} WORKING_DIRECTORY ${scratch})
    set_tests_properties(example_${name} PROPERTIES LABELS examples)
  endif()
endforeach()

# An example that needs a model, and so does not run bare, is a folder. All of it but main is the library NAME_parts,
# which tests/examples/ links. Each also needs one library of its own.
function(tilery_add_model_example name header library)
  find_path(${name}_INCLUDE_DIR ${header})
  find_library(${name}_LIBRARY ${library})
  if(NOT ${name}_INCLUDE_DIR OR NOT ${name}_LIBRARY)
    if(TILERY_TESTS)
      message(FATAL_ERROR "The tests need ${library}, for the example ${name}")
    endif()
    message(STATUS "${library} was not found, so the example ${name} is left out")
    return()
  endif()

  file(GLOB sources CONFIGURE_DEPENDS examples/${name}/*.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
  add_library(${name}_parts STATIC ${sources})
  target_include_directories(${name}_parts SYSTEM PRIVATE ${${name}_INCLUDE_DIR})
  target_link_libraries(${name}_parts PUBLIC tilery::tilery nlohmann_json::nlohmann_json PRIVATE ${${name}_LIBRARY})

  find_package(CLI11 REQUIRED)
  add_executable(${name} examples/${name}/main.cpp)
  target_link_libraries(${name} PRIVATE ${name}_parts CLI11::CLI11)
endfunction()

tilery_add_model_example(embed utf8proc.h utf8proc)
tilery_add_model_example(generate pcre2.h pcre2-8)
