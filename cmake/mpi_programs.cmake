# The examples and the tests that need MPI. Each examples/mpi/NAME.cpp is a program NAME for mpirun.

file(GLOB mpi_example_sources CONFIGURE_DEPENDS examples/mpi/*.cpp)
foreach(source IN LISTS mpi_example_sources)
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE tilery::mpi)
endforeach()

if(TARGET generate_parts)
  target_link_libraries(generate_parts PRIVATE tilery::mpi)
  target_compile_definitions(generate_parts PRIVATE GENERATE_WITH_MPI=1)
endif()

# tests/mpi/ is one program. It starts jobs, whose ranks run the examples or its own hidden test cases.
if(TILERY_TESTS)
  file(GLOB mpi_test_sources CONFIGURE_DEPENDS tests/mpi/*.cpp)
  add_executable(mpi_test ${mpi_test_sources})
  set_target_properties(mpi_test PROPERTIES UNITY_BUILD ${TILERY_UNITY})
  target_compile_options(mpi_test PRIVATE -O0)
  target_link_libraries(mpi_test PRIVATE tilery::mpi tilery_test_support Catch2::Catch2WithMain)
  add_dependencies(mpi_test generate moe_over_ranks)
  add_test(NAME mpi_test COMMAND mpi_test)
  set_tests_properties(mpi_test PROPERTIES LABELS tests/mpi ENVIRONMENT MPIEXEC=${MPIEXEC_EXECUTABLE})
endif()
