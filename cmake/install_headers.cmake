# Runs while installing, so that the list is never stale. A header is public if it lies in include/tilery/ or dsl/, or
# if one of those reaches it. Needs `source_dir` and `header_dir`.

cmake_policy(VERSION 3.22)
cmake_path(ABSOLUTE_PATH header_dir BASE_DIRECTORY "${CMAKE_INSTALL_PREFIX}/")
file(GLOB_RECURSE pending "${source_dir}/include/tilery/*.hpp" "${source_dir}/dsl/*.hpp")
set(installed "")

while(pending)
  list(POP_FRONT pending header)
  if(header IN_LIST installed)
    continue()
  endif()
  list(APPEND installed "${header}")

  cmake_path(GET header PARENT_PATH folder)
  file(RELATIVE_PATH subfolder "${source_dir}" "${folder}")
  string(REGEX REPLACE "^include/tilery" "" subfolder "${subfolder}")
  file(INSTALL "${header}" DESTINATION "${header_dir}/${subfolder}" MESSAGE_NEVER)

  file(STRINGS "${header}" includes REGEX "^#include \"")
  list(TRANSFORM includes REPLACE "^#include \"([^\"]*)\".*" "\\1")
  foreach(included IN LISTS includes)
    cmake_path(ABSOLUTE_PATH included BASE_DIRECTORY "${folder}" NORMALIZE OUTPUT_VARIABLE path)
    if(NOT EXISTS "${path}" AND subfolder STREQUAL "")
      set(path "${source_dir}/${included}")
    endif()
    if(NOT EXISTS "${path}")
      message(FATAL_ERROR "${header} is public, so it must include \"${included}\" by a relative path")
    endif()
    list(APPEND pending "${path}")
  endforeach()
endwhile()

message(STATUS "Installing: ${header_dir}")
