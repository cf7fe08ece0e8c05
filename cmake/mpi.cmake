# tilery::mpi, if MPI is installed. Nothing else of the library depends on it.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_CXX_FOUND)
  message(STATUS "MPI was not found, so tilery::mpi is left out")
  return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} mpi/*.cpp)
add_library(tilery_mpi ${mpi_sources})
add_library(tilery::mpi ALIAS tilery_mpi)
get_target_property(tilery_soversion tilery SOVERSION)
set_target_properties(
  tilery_mpi PROPERTIES EXPORT_NAME mpi VERSION ${PROJECT_VERSION} SOVERSION ${tilery_soversion}
                        POSITION_INDEPENDENT_CODE ON)
# At -O2, g++ would leave the sums scalar.
target_compile_options(tilery_mpi PRIVATE -ftree-vectorize)
target_link_libraries(tilery_mpi PUBLIC tilery MPI::MPI_CXX)
if(tilery_library_type STREQUAL SHARED_LIBRARY)
  # MPI and the C library call it as the process ends.
  target_link_options(tilery_mpi PRIVATE LINKER:-z,nodelete)
endif()
tilery_unite_folders(tilery_mpi)
