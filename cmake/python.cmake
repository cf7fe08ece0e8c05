# The Python package. pip installs it through pyproject.toml, and python/ in the build folder can be imported as it is.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_DIR
                OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

set(package_dir ${PROJECT_BINARY_DIR}/python/tilery)
file(GLOB native_sources CONFIGURE_DEPENDS python/native/*.cpp)
nanobind_add_module(tilery_python NOMINSIZE NB_SUPPRESS_WARNINGS ${native_sources})
target_link_libraries(tilery_python PRIVATE tilery tilery_internal)
# The loader would otherwise look up each symbol of a static library by name, at every import.
target_link_options(tilery_python PRIVATE LINKER:--exclude-libs,ALL)
set_target_properties(tilery_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY ${package_dir}
                                               INSTALL_RPATH_USE_LINK_PATH ON)
tilery_unite_folders(tilery_python)

file(MAKE_DIRECTORY ${package_dir})
file(GLOB package_entries CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/python/tilery python/tilery/*)
foreach(entry IN LISTS package_entries)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/python/tilery/${entry} ${package_dir}/${entry} SYMBOLIC)
endforeach()
add_custom_command(
  TARGET tilery_python POST_BUILD
  COMMAND ${Python_EXECUTABLE} -B ${PROJECT_SOURCE_DIR}/python/write_op_stubs.py ${package_dir}
  VERBATIM)

if(SKBUILD)
  install(TARGETS tilery_python LIBRARY DESTINATION tilery)
  install(FILES ${package_dir}/ops.pyi DESTINATION tilery)
else()
  # What pip would install for PyTorch to find the back end by.
  set(metadata_dir ${PROJECT_BINARY_DIR}/python/tilery.dist-info)
  file(WRITE ${metadata_dir}/METADATA "Metadata-Version: 2.1\nName: tilery\nVersion: ${PROJECT_VERSION}\n")
  file(WRITE ${metadata_dir}/entry_points.txt "[torch_dynamo_backends]\ntilery = tilery.torch.backend:backend\n")
endif()
if(TILERY_TESTS)
  add_test(NAME python COMMAND ${Python_EXECUTABLE} -B -m pytest WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set(test_environment PYTHONPATH=${PROJECT_BINARY_DIR}/python TILERY_BIN=${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  set_tests_properties(python PROPERTIES LABELS tests/python ENVIRONMENT "${test_environment}")
endif()
